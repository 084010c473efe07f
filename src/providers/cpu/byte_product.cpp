#include "providers/cpu/byte_product.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "device/tuning.h"
#include "providers/cpu/routines.h"

namespace ridgeline::cpu {
namespace {

// The sums of so many rows stay in L1 until they are rescaled, beside a slice of the weights.
constexpr int64_t kResidentRows = 48;

// What a step with top bits costs, in the cycles of a schedule: to find it, and for each panel.
constexpr int64_t kCyclesToFindTopBits = 12;
constexpr int64_t kCyclesPerPanelOfTopBits = 3;

// The left rows of a block, as unsigned codes in whole steps.
struct HeldRows {
  int64_t first = -1;
  RowsOf<const uint8_t> codes;
  LeftCodes range = LeftCodes::kAny;
  std::span<const TopBits> top_bits;
};

// Tasks are `row_blocks` even shares of each run of rows by `column_blocks` of the columns.
struct ByteBlocking {
  int64_t row_blocks;
  int64_t column_blocks;
};

ByteBlocking block_bytes(int64_t count, int64_t rows, int64_t columns, int64_t depth,
                         int64_t most_rows, const Tuning& tuning, int threads) {
  const int64_t worth =
      count * rows * columns / ceil_div(tuning.gemm.min_task_work, std::max<int64_t>(depth, 1));
  const int64_t tasks =
      ceil_div(std::clamp<int64_t>(worth, 1, threads == 1 ? 1 : threads * kTasksPerMember), count);
  int64_t bands = tuning.own_rows.on ? threads : 1;
  while (bands > 1 && (threads % bands != 0 || rows < bands * tuning.own_rows.min_rows)) --bands;
  const int64_t row_blocks = round_up(ceil_div(rows, most_rows), bands);
  const int64_t across = ceil_div(tasks, row_blocks);
  return {std::min(row_blocks, rows),
          std::min(ceil_div(columns, kSumColumns),
                   across == 1 ? 1 : round_up(across, threads / bands))};
}

class ByteMultiplier {
 public:
  ByteMultiplier(const ByteProduct& product, const IntegerResult& result,
                 const ByteGemmRoutines& gemm, const Device& device, const Call& call,
                 const ByteScratch& scratch)
      : product_(product),
        result_(result),
        gemm_(gemm),
        bytes_(routines_for<QuantizeRoutines>(device.instructions)),
        call_(call),
        scratch_(scratch),
        left_is_signed_(call.inputs[0].dtype == DType::kInt8),
        left_zero_(code_at(call.inputs[2]) + (left_is_signed_ ? 128 : 0)) {
    for (const Segment& segment : product.segments) depth_ += segment.length;
    const View& zeros = call.inputs[3];
    for (int64_t i = 0, count = zeros.size(); i < count && !has_right_zero_; ++i) {
      has_right_zero_ = right_zero(i) != 0;
    }
    for (int member = 0; member < call.team.threads(); ++member) {
      *scratch.held.in<HeldRows>(call.scratch, member) = {};
    }
  }

  int64_t depth() const { return depth_; }

