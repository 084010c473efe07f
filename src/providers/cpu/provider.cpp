#include "providers/cpu/provider.h"

#include <fmt/core.h>

#include <algorithm>

#include "providers/cpu/kernels.h"
#include "providers/implementation_id.h"

namespace ridgeline::cpu {
namespace {

Kernel kernel_for(const KernelSpec& spec, std::string_view instructions) {
  KernelDescriptor descriptor{
      .id = fmt::format("cpu.{}.{}", spec.name, instructions),
      .implements = spec.implements,
      .implementation_id = implementation_id(fmt::format("cpu/{}", spec.source), instructions),
      .target = {"cpu", std::string(instructions)},
      .input_layouts = spec.inputs,
      .output_layouts = spec.outputs,
      .resources = {.threads = 0},
      .determinism = Determinism::kInvariant,
      .lowering = "highway",
      .unit = spec.unit,
      .families = spec.families,
      .source = fmt::format("cpu/{}", spec.source)};
  if (std::ranges::count(spec.implements, "Elementwise") > 0) {
    descriptor.families.emplace_back("elementwise");
  }
  if (spec.implements.empty()) descriptor.conversion = {spec.inputs[0], spec.outputs[0]};
  return {descriptor, spec.accepts, spec.load, spec.scratch_bytes, spec.flops, spec.efficiency};
}

}  // namespace

void add_kernels(KernelRegistry& registry, std::span<const std::string_view> instruction_sets) {
  for (const auto family :
       {matmul_kernels, convolution_kernels, winograd_kernels, depthwise_kernels, separable_kernels,
        pool_kernels, attention_kernels, softmax_kernels, normalize_kernels, elementwise_kernels,
        reduce_kernels, gather_kernels, movement_kernels, source_kernels, recurrence_kernels,
        resample_kernels, gram_kernels, cholesky_kernels, matvec_kernels}) {
    for (const KernelSpec& spec : family()) {
      for (const std::string_view set : instruction_sets) registry.add(kernel_for(spec, set));
    }
  }
}

}  // namespace ridgeline::cpu
