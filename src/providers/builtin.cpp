#include "providers/builtin.h"

#include "providers/cpu/provider.h"
#include "providers/reference/provider.h"

namespace ridgeline {

const KernelRegistry& builtin_kernels() {
  static const KernelRegistry registry = [] {
    KernelRegistry kernels;
    cpu::add_kernels(kernels);
    reference::add_kernels(kernels);
    return kernels;
  }();
  return registry;
}

}  // namespace ridgeline