  void run(int64_t row, int64_t rows, int64_t first_column, int64_t end_column, int member) const {
    // A member's next task mostly has the same rows.
    HeldRows& left = *scratch_.held.in<HeldRows>(call_.scratch, member);
    if (left.first != row) left = left_rows(row, rows, member);
    const int64_t matrix = result_.extra_offset(row);
    const std::byte* right = product_.right + matrix * product_.panels.matrix_bytes();
    const int32_t* column_sums = product_.panels.column_sums(right);
    std::byte* scratch = scratch_.epilogue.in(call_.scratch, member);
    for (int64_t column = first_column; column < end_column; column += kSumColumns) {
      const IntegerResult::Block block{row, rows, column,
                                       std::min(kSumColumns, end_column - column)};
      alignas(os::kCacheLine) std::array<int32_t, kSumColumns> terms;
      result_.start(block, terms.data());
      for (int64_t i = 0; left_zero_ != 0 && i < block.columns; ++i) {
        terms[i] = static_cast<int32_t>(terms[i] - int64_t{left_zero_} * column_sums[column + i]);
      }
      ByteBlock work = product_.panels.block(right, column, block.columns, left.range);
      work.left = left.codes.data;
      work.left_stride = left.codes.stride;
      work.top_bits = left.top_bits;
      work.rows = rows;
      work.start = terms.data();
      work.sums = reinterpret_cast<int32_t*>(scratch);
      result_.prefetch_codes(block);
      gemm_.multiply(work);
      if (has_right_zero_) {
        const int64_t first = column + (product_.has_groups ? matrix * result_.columns() : 0);
        for (int64_t i = 0; i < block.columns; ++i) terms[i] = right_zero(first + i);
        bytes_.subtract_outer(work.sums, scratch_.row_terms.in<int32_t>(call_.scratch, member),
                              terms.data(), rows);
      }
      result_.complete(block, scratch);
      if (product_.finished) product_.finished(block, member);
    }
  }

 private:
  int32_t right_zero(int64_t column) const {
    return code_at(call_.inputs[3], column) - (call_.inputs[1].dtype == DType::kUint8 ? 128 : 0);
  }

  // They are copied unless they can be read where they lie.
  HeldRows left_rows(int64_t row, int64_t rows, int member) const {
    const LoopNest& nest = product_.left_rows;
    const bool in_place = !left_is_signed_ && product_.segments.size() == 1 &&
                          depth_ % kStepDepth == 0 &&
                          row % nest.row_length() + rows <= nest.row_length();
    auto* copy = scratch_.left.in<uint8_t>(call_.scratch, member);
    RowsOf<const uint8_t> left{copy, scratch_.left_stride};
    if (in_place) left = {product_.left + nest.offset(0, row), nest.strides[0].back()};
    if (!in_place) gather(row, rows, copy);
    auto* terms = scratch_.row_terms.in<int32_t>(call_.scratch, member);
    for (int64_t r = 0; has_right_zero_ && r < rows; ++r) {
      terms[r] = static_cast<int32_t>(bytes_.sum_bytes(left.data + r * left.stride, depth_) -
                                      depth_ * left_zero_);
    }
    const std::span room(scratch_.top_bits.in<TopBits>(call_.scratch, member),
                         top_bits_worth(rows));
    const int64_t found = room.empty() ? -1
                                       : gemm_.find_top_bits(left.data, left.stride, rows,
                                                             ceil_div(depth_, kStepDepth), room);
    if (found < 0) return {row, left};
    if (found == 0) return {row, left, LeftCodes::kBelow128};
    if (in_place) gather(row, rows, copy);
    for (const TopBits& top : room.first(found)) {
      uint8_t* step = copy + top.row * scratch_.left_stride + top.step * kStepDepth;
      uint32_t four;
      std::memcpy(&four, step, sizeof four);
      four ^= top.bits;
      std::memcpy(step, &four, sizeof four);
    }
    return {row, {copy, scratch_.left_stride}, LeftCodes::kBelow128, room.first(found)};
  }

  // How many steps with top bits so many rows may have, if taking those out is to pay. Around a
  // high zero point they are the rule.
  int64_t top_bits_worth(int64_t rows) const {
    const int64_t copying = depth_ / 8;
    const int64_t saved = rows * (product_.saving_below_128 / gemm_.tile_rows - copying);
    const int64_t each =
        kCyclesToFindTopBits + kCyclesPerPanelOfTopBits * product_.panels.panel_count();
    return left_zero_ < 64 ? std::clamp<int64_t>(saved / each, 0, scratch_.most_top_bits) : 0;
  }

