// IntegerMatMul and IntegerConv. A constant right operand is packed once, at load; any other is
// packed in each run.
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <optional>

#include "base/fail.h"
#include "device/extensions.h"
#include "ops/quantize.h"
#include "providers/cpu/byte_product.h"
#include "providers/cpu/conv_windows.h"
#include "providers/cpu/dynamic_quantize.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/vnni/byte_dot.h"

namespace ridgeline::cpu {
namespace {

bool convolves(const Chain& chain) { return chain.nodes[0]->is(ops::kIntegerConv); }
bool quantizes_result(const Chain& chain) { return chain.nodes.back()->is(ops::kDynamicQuantize); }

CodeMatrices matrices_of(const Chain& chain, const Sizes& shape, const Sizes& strides) {
  if (!convolves(chain)) return CodeMatrices::of_matmul(shape, strides);
  return CodeMatrices::of_filters(shape, chain.nodes[0]->attributes.integer("groups"));
}

const ByteGemmRoutines& byte_gemm_for(std::string_view extension, const Device& device) {
  return routines_for<ByteGemmRoutines>(extension.empty() ? device.instructions : extension);
}

struct IntegerScratch : ScratchPlan {
  IntegerScratch(const ByteGemmRoutines& gemm, const Chain& chain, const Operands& operands,
                 const Device& device, int threads)
      : is_packed(chain.inputs[1]->is_constant()),
        matrices(matrices_of(
            chain, operands.inputs[1].shape,
            is_packed ? row_major_strides(operands.inputs[1].shape) : operands.inputs[1].strides)),
        panels(gemm, matrices, is_packed),
        members(*this, chain, operands, matrices, device, threads) {
    if (!is_packed) right = add(matrices.count() * panels.matrix_bytes());
    if (convolves(chain)) padded = add(windows.emplace(*chain.nodes[0], operands).padded_bytes());
    if (quantizes_result(chain)) {
      values = add<float>(operands.outputs[0].size());
      ranges = add<ValueRange>(1, threads);
    }
  }

  bool is_packed;
  CodeMatrices matrices;
  BytePanels panels;
  ByteScratch members;
  std::optional<ConvWindows> windows;
  Part right;
  Part padded;
  Part values;
  Part ranges;
};

class IntegerProduct : public Executor {
 public:
  IntegerProduct(const LoadContext& context, const ByteGemmRoutines& gemm)
      : chain_(context.chain),
        device_(context.device),
        gemm_(gemm),
        epilogue_(context, convolves(chain_) ? 1 : chain_.nodes[0]->output()->rank() - 1) {
    if (chain_.inputs[1]->is_constant()) pack_constant(context);
  }

  void run(const Call& call) const override {
    const IntegerScratch scratch(gemm_, chain_, call, device_, call.team.threads());
    if (!quantizes_result(chain_)) return compute(call, scratch, nullptr);
    View values = call.outputs[0];
    values.dtype = DType::kFloat32;
    values.data = scratch.values.in(call.scratch);
    const MemberRanges ranges(scratch.ranges, call, device_);
    if (values.size() > 0) {
      compute({{call.inputs, {&values, 1}, call.bindings}, call.scratch, call.team}, scratch,
              &ranges);
    }
    ranges.quantize(values);
  }

 private:
  void pack_constant(const LoadContext& context) {
    const Constant& right = *chain_.inputs[1]->constant;
    const CodeMatrices dense = matrices_of(chain_, right.shape(), row_major_strides(right.shape()));
    const BytePanels panels(gemm_, dense, true);
    const bool is_signed = right.dtype() == DType::kInt8;
    // A model that is compiled for another processor is packed by the permutation alone, which
    // would leave out the sums and the schedules.
    const bool permutes = is_signed && runs_all_kernels(device_);
    packed_ = context.weights.packed(
        right,
        fmt::format("{} matrices of codes in {}panels of {}", dense.count(),
                    panels.has_schedules() ? "scheduled " : "", gemm_.panel_width),
        dense.count() * panels.matrix_bytes(),
        [&](std::byte* to) {
          const Tensor codes = right.evaluate();
          Team alone(1);
          pack(panels, dense, codes.data(), is_signed, to, alone);
        },
        permutes ? panels.permutation(dense) : Permutation());
  }

  static void pack(const BytePanels& panels, const CodeMatrices& matrices, const void* codes,
                   bool is_signed, std::byte* to, Team& team) {
    const int64_t count = panels.panel_count();
    for_ranges(team, matrices.count() * count, panels.matrix_bytes() / std::max<int64_t>(count, 1),
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin; i < end; ++i) {
                   panels.pack(matrices, static_cast<const uint8_t*>(codes), is_signed, i / count,
                               i % count, to);
                 }
               });
  }

  const std::byte* right_operand(const Call& call, const IntegerScratch& scratch) const {
    if (!scratch.is_packed) {
      const View& right = call.inputs[1];
      std::byte* to = scratch.right.in(call.scratch);
      pack(scratch.panels, scratch.matrices, right.data, right.dtype == DType::kInt8, to,
           call.team);
      return to;
    }
    return packed_.get();
  }

