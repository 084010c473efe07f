// MatMul. A constant right operand is packed once, at load; any other is packed in each run.
#include <fmt/core.h>

#include "providers/cpu/product.h"
#include "providers/cpu/routines.h"

namespace ridgeline::cpu {
namespace {

// Packing goes across the panels in bands of this many rows, so that it reads the source in order.
constexpr int64_t kPackingBand = 64;

struct RightShape {
  explicit RightShape(const Sizes& shape)
      : batch(shape.begin(), shape.end() - 2),
        depth(shape[shape.size() - 2]),
        columns(shape.back()) {}

  int64_t packed_floats(const GemmRoutines& gemm) const {
    return element_count(batch) * packed_size(gemm, depth, columns);
  }

  Sizes batch;
  int64_t depth;
  int64_t columns;
};

void pack(const View& right, const GemmRoutines& gemm, float* packed, Team& team) {
  const RightShape shape(right.shape);
  const LoopNest batch = LoopNest::merged(shape.batch, {&right.strides, 1});
  const int64_t depth_stride = right.strides[right.rank() - 2];
  const int64_t column_stride = right.strides.back();
  const int64_t bands = ceil_div(shape.depth, kPackingBand);
  for_ranges(
      team, element_count(shape.batch) * bands, std::min(kPackingBand, shape.depth) * shape.columns,
      [&](int64_t begin, int64_t end, int) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t k = i % bands * kPackingBand;
          const float* from = right.as<float>() + batch.offset(0, i / bands) + k * depth_stride;
          float* to = packed + i / bands * packed_size(gemm, shape.depth, shape.columns) +
                      k * gemm.panel_width;
          for (int64_t column = 0; column < shape.columns; column += gemm.panel_width) {
            gemm.pack_panel(from + column * column_stride, depth_stride, column_stride,
                            std::min(kPackingBand, shape.depth - k),
                            std::min(gemm.panel_width, shape.columns - column),
                            to + column * shape.depth);
          }
        }
      });
}

struct MatmulScratch : ScratchPlan {
  MatmulScratch(const Chain& chain, const Operands& operands, const Device& device, int threads)
      : epilogue(add(Epilogue::scratch_bytes(chain), threads)) {
    if (chain.inputs[1]->is_constant()) return;
    const auto& gemm = routines_for<GemmRoutines>(device.instructions);
    right = add<float>(RightShape(operands.inputs[1].shape).packed_floats(gemm));
  }

  Part epilogue;
  Part right;
};

class MatMul : public Executor {
 public:
  explicit MatMul(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        gemm_(routines_for<GemmRoutines>(device_.instructions)),
        epilogue_(context) {
    if (!chain_.inputs[1]->is_constant()) return;
    const Constant& right = *chain_.inputs[1]->constant;
    const RightShape shape(right.shape());
    packed_ = context.weights.packed(
        right, fmt::format("panels of {}", gemm_.panel_width),
        shape.packed_floats(gemm_) * sizeof(float),
        [&](std::byte* to) {
          Team alone(1);
          pack(right.strided().view, gemm_, reinterpret_cast<float*>(to), alone);
        },
        panel_permutation(gemm_, element_count(shape.batch), {shape.depth}, {shape.columns},
                          shape.columns, 1));
  }

  void run(const Call& call) const override {
    const View& left = call.inputs[0];
    const View& out = call.outputs[0];
    const RightShape right(call.inputs[1].shape);
    const MatmulScratch scratch(chain_, call, device_, call.team.threads());
    if (!packed_) pack(call.inputs[1], gemm_, scratch.right.in<float>(call.scratch), call.team);

    // Over the result's row axes: the one group, the batch axes, and the rows themselves.
    Sizes matrices(out.rank());
    int64_t stride = packed_size(gemm_, right.depth, right.columns);
    for (size_t i = right.batch.size(), axis = out.rank() - 2; i-- > 0; --axis) {
      if (right.batch[i] != 1) matrices[axis] = stride;
      stride *= right.batch[i];
    }
    const Sizes left_strides = left.broadcast_strides(out.rank());
    const Product product{.left = left.as<float>(),
                          .left_rows = LoopNest::merged(std::span(out.shape).first(out.rank() - 1),
                                                        {&left_strides, 1}),
                          .segments = {{0, right.depth}},
                          .right = packed_ ? reinterpret_cast<const float*>(packed_.get())
                                           : scratch.right.in<float>(call.scratch)};
    multiply(product, Result(epilogue_, call, out.rank() - 1, 1, matrices), gemm_, device_, call,
             scratch.epilogue);
  }

 private:
  const Chain& chain_;
  const Device& device_;
  const GemmRoutines& gemm_;
  Epilogue epilogue_;
  WeightStore::Bytes packed_;
};

}  // namespace

KernelSpecs matmul_kernels() {
  KernelSpecs specs;
  for (const bool packed : {true, false}) {
    Epilogue::declare({.name = packed ? "gemm" : "matmul",
                       .source = "matmul.cpp",
                       .implements = {"MatMul"},
                       .inputs = {Layout::kRows, packed ? Layout::kPacked : Layout::kStrided},
                       .outputs = {Layout::kRowMajor},
                       .accepts =
                           [packed](const Chain& chain) {
                             return Epilogue::accepts(chain) &&
                                    chain.inputs[1]->is_constant() == packed;
                           },
                       .load = load<MatMul>,
                       .scratch_bytes = bytes_of<MatmulScratch>,
                       .families = {"gemm"}},
                      specs);
  }
  return specs;
}

}  // namespace ridgeline::cpu