  void gather(int64_t row, int64_t rows, uint8_t* copy) const {
    const LoopNest& nest = product_.left_rows;
    uint8_t* line = copy;
    for_patches(nest, row, row + rows, [&](const Patch& patch) {
      for (int64_t r = patch.row; r < patch.row + patch.rows; ++r) {
        const uint8_t* first = product_.left + nest.row_offset(0, r);
        for (int64_t i = patch.column; i < patch.column + patch.columns; ++i) {
          uint8_t* to = line;
          for (const Segment& segment : product_.segments) {
            to = std::copy_n(first + i * nest.strides[0].back() + segment.offset, segment.length,
                             to);
          }
          std::fill_n(to, -depth_ & (kStepDepth - 1), 0);
          line += scratch_.left_stride;
        }
      }
    });
    if (left_is_signed_) bytes_.flip_signs(copy, line - copy);
  }

  const ByteProduct& product_;
  const IntegerResult& result_;
  const ByteGemmRoutines& gemm_;
  const QuantizeRoutines& bytes_;
  const Call& call_;
  const ByteScratch& scratch_;
  bool left_is_signed_;
  int32_t left_zero_;
  int64_t depth_ = 0;
  bool has_right_zero_ = false;
};

// Weights that stay in L2 can be read again for every few rows. Others come from further away, so a
// block is as tall as L2 allows.
int64_t most_rows_for(const CodeMatrices& right, const Device& device) {
  const Tuning& tuning = *device.tuning;
  const auto share_of_l2 = [&](double share) {
    return static_cast<int64_t>(share * static_cast<double>(device.l2_bytes));
  };
  const int64_t depth = std::max<int64_t>(right.depth(), 1);
  const bool resident = tuning.resident_weights.on &&
                        depth * right.columns <= share_of_l2(tuning.resident_weights.max_l2_share);
  const int64_t row_bytes = depth + kSumStride * int64_t{sizeof(int32_t)};
  const int64_t rows =
      resident ? kResidentRows
               : std::max(share_of_l2(tuning.gemm.left_block_share) / row_bytes, kResidentRows);
  return std::min(rows, tuning.gemm.max_block_rows);
}

}  // namespace

ByteScratch::ByteScratch(ScratchPlan& plan, const Chain& chain, const Operands& operands,
                         const CodeMatrices& right, const Device& device, int threads)
    : rows(std::min(most_rows_for(right, device),
                    operands.outputs[0].size() / std::max<int64_t>(right.columns, 1))),
      // An odd number of lines spreads a tile's rows over the sets of L1.
      left_stride((ceil_div(right.depth(), os::kCacheLine) | 1) * os::kCacheLine),
      left(plan.add(rows * left_stride, threads)),
      row_terms(plan.add<int32_t>(rows, threads)),
      most_top_bits(rows * right.depth() / kStepDepth / 3),  // More never pay.
      top_bits(plan.add<TopBits>(most_top_bits, threads)),
      held(plan.add<HeldRows>(1, threads)),
      epilogue(plan.add(IntegerEpilogue::scratch_bytes(chain, rows), threads)) {}

void multiply(const ByteProduct& product, const IntegerResult& result, const ByteGemmRoutines& gemm,
              const Device& device, const Call& call, const ByteScratch& scratch) {
  const ByteMultiplier multiplier(product, result, gemm, device, call, scratch);
  const int64_t rows = result.run_length();
  const int64_t count = result.rows() / rows;
  const int64_t chunks = ceil_div(result.columns(), kSumColumns);
  const ByteBlocking blocking = block_bytes(count, rows, result.columns(), multiplier.depth(),
                                            scratch.rows, *device.tuning, call.team.threads());
  const auto row_at = [&](int64_t i) { return rows * i / blocking.row_blocks; };
  const auto column_at = [&](int64_t i) {
    return std::min(chunks * i / blocking.column_blocks * kSumColumns, result.columns());
  };
  call.team.for_each(count * blocking.row_blocks * blocking.column_blocks,
                     [&](int64_t task, int member) {
                       const int64_t across = task % blocking.column_blocks;
                       const int64_t down = task / blocking.column_blocks;
                       multiplier.run(row_at(down), row_at(down + 1) - row_at(down),
                                      column_at(across), column_at(across + 1), member);
                     });
}

}  // namespace ridgeline::cpu