  // The first run checks the schedules, as planning loads a kernel without its weights.
  int64_t saving_below_128(const IntegerScratch& scratch) const {
    if (!scratch.is_packed) return 0;
    if (const int64_t known = saving_.load(std::memory_order_relaxed); known >= 0) return known;
    int64_t total = 0;
    for (int64_t i = 0; i < scratch.matrices.count(); ++i) {
      const auto saving =
          scratch.panels.saving_below_128(packed_.get() + i * scratch.panels.matrix_bytes());
      if (!saving) fail<ModelError>("its packed weights are damaged; compile the model again");
      total += std::max<int64_t>(*saving, 0);
    }
    return saving_ = total / scratch.matrices.count();
  }

  void compute(const Call& call, const IntegerScratch& scratch, const MemberRanges* ranges) const {
    const View& left = call.inputs[0];
    const View& out = call.outputs[0];
    ByteProduct product{.panels = scratch.panels,
                        .right = right_operand(call, scratch),
                        .saving_below_128 = saving_below_128(scratch)};
    // Over the result's row axes: the groups, then the others in order.
    Sizes matrices(out.rank());
    if (scratch.windows) {
      product.left = static_cast<const uint8_t*>(scratch.windows->image(
          call, scratch.padded.in(call.scratch), call.inputs[2].data, device_));
      product.left_rows = scratch.windows->origins(out);
      product.segments = scratch.windows->segments();
      product.has_groups = true;
      matrices[0] = 1;
    } else {
      const Sizes strides = left.broadcast_strides(out.rank());
      product.left = left.as<uint8_t>();
      product.left_rows =
          LoopNest::merged(std::span(out.shape).first(out.rank() - 1), {&strides, 1});
      product.segments = {{0, scratch.matrices.depth()}};
      const Sizes& shape = call.inputs[1].shape;
      for (int64_t own = std::ssize(shape) - 3, axis = out.rank() - 2, stride = 1; own >= 0;
           stride *= shape[own--], --axis) {
        if (shape[own] != 1) matrices[axis] = stride;
      }
    }
    const IntegerResult result(epilogue_, call, scratch.windows ? scratch.matrices.count() : 1,
                               matrices);
    if (ranges != nullptr) {
      product.finished = [&](const IntegerResult::Block& block, int member) {
        const Port port = result.port(0, block.row, block.column);
        ranges->extend(member, {reinterpret_cast<const float*>(port.data), port.row_stride},
                       block.rows, block.columns);
      };
    }
    multiply(product, result, gemm_, device_, call, scratch.members);
  }

  const Chain& chain_;
  const Device& device_;
  const ByteGemmRoutines& gemm_;
  IntegerEpilogue epilogue_;
  WeightStore::Bytes packed_;
  mutable std::atomic<int64_t> saving_ = -1;
};

KernelSpec integer_product(std::string name, bool is_conv, bool packed,
                           std::string_view extension) {
  const Layout unpacked = is_conv ? Layout::kRowMajor : Layout::kStrided;
  return {.name = std::move(name),
          .source = "integer_product.cpp",
          .implements = {is_conv ? "IntegerConv" : "IntegerMatMul"},
          .inputs = {is_conv ? Layout::kChannelsLast : Layout::kRows,
                     packed ? Layout::kPacked : unpacked},
          .outputs = {is_conv ? Layout::kChannelsLast : Layout::kRowMajor},
          .accepts =
              [packed](const Chain& chain) {
                return IntegerEpilogue::accepts(chain) &&
                       chain.inputs[1]->is_constant() == packed &&
                       (!quantizes_result(chain) || chain.nodes[1]->outputs.size() == 1);
              },
          .load =
              [extension](const LoadContext& context) {
                return std::make_unique<IntegerProduct>(context,
                                                        byte_gemm_for(extension, context.device));
              },
          .scratch_bytes =
              [extension](const Chain& chain, const Operands& operands, const Device& device,
                          int threads) {
                return IntegerScratch(byte_gemm_for(extension, device), chain, operands, device,
                                      threads)
                    .bytes();
              },
          .families = {"gemm"},
          .extension = extension};
}

}  // namespace

KernelSpecs integer_product_kernels() {
  KernelSpecs specs;
  for (const std::string_view extension : {std::string_view(), kAvx512Vnni, kAvxVnni}) {
    IntegerEpilogue::declare(integer_product("int8_conv", true, true, extension), specs);
    IntegerEpilogue::declare(integer_product("int8_conv_unpacked", true, false, extension), specs);
    IntegerEpilogue::declare(integer_product("int8_matmul", false, false, extension), specs);
    IntegerEpilogue::declare(integer_product("int8_gemm", false, true, extension), specs);

    // The next product's input, whose range is found while each block is hot.
    KernelSpec quantizing = specs.back();
    quantizing.name += "_quantize";
    quantizing.implements.emplace_back("DynamicQuantize");
    quantizing.determinism = Determinism::kRepeatable;
    specs.push_back(std::move(quantizing));
  }
  return specs;
}

}  // namespace ridgeline::cpu
