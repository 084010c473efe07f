// MatMul in float32 with a weight that stays in its codes. One or two rows decode it in registers
// as it streams by. More rows decode a strip at a time into the cache, for the ordinary product's
// tiles. Both routes give the bits of that product with the widened weight.
#include <algorithm>
#include <array>

#include "device/tuning.h"
#include "providers/cpu/coded_blocks.h"
#include "providers/cpu/coded_kernels.h"
#include "providers/cpu/coded_matrix.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/gemm.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// Decoding for each row again costs less than storing the floats, up to this many.
constexpr int64_t kMostStreamedRows = 2;

// Every further strip reloads the result, so for many rows strips are deep and lie in L2. For few,
// the time goes into storing their floats, which then must stay in L1.
constexpr int64_t kStripDepth = 768;
constexpr int64_t kShallowStrip = 128;
constexpr int64_t kMostShallowRows = 12;

int64_t strip_depth(int64_t depth, int64_t rows) {
  if (rows <= kMostShallowRows) return kShallowStrip;
  return round_up(ceil_div(depth, ceil_div(depth, kStripDepth)), CodedMatrix::kDepthStep);
}

int64_t strip_width(const GemmRoutines& gemm) { return std::max(gemm.panel_width, kCodedPanel); }

// In each column. A word is decoded whole.
int64_t strip_floats(const Segment& segment) {
  return round_up(segment.length, CodedMatrix::kDepthStep);
}

struct CodedScratch : ScratchPlan {
  CodedScratch(const Chain& chain, const Operands& operands, const Device& device, int threads)
      : epilogue(add(Epilogue::scratch_bytes(chain), threads)),
        parameters(add<float>(CodedMatrix::scratch_floats(*CodedMatrix::of(chain, 1, true),
                                                          operands.inputs[1].shape[0]),
                              threads)),
        panels(add<float>(
            kStripDepth * strip_width(routines_for<GemmRoutines>(device.instructions)), threads)) {}

  Part epilogue;
  Part parameters;
  Part panels;
};

