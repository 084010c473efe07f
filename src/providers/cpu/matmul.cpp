// MatMul. A constant right operand is packed once, at load; any other is packed in each run.
#include <fmt/core.h>

#include <optional>

#include "providers/cpu/product.h"
#include "providers/cpu/streamed_product.h"

namespace ridgeline::cpu {
namespace {

// Packing goes across the panels in bands of this many rows, so that it reads the source in order.
constexpr int64_t kPackingBand = 64;

struct RightShape {
  explicit RightShape(const Sizes& shape)
      : batch(shape.begin(), shape.end() - 2),
        depth(shape[shape.size() - 2]),
        columns(shape.back()) {}

  int64_t matrix_floats(const Arithmetic& arithmetic) const {
    return arithmetic.packed_floats(arithmetic.words(depth), columns);
  }
  int64_t packed_floats(const Arithmetic& arithmetic) const {
    return element_count(batch) * matrix_floats(arithmetic);
  }

  Sizes batch;
  int64_t depth;
  int64_t columns;
};

void pack(const View& right, const Arithmetic& arithmetic, float* packed, Team& team) {
  const int64_t width = arithmetic.gemm().panel_width;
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
          float* to =
              packed + i / bands * shape.matrix_floats(arithmetic) + arithmetic.words(k) * width;
          for (int64_t column = 0; column < shape.columns; column += width) {
            arithmetic.pack_panel(from + column * column_stride, depth_stride, column_stride,
                                  std::min(kPackingBand, shape.depth - k),
                                  std::min(width, shape.columns - column),
                                  to + column * arithmetic.words(shape.depth));
          }
        }
      });
}

WeightStore::Bytes packed_matrices(const LoadContext& context, const Arithmetic& arithmetic) {
  const Constant::Pointer& right = context.chain.inputs[1]->constant;
  const RightShape shape(right->shape());
  const int64_t count = element_count(shape.batch);
  if (arithmetic.rounds()) {
    return arithmetic.packed(right, {count, 1, shape.depth, shape.columns, shape.columns, 1},
                             context.weights);
  }
  const GemmRoutines& gemm = arithmetic.gemm();
  return context.weights.packed(
      *right, fmt::format("panels of {}", gemm.panel_width),
      shape.packed_floats(arithmetic) * sizeof(float),
      [&](std::byte* to) {
        Team alone(1);
        pack(right->strided().view, arithmetic, reinterpret_cast<float*>(to), alone);
      },
      panel_permutation(gemm, count, {shape.depth}, {shape.columns}, shape.columns, 1));
}

struct MatmulScratch : ScratchPlan {
  MatmulScratch(const Chain& chain, const Operands& operands, const Device& device, int threads,
                bool native)
      : MatmulScratch(chain, operands, device, threads, {*chain.nodes[0], device, native}) {}

  MatmulScratch(const Chain& chain, const Operands& operands, const Device& device, int threads,
                const Arithmetic& arithmetic)
      : epilogue(add(Epilogue::scratch_bytes(chain), threads)) {
    const RightShape shape(operands.inputs[1].shape);
    if (arithmetic.rounds()) {
      const Sizes& out = operands.outputs[0].shape;
      left.emplace(*this, arithmetic, element_count(std::span(out).first(out.size() - 1)),
                   shape.depth, device, threads);
    }
    if (!chain.inputs[1]->is_constant()) right = add<float>(shape.packed_floats(arithmetic));
  }

  Part epilogue;
  std::optional<RoundedBlocks> left;
  Part right;
};

class MatMul : public Executor {
 public:
  MatMul(const LoadContext& context, bool native)
      : chain_(context.chain),
        device_(context.device),
        arithmetic_(*chain_.nodes[0], device_, native),
        epilogue_(context) {
    if (chain_.inputs[1]->is_constant()) packed_ = packed_matrices(context, arithmetic_);
  }

  void run(const Call& call) const override {
    const View& left = call.inputs[0];
    const View& out = call.outputs[0];
    const RightShape right(call.inputs[1].shape);
    const MatmulScratch scratch(chain_, call, device_, call.team.threads(), arithmetic_);
    if (!packed_)
      pack(call.inputs[1], arithmetic_, scratch.right.in<float>(call.scratch), call.team);

    // Over the result's row axes: the one group, the batch axes, and the rows themselves.
    Sizes matrices(out.rank());
    int64_t stride = right.matrix_floats(arithmetic_);
    for (size_t i = right.batch.size(), axis = out.rank() - 2; i-- > 0; --axis) {
      if (right.batch[i] != 1) matrices[axis] = stride;
      stride *= right.batch[i];
    }
    const Sizes left_strides = left.broadcast_strides(out.rank());
    const Product product{.left = left.as<float>(),
                          .left_rows = LoopNest::merged(std::span(out.shape).first(out.rank() - 1),
                                                        {&left_strides, 1}),
                          .segments = {{0, arithmetic_.words(right.depth)}},
                          .right = packed_ ? reinterpret_cast<const float*>(packed_.get())
                                           : scratch.right.in<float>(call.scratch),
                          .rounding = scratch.left ? &*scratch.left : nullptr};
    const Result result(epilogue_, call, out.rank() - 1, 1, matrices);
    if (!arithmetic_.rounds() && streams_weights(product, result, device_)) {
      multiply_streamed(product, result, arithmetic_.gemm(), device_, call, scratch.epilogue);
    } else {
      multiply(product, result, arithmetic_, device_, call, scratch.epilogue);
    }
  }

 private:
  const Chain& chain_;
  const Device& device_;
  Arithmetic arithmetic_;
  Epilogue epilogue_;
  WeightStore::Bytes packed_;
};

}  // namespace

KernelSpecs matmul_kernels() {
  KernelSpecs specs;
  for (const bool packed : {true, false}) {
    const KernelSpec spec{.name = packed ? "gemm" : "matmul",
                          .source = "matmul.cpp",
                          .implements = {"MatMul"},
                          .inputs = {Layout::kRows, packed ? Layout::kPacked : Layout::kStrided},
                          .outputs = {Layout::kRowMajor},
                          .accepts =
                              [packed](const Chain& chain) {
                                return Epilogue::accepts(chain) &&
                                       chain.inputs[1]->is_constant() == packed;
                              },
                          .families = {"gemm"}};
    for (const KernelSpec& each : plain_and_native<MatMul, MatmulScratch>(spec)) {
      Epilogue::declare(each, specs);
    }
  }
  return specs;
}

}  // namespace ridgeline::cpu
