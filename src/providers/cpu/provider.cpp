#include "providers/cpu/provider.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/extensions.h"
#include "graph/rounding.h"
#include "providers/cpu/coded_kernels.h"
#include "providers/cpu/kernels.h"
#include "providers/implementation_id.h"

namespace ridgeline::cpu {
namespace {

Kernel kernel_for(const KernelSpec& spec, std::string_view instructions) {
  const std::string_view target = spec.extension.empty() ? instructions : spec.extension;
  KernelDescriptor descriptor{
      .id = fmt::format("cpu.{}.{}", spec.name, target),
      .implements = spec.implements,
      .implementation_id = implementation_id(fmt::format("cpu/{}", spec.source), target),
      .target = {"cpu", std::string(instructions), std::string(spec.extension)},
      .input_layouts = spec.inputs,
      .output_layouts = spec.outputs,
      .resources = {.threads = 0},
      .determinism = spec.determinism,
      .lowering = "highway",
      .unit = spec.unit,
      .activation_formats = spec.activation_formats,
      .weight_formats = spec.weight_formats,
      .families = spec.families,
      .source = fmt::format("cpu/{}", spec.source)};
  if (std::ranges::count(spec.implements, "Elementwise") > 0) {
    descriptor.families.emplace_back("elementwise");
  }
  if (spec.implements.empty()) descriptor.conversion = {spec.inputs[0], spec.outputs[0]};
  const auto accepts = [rounds = spec.rounds, accepts = spec.accepts](const Chain& chain) {
    const auto is_plain = [](const Node* node) { return rounding_of(*node) == Precision::kModel; };
    return (rounds || std::ranges::all_of(chain.nodes, is_plain)) && accepts(chain);
  };
  return {descriptor, accepts, spec.load, spec.scratch_bytes, spec.flops, spec.efficiency};
}

Kernel kernel_for(const KernelSpec& spec, const Extension& extension) {
  Kernel kernel = kernel_for(spec, extension.instructions);
  kernel.descriptor.unit = extension.unit;
  return kernel;
}

void add_kernel(const KernelSpec& spec, std::span<const std::string_view> instruction_sets,
                KernelRegistry& registry) {
  if (spec.extension.empty()) {
    for (const std::string_view set : instruction_sets) registry.add(kernel_for(spec, set));
  } else if (const Extension* extension = find_extension(spec.extension)) {
    registry.add(kernel_for(spec, *extension));
  }
}

}  // namespace

void add_kernels(KernelRegistry& registry, std::span<const std::string_view> instruction_sets) {
  for (const auto family : {matmul_kernels,           coded_matmul_kernels,
                            coded_int8_kernels,       coded_gather_kernels,
                            narrow_cast_kernels,      convolution_kernels,
                            winograd_kernels,         depthwise_kernels,
                            separable_kernels,        pool_kernels,
                            attention_kernels,        softmax_kernels,
                            normalize_kernels,        elementwise_kernels,
                            reduce_kernels,           gather_kernels,
                            scatter_kernels,          search_kernels,
                            running_sum_kernels,      sample_kernels,
                            fourier_kernels,          movement_kernels,
                            source_kernels,           recurrence_kernels,
                            resample_kernels,         gram_kernels,
                            cholesky_kernels,         matvec_kernels,
                            integer_product_kernels,  integer_stencil_kernels,
                            dynamic_quantize_kernels, rotary_kernels,
                            cache_write_kernels}) {
    for (const KernelSpec& spec : family()) add_kernel(spec, instruction_sets, registry);
  }
}

}  // namespace ridgeline::cpu
