// A provider that the caller added to a session, as the planner and the runtime see it: its kernels
// become the same Kernel that the built-in providers declare.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plan/memory_space.h"
#include "ridgeline/provider.h"

namespace ridgeline {

class AddedProvider : public std::enable_shared_from_this<AddedProvider> {
 public:
  // Throws InputError if what the provider declares is incomplete.
  explicit AddedProvider(std::shared_ptr<const Provider> provider);

  const Provider& provider() const { return *provider_; }
  const std::string& name() const { return name_; }

  bool implements(const std::string& op) const;

  // Null if it has none of that id.
  const KernelDescriptor* descriptor(std::string_view id) const;

  // One of its kernels, for the one node that `load` makes it ready for.
  std::shared_ptr<const Kernel> kernel(
      const KernelDescriptor& descriptor,
      std::function<std::shared_ptr<const LoadedKernel>()> load) const;

 private:
  std::shared_ptr<const Provider> provider_;
  std::string name_;
  std::vector<KernelDescriptor> descriptors_;
  std::unique_ptr<MemorySpace> space_;
};

// In order of priority.
using AddedProviders = std::vector<std::shared_ptr<const AddedProvider>>;

// Throws InputError for a name that is taken.
AddedProviders add_providers(const std::vector<std::shared_ptr<const Provider>>& providers);

// Null if there is none.
const AddedProvider* find_provider(const AddedProviders& providers, std::string_view name);

// What stands behind the executor of an added provider's kernel; null for any other.
std::shared_ptr<const LoadedKernel> loaded_kernel_of(const Executor& executor);

}  // namespace ridgeline
