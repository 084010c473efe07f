// How a kernel file declares its kernels, and the list of those files.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plan/registry.h"

namespace ridgeline::cpu {

struct KernelSpec {
  std::string name;                     // The id is "cpu.<name>.<instruction set>".
  std::string_view source;              // The file that defines it, in this folder.
  std::vector<std::string> implements;  // Empty for a conversion.
  std::vector<Layout> inputs;
  std::vector<Layout> outputs;
  decltype(Kernel::accepts) accepts;
  decltype(Kernel::load) load;
  decltype(Kernel::scratch_bytes) scratch_bytes;
  decltype(Kernel::flops) flops;
  double efficiency = 1;
  std::vector<std::string> families;  // Whose points it reads, besides an Elementwise node's.
  std::optional<ComputeUnit> unit;    // If the first input's type does not tell.

  // One of device/extensions.h. The kernel is then registered once, for the set that this extends
  // and with its unit, and the id ends in the extension's name.
  std::string_view extension;

  Determinism determinism = Determinism::kInvariant;  // These three as in KernelDescriptor.
  std::vector<DType> activation_formats;
  std::vector<DType> weight_formats;

  bool rounds = false;  // Whether it can run a node that rounds its operands: graph/rounding.h.
};

using KernelSpecs = std::vector<KernelSpec>;

KernelSpecs attention_kernels();
KernelSpecs cache_write_kernels();
KernelSpecs cholesky_kernels();
KernelSpecs convolution_kernels();
KernelSpecs depthwise_kernels();
KernelSpecs dynamic_quantize_kernels();
KernelSpecs elementwise_kernels();
KernelSpecs fourier_kernels();
KernelSpecs gather_kernels();
KernelSpecs gram_kernels();
KernelSpecs integer_product_kernels();
KernelSpecs integer_stencil_kernels();
KernelSpecs matmul_kernels();
KernelSpecs matvec_kernels();
KernelSpecs movement_kernels();
KernelSpecs normalize_kernels();
KernelSpecs pool_kernels();
KernelSpecs recurrence_kernels();
KernelSpecs reduce_kernels();
KernelSpecs resample_kernels();
KernelSpecs rotary_kernels();
KernelSpecs running_sum_kernels();
KernelSpecs sample_kernels();
KernelSpecs scatter_kernels();
KernelSpecs search_kernels();
KernelSpecs separable_kernels();
KernelSpecs softmax_kernels();
KernelSpecs source_kernels();
KernelSpecs winograd_kernels();

template <class Loaded>
std::unique_ptr<Executor> load(const LoadContext& context) {
  return std::make_unique<Loaded>(context);
}

template <class Scratch>
size_t bytes_of(const Chain& chain, const Operands& operands, const Device& device, int threads) {
  return Scratch(chain, operands, device, threads).bytes();
}

inline bool accepts_any(const Chain& /*chain*/) { return true; }
inline bool accepts_float32(const Chain& chain) {
  return chain.nodes.back()->output()->dtype() == DType::kFloat32;
}

}  // namespace ridgeline::cpu