class CodedMatMul : public Executor {
 public:
  explicit CodedMatMul(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        gemm_(routines_for<GemmRoutines>(device_.instructions)),
        routines_(routines_for<CodedRoutines>(device_.instructions)),
        weight_(*CodedMatrix::of(chain_, 1, true)),
        depth_(weight_.codes->shape()[1]),
        has_strips_(CodedMatrix::has_strips(weight_)),
        matrix_(weight_, kCodedPanel, context),
        epilogue_(context) {}

  void run(const Call& call) const override {
    const CodedScratch scratch(chain_, call, device_, call.team.threads());
    const Result result(epilogue_, call, call.outputs[0].rank() - 1);
    const LoopNest left_rows = left_rows_of(call);
    // Each block of rows decodes the weight anew, so it may be twice as tall as a plain product's.
    const int64_t row_bytes = strip_depth(depth_, result.run_length()) * int64_t{sizeof(float)} / 2;
    const CodedBlocks blocks(result, depth_, {gemm_.tile_rows, strip_width(gemm_), row_bytes},
                             device_, call.team.threads());
    const bool can_stream =
        has_strips_ && weight_.rounded_to == DType::kFloat32 && depth_ % matrix_.word() == 0;
    call.team.for_each(blocks.count(), [&](int64_t task, int member) {
      const CodedBlock block = blocks[task];
      std::array<const float*, kMaxBlockRows> starts;
      for (int64_t r = 0; r < block.rows; ++r) {
        starts[r] = call.inputs[0].as<float>() + left_rows.offset(0, block.row + r);
      }
      const std::span rows(starts.data(), block.rows);
      auto* parameters = scratch.parameters.in<float>(call.scratch, member);
      std::byte* epilogue = scratch.epilogue.in(call.scratch, member);
      if (can_stream && block.rows <= kMostStreamedRows) {
        stream(rows, block, result, parameters);
        finish_block(result, block, device_, epilogue);
      } else {
        multiply_strips(rows, block, result, scratch.panels.in<float>(call.scratch, member),
                        parameters);
        result.complete(block.row, block.rows, block.column, block.columns, epilogue);
      }
    });
  }

 private:
  void stream(std::span<const float* const> rows, const CodedBlock& block, const Result& result,
              float* parameters) const {
    float* out = result.data(block.row, block.column);
    for (int64_t column = 0; column < block.columns; column += kCodedPanel) {
      const CodedStrip strip = matrix_.strip(block.column + column, 0, depth_, parameters);
      for (int64_t r = 0; r < block.rows; ++r) {
        std::array<float, kCodedPanel> sums;
        routines_.multiply_row(strip, rows[r], sums.data());
        std::copy_n(sums.data(), std::min(kCodedPanel, block.columns - column),
                    out + r * result.row_stride() + column);
      }
    }
  }

  void multiply_strips(std::span<const float* const> rows, const CodedBlock& block,
                       const Result& result, float* panels, float* parameters) const {
    const int64_t width = strip_width(gemm_);
    const int64_t end = block.column + block.columns;
    const int64_t step = strip_depth(depth_, block.rows);
    for (int64_t start = 0; start < depth_; start += step) {
      const Segment segment{start, std::min(step, depth_ - start)};
      for (int64_t column = block.column; column < end; column += width) {
        const int64_t columns = std::min(width, end - column);
        decode(column, columns, segment, panels, parameters);
        gemm_.multiply(
            {.rows = rows,
             .segments = {&segment, 1},
             .panels = panels,
             .panel_stride = strip_floats(segment) * gemm_.panel_width,
             .columns = columns,
             .out = result.data(block.row, column),
             .out_stride = result.row_stride(),
             .accumulate = start > 0,
             .finish = start + step < depth_ ? Finish{} : result.finish(block.row, column)});
      }
    }
  }

  void decode(int64_t first, int64_t columns, const Segment& segment, float* panels,
              float* parameters) const {
    const int64_t width = gemm_.panel_width;
    const int64_t stride = strip_floats(segment) * width;
    const auto start_of = [&](int64_t column) {
      return panels + column / width * stride + column % width;
    };
    if (!has_strips_) {
      std::array<float, kStripDepth> values;
      std::fill_n(panels, strip_floats(segment) * strip_width(gemm_), 0.0F);
      for (int64_t column = 0; column < columns; ++column) {
        matrix_.values(first + column, segment.offset, segment.length, values.data(), parameters);
        copy_elements(values.data(), 1, start_of(column), width, segment.length, sizeof(float));
      }
      return;
    }
    for (int64_t column = 0; column < columns; column += kCodedPanel) {
      routines_.decode(matrix_.strip(first + column, segment.offset, segment.length, parameters),
                       start_of(column), width, stride);
    }
    for (int64_t column = 0; column < columns; column += width) {
      matrix_.round(start_of(column), segment.length * width);
    }
  }

  const Chain& chain_;
  const Device& device_;
  const GemmRoutines& gemm_;
  const CodedRoutines& routines_;
  const CodedWeight& weight_;
  int64_t depth_;
  bool has_strips_;
  CodedMatrix matrix_;
  Epilogue epilogue_;
};

}  // namespace

KernelSpecs coded_matmul_kernels() {
  KernelSpecs specs;
  Epilogue::declare({.name = "gemm_coded",
                     .source = "coded_matmul.cpp",
                     .implements = {"MatMul"},
                     .inputs = {Layout::kRows, Layout::kPacked},
                     .outputs = {Layout::kRowMajor},
                     .accepts =
                         [](const Chain& chain) {
                           return Epilogue::accepts(chain) &&
                                  CodedMatrix::of(chain, 1, true) != nullptr;
                         },
                     .load = load<CodedMatMul>,
                     .scratch_bytes = bytes_of<CodedScratch>,
                     .efficiency = kCodedEfficiency,
                     .families = {"gemm"}},
                    specs);
  return specs;
}

}  // namespace ridgeline::cpu
