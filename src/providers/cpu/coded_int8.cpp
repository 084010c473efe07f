// MatMul with a weight of unsigned integer codes, where the node lets the activations be rounded to
// int8. Each row is rounded by itself, once, and tiles of rows then cross the packed codes: one row
// at the speed of memory, and many at that of the byte multipliers.
#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "device/extensions.h"
#include "providers/cpu/coded_blocks.h"
#include "providers/cpu/coded_kernels.h"
#include "providers/cpu/coded_matrix.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/vnni/coded_bytes.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

int64_t group_of(const Chain& chain) { return chain.nodes[0]->attributes.integer("int8_block"); }

int64_t rounded_row_bytes(int64_t depth, int64_t group) {
  return ceil_div(depth, group) * rounded_group_bytes(group);
}

bool multiplies_rounded_rows(const Chain& chain) {
  const CodedWeight* weight = CodedMatrix::of(chain, 1, true);
  if (weight == nullptr || !Epilogue::accepts(chain) ||
      !chain.nodes[0]->attributes.has("int8_block")) {
    return false;
  }
  const DType dtype = weight->codes->dtype();
  const int64_t group = group_of(chain);
  return (dtype == DType::kUint2 || dtype == DType::kUint4 || dtype == DType::kUint8) &&
         (group == 16 || group == 32) && CodedMatrix::has_strips(*weight) &&
         weight->rounded_to == DType::kFloat32 &&
         (weight->blocks[1] % group == 0 || weight->blocks[1] >= weight->codes->shape()[1]);
}

struct RoundedScratch : ScratchPlan {
  RoundedScratch(const Chain& chain, const Operands& operands, const Device& /*device*/,
                 int threads)
      : epilogue(add(Epilogue::scratch_bytes(chain), threads)) {
    const int64_t depth = operands.inputs[1].shape[0];
    const int64_t group = group_of(chain);
    parameters = add<float>(
        CodedMatrix::scratch_floats(*CodedMatrix::of(chain, 1, true), round_up(depth, group)),
        threads);
    rows = add(operands.inputs[0].size() / depth * rounded_row_bytes(depth, group));
  }

  Part epilogue;
  Part parameters;
  Part rows;
};

class RoundedMatMul : public Executor {
 public:
  RoundedMatMul(const LoadContext& context, std::string_view instructions)
      : chain_(context.chain),
        device_(context.device),
        routines_(routines_for<CodedByteRoutines>(instructions)),
        weight_(*CodedMatrix::of(chain_, 1, true)),
        depth_(weight_.codes->shape()[1]),
        group_(group_of(chain_)),
        row_bytes_(rounded_row_bytes(depth_, group_)),
        matrix_(weight_, kCodedPanel, context),
        epilogue_(context) {}

  void run(const Call& call) const override {
    const RoundedScratch scratch(chain_, call, device_, call.team.threads());
    const Result result(epilogue_, call, call.outputs[0].rank() - 1);
    std::byte* rows = scratch.rows.in(call.scratch);
    round_rows(call, result, rows);
    const CodedBlocks blocks(result, depth_, {kByteTileRows, kCodedPanel, row_bytes_}, device_,
                             call.team.threads());
    call.team.for_each(blocks.count(), [&](int64_t task, int member) {
      const CodedBlock block = blocks[task];
      multiply_tiles(rows + block.row * row_bytes_, block, result,
                     scratch.parameters.in<float>(call.scratch, member));
      finish_block(result, block, device_, scratch.epilogue.in(call.scratch, member));
    });
  }

 private:
  // No tile crosses from one run of the result into the next.
  void round_rows(const Call& call, const Result& result, std::byte* to) const {
    const LoopNest left_rows = left_rows_of(call);
    const int64_t run = result.run_length();
    const int64_t tiles = ceil_div(run, kByteTileRows);
    const int64_t group_bytes = rounded_group_bytes(group_);
    for_ranges(call.team, result.rows() / run * tiles, std::min(run, kByteTileRows) * depth_,
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t tile = begin; tile < end; ++tile) {
                   const int64_t within = tile % tiles * kByteTileRows;
                   const int64_t first = tile / tiles * run + within;
                   const int64_t height = std::min(kByteTileRows, run - within);
                   for (int64_t r = 0; r < height; ++r) {
                     routines_.round_row(
                         call.inputs[0].as<float>() + left_rows.offset(0, first + r), depth_,
                         group_, dtype_bits(weight_.codes->dtype()),
                         to + first * row_bytes_ + r * group_bytes, height * group_bytes);
                   }
                 }
               });
  }

  void multiply_tiles(const std::byte* rows, const CodedBlock& block, const Result& result,
                      float* parameters) const {
    float* const corner = result.data(block.row, block.column);
    const int64_t stride = result.row_stride();
    for (int64_t column = 0; column < block.columns; column += kCodedPanel) {
      const CodedStrip strip =
          matrix_.strip(block.column + column, 0, round_up(depth_, group_), parameters);
      const int64_t columns = std::min(kCodedPanel, block.columns - column);
      for (int64_t row = 0; row < block.rows; row += kByteTileRows) {
        const int64_t height = std::min(kByteTileRows, block.rows - row);
        float* out = corner + row * stride + column;
        if (columns == kCodedPanel) {
          routines_.multiply(strip,
                             {rows + row * row_bytes_, height, group_, out, stride, row == 0});
          continue;
        }
        std::array<float, kByteTileRows * kCodedPanel> sums;
        routines_.multiply(
            strip, {rows + row * row_bytes_, height, group_, sums.data(), kCodedPanel, row == 0});
        for (int64_t r = 0; r < height; ++r) {
          std::copy_n(&sums[r * kCodedPanel], columns, out + r * stride);
        }
      }
    }
  }

  const Chain& chain_;
  const Device& device_;
  const CodedByteRoutines& routines_;
  const CodedWeight& weight_;
  int64_t depth_;
  int64_t group_;
  int64_t row_bytes_;
  CodedMatrix matrix_;
  Epilogue epilogue_;
};

}  // namespace

KernelSpecs coded_int8_kernels() {
  KernelSpecs specs;
  for (const std::string_view extension : {std::string_view(), kAvx512Vnni, kAvxVnni}) {
    const auto load_it = [extension](const LoadContext& context) {
      return std::make_unique<RoundedMatMul>(
          context, extension.empty() ? std::string_view(context.device.instructions) : extension);
    };
    Epilogue::declare({.name = "gemm_coded_int8",
                       .source = "coded_int8.cpp",
                       .implements = {"MatMul"},
                       .inputs = {Layout::kRows, Layout::kPacked},
                       .outputs = {Layout::kRowMajor},
                       .accepts = multiplies_rounded_rows,
                       .load = load_it,
                       .scratch_bytes = bytes_of<RoundedScratch>,
                       .efficiency = 2 * kCodedEfficiency,
                       .families = {"gemm"},
                       .unit = ComputeUnit::kInt8,
                       .extension = extension},
                      specs);
  }
  return specs;
}

}  // namespace ridgeline::cpu
