#include "runtime/added_provider.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"

namespace ridgeline {
namespace {

constexpr std::array<std::string_view, 3> kBuiltInNames{"cpu", "cuda", "reference"};

std::vector<KernelCall::Port> ports_of(std::span<const View> views) {
  std::vector<KernelCall::Port> ports;
  ports.reserve(views.size());
  for (const View& view : views) {
    ports.push_back({view.dtype, view.data, view.shape, view.strides, view.size()});
  }
  return ports;
}

class AddedExecutor : public Executor {
 public:
  explicit AddedExecutor(std::shared_ptr<const LoadedKernel> kernel) : kernel_(std::move(kernel)) {}

  const std::shared_ptr<const LoadedKernel>& kernel() const { return kernel_; }

  void run(const Call& call) const override {
    kernel_->run({ports_of(call.inputs), ports_of(call.outputs),
                  [&](int64_t count, const std::function<void(int64_t)>& task) {
                    call.team.for_each(count, [&](int64_t index, int) { task(index); });
                  }});
  }

 private:
  std::shared_ptr<const LoadedKernel> kernel_;
};

// Empty if there is none.
std::string_view fault_of(const KernelDescriptor& descriptor) {
  if (descriptor.implements.size() != 1) return "must implement exactly one operator";
  if (descriptor.implementation_id.empty()) return "needs an implementation_id";
  if (descriptor.input_layouts.empty() || descriptor.output_layouts.empty()) {
    return "needs layouts for its inputs and outputs";
  }
  if (std::ranges::count(descriptor.output_layouts, Layout::kPacked) > 0) {
    return "cannot have a packed output";
  }
  return "";
}

}  // namespace

AddedProvider::AddedProvider(std::shared_ptr<const Provider> provider)
    : provider_(std::move(provider)), name_(provider_->name()), descriptors_(provider_->kernels()) {
  for (KernelDescriptor& kernel : descriptors_) {
    kernel.target.provider = name_;
    const std::string_view fault =
        descriptor(kernel.id) == &kernel ? fault_of(kernel) : "needs an id of its own";
    if (!fault.empty()) {
      fail<InputError>("the kernel '{}' of the provider '{}' {}", kernel.id, name_, fault);
    }
  }
  if (std::shared_ptr<DeviceMemory> memory = provider_->memory()) {
    space_ = std::make_unique<MemorySpace>(name_, std::move(memory));
  }
}

bool AddedProvider::implements(const std::string& op) const {
  return std::ranges::any_of(
      descriptors_, [&](const KernelDescriptor& kernel) { return kernel.implements[0] == op; });
}

const KernelDescriptor* AddedProvider::descriptor(std::string_view id) const {
  const auto found = std::ranges::find(descriptors_, id, &KernelDescriptor::id);
  return found == descriptors_.end() ? nullptr : &*found;
}

std::shared_ptr<const Kernel> AddedProvider::kernel(
    const KernelDescriptor& descriptor,
    std::function<std::shared_ptr<const LoadedKernel>()> load) const {
  auto kernel = std::make_shared<Kernel>(Kernel{descriptor, [](const Chain&) { return true; }});
  kernel->space = space_.get();
  kernel->load = [self = shared_from_this(), load = std::move(load)](const LoadContext&) {
    std::shared_ptr<const LoadedKernel> loaded = load();
    if (loaded == nullptr) fail<Error>("the provider '{}' loaded no kernel for it", self->name());
    return std::make_unique<AddedExecutor>(std::move(loaded));
  };
  return kernel;
}

AddedProviders add_providers(const std::vector<std::shared_ptr<const Provider>>& providers) {
  AddedProviders added;
  for (const std::shared_ptr<const Provider>& provider : providers) {
    if (provider == nullptr) fail<InputError>("one of the session's providers is null");
    auto next = std::make_shared<const AddedProvider>(provider);
    const std::string& name = next->name();
    if (name.empty() || std::ranges::count(kBuiltInNames, name) > 0 ||
        find_provider(added, name) != nullptr) {
      fail<InputError>("a provider cannot be called '{}'; give each a name of its own", name);
    }
    added.push_back(std::move(next));
  }
  return added;
}

const AddedProvider* find_provider(const AddedProviders& providers, std::string_view name) {
  for (const auto& provider : providers) {
    if (provider->name() == name) return provider.get();
  }
  return nullptr;
}

std::shared_ptr<const LoadedKernel> loaded_kernel_of(const Executor& executor) {
  const auto* added = dynamic_cast<const AddedExecutor*>(&executor);
  return added != nullptr ? added->kernel() : nullptr;
}

}  // namespace ridgeline
