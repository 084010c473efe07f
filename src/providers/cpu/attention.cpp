// Attention without a score matrix. A task takes a strip of one head's queries: it scores them
// against the keys, exponentiates each row in place, and multiplies the strip by the values. The
// strip holds whole rows, so no running maximum has to be corrected, and a query's bits depend on
// neither the strip that it is in nor the masked keys that follow its own. A few queries take the
// route in few_queries.h instead, which gives the same bits.
#include <array>
#include <cmath>

#include "device/tuning.h"
#include "providers/cpu/arithmetic.h"
#include "providers/cpu/attention_rows.h"
#include "providers/cpu/few_queries.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/prefetch.h"
#include "providers/cpu/reduction_order.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/gemm.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

struct AttentionScratch : ScratchPlan {
  AttentionScratch(const Chain& chain, const Operands& operands, const Device& device, int threads,
                   bool native) {
    const Arithmetic arithmetic(*chain.nodes[0], device, native);
    if (!arithmetic.rounds() && has_few_queries(operands, device)) {
      add(few_query_scratch_bytes(operands, threads));
      return;
    }
    const int64_t count = operands.inputs[1].shape[2];
    const int64_t words = arithmetic.words(operands.inputs[1].shape[3]);
    score_stride = score_stride_for(count);
    keys = add<float>(arithmetic.packed_floats(words, count), threads);
    values = add<float>(
        arithmetic.packed_floats(arithmetic.words(count), operands.inputs[2].shape[3]), threads);
    if (arithmetic.rounds()) {
      queries = add<float>(device.tuning->attention.strip_rows * words, threads);
    }
    scores = add<float>(device.tuning->attention.strip_rows * score_stride, threads);
    mask = add<float>(count, threads);
    packed_head = add<int64_t>(1, threads);
  }

  int64_t score_stride = 0;
  Part keys;
  Part values;
  Part queries;  // A strip's, rounded.
  Part scores;
  Part mask;
  Part packed_head;  // Whose keys and values a member holds.
};

struct Strip {
  int64_t batch;
  int64_t head;
  int64_t query;
  int64_t rows;
  int member;
};

// Asks for the next head's operands a row at a time, while this head's queries are worked on. Their
// rows lie too far apart for the hardware to foresee.
class NextHead {
 public:
  NextHead(const Call& call, const Strip& strip) {
    const Sizes& shape = call.outputs[0].shape;
    const int64_t next = std::min(strip.batch * shape[1] + strip.head + 1, shape[0] * shape[1] - 1);
    const int64_t batch = next / shape[1];
    const int64_t head = next % shape[1];
    const auto rows_of = [&](const View& view) {
      return Rows{row_of(view, batch, head * view.shape[1] / shape[1], 0), view.strides[2],
                  view.shape[3]};
    };
    reads_ = {rows_of(call.inputs[0]), rows_of(call.inputs[1]), rows_of(call.inputs[2])};
    writes_ = rows_of(call.outputs[0]);
  }

  void request(int64_t row) const {
    for (const Rows& rows : reads_) {
      for (int64_t i = 0; i < rows.length; i += kLineFloats) {
        prefetch(address_of(rows.first, row * rows.stride + i));
      }
    }
    for (int64_t i = 0; i < writes_.length; i += kLineFloats) {
      prefetch_to_write(address_of(writes_.first, row * writes_.stride + i));
    }
  }

 private:
  static constexpr int64_t kLineFloats = os::kCacheLine / sizeof(float);

  struct Rows {
    const float* first;
    int64_t stride;
    int64_t length;
  };

  std::array<Rows, 3> reads_;
  Rows writes_;
};

class Attention : public Executor {
 public:
  Attention(const LoadContext& context, bool native)
      : chain_(context.chain),
        device_(context.device),
        native_(native),
        arithmetic_(*chain_.nodes[0], device_, native),
        gemm_(arithmetic_.gemm()),
        rows_(chain_.nodes[0]->attributes, device_) {}

  void run(const Call& call) const override {
    if (!arithmetic_.rounds() && has_few_queries(call, device_)) {
      attend_few_queries(call, rows_, device_);
      return;
    }
    const int threads = call.team.threads();
    const AttentionScratch scratch(chain_, call, device_, threads, native_);
    for (int member = 0; member < threads; ++member) {
      *scratch.packed_head.in<int64_t>(call.scratch, member) = -1;
    }
    const Sizes& shape = call.outputs[0].shape;
    const int64_t height = device_.tuning->attention.strip_rows;
    const int64_t strips = ceil_div(shape[2], height);
    call.team.for_each(shape[0] * shape[1] * strips, [&](int64_t task, int member) {
      const int64_t query = task % strips * height;
      attend(call, scratch,
             {task / strips / shape[1], task / strips % shape[1], query,
              std::min(height, shape[2] - query), member});
    });
  }

 private:
  void pack_head(const Call& call, const AttentionScratch& scratch, const Strip& strip) const {
    const View& keys = call.inputs[1];
    const View& values = call.inputs[2];
    const int64_t head = strip.head / (call.inputs[0].shape[1] / keys.shape[1]);
    int64_t& packed = *scratch.packed_head.in<int64_t>(call.scratch, strip.member);
    if (packed == strip.batch * keys.shape[1] + head) return;
    packed = strip.batch * keys.shape[1] + head;

    const auto pack = [&](const View& view, int depth_axis, int column_axis, float* to) {
      const int64_t depth = view.shape[depth_axis];
      const int64_t columns = view.shape[column_axis];
      for (int64_t column = 0; column < columns; column += gemm_.panel_width) {
        arithmetic_.pack_panel(
            row_of(view, strip.batch, head, 0) + column * view.strides[column_axis],
            view.strides[depth_axis], view.strides[column_axis], depth,
            std::min(gemm_.panel_width, columns - column), to + column * arithmetic_.words(depth));
      }
    };
    pack(keys, 3, 2, scratch.keys.in<float>(call.scratch, strip.member));
    pack(values, 2, 3, scratch.values.in<float>(call.scratch, strip.member));
  }

  void attend(const Call& call, const AttentionScratch& scratch, const Strip& strip) const {
    const View& queries = call.inputs[0];
    const View& out = call.outputs[0];
    const int64_t keys = call.inputs[1].shape[2];
    const int64_t width = gemm_.panel_width;
    const auto place_of = [&](int64_t r) {
      return QueryPlace{strip.batch, strip.head, strip.query + r};
    };
    std::array<KeyRange, kMaxStripRows> sights;
    KeyRange sight;
    for (int64_t r = 0; r < strip.rows; ++r) {
      sights[r] = rows_.sight(call, place_of(r));
      sight.include(sights[r]);
    }
    pack_head(call, scratch, strip);

    auto* scores = scratch.scores.in<float>(call.scratch, strip.member);
    std::array<const float*, kMaxStripRows> rows;
    for (int64_t r = 0; r < strip.rows; ++r) {
      rows[r] = row_of(queries, strip.batch, strip.head, strip.query + r);
    }
    Segment depth{0, arithmetic_.words(queries.shape[3])};
    if (arithmetic_.rounds()) {
      auto* copy = scratch.queries.in<float>(call.scratch, strip.member);
      arithmetic_.round_rows(rows[0], queries.strides[2], copy, depth.length, strip.rows,
                             queries.shape[3]);
      for (int64_t r = 0; r < strip.rows; ++r) rows[r] = copy + r * depth.length;
    }
    GemmBlock block{
        .rows = std::span(rows).first(strip.rows),
        .segments = {&depth, 1},
        .panels = scratch.keys.in<float>(call.scratch, strip.member) + sight.begin * depth.length,
        .panel_stride = depth.length * width,
        .columns = round_up(sight.end - sight.begin, std::min(width, kReductionLanes)),
        .out = scores + sight.begin,
        .out_stride = scratch.score_stride};
    gemm_.multiply(block);

    const NextHead next(call, strip);
    std::array<float, kMaxStripRows> sums;
    for (int64_t r = 0; r < strip.rows; ++r) {
      next.request(strip.query + r);
      float* row = scores + r * scratch.score_stride;
      sums[r] = rows_.weigh(call, place_of(r), sights[r], sight.end, row,
                            scratch.mask.in(call.scratch, strip.member));
      rows[r] = row;
    }

    if (arithmetic_.rounds()) {
      arithmetic_.round_rows(scores, scratch.score_stride, scores, scratch.score_stride, strip.rows,
                             sight.end);
    }
    block.panel_stride = arithmetic_.words(keys) * width;
    block.columns = out.shape[3];
    block.out = row_of(out, strip.batch, strip.head, strip.query);
    block.out_stride = out.strides[2];
    int64_t first = sight.begin;
    do {
      depth = {arithmetic_.words(first), arithmetic_.words(std::min(kKeyBlock, sight.end - first))};
      block.panels = scratch.values.in<float>(call.scratch, strip.member) + depth.offset * width;
      gemm_.multiply(block);
      block.finish.addends[0] = {block.out, block.out_stride};
      first += kKeyBlock;
    } while (first < sight.end);
    for (int64_t r = 0; r < strip.rows; ++r) {
      rows_.divide(block.out + r * block.out_stride, sums[r], block.columns);
    }
  }

  const Chain& chain_;
  const Device& device_;
  bool native_;
  Arithmetic arithmetic_;
  GemmRoutines gemm_;
  AttentionRows rows_;
};

}  // namespace

KernelSpecs attention_kernels() {
  return plain_and_native<Attention, AttentionScratch>({.name = "attention",
                                                        .source = "attention.cpp",
                                                        .implements = {"Attention"},
                                                        .inputs = {Layout::kRows, Layout::kStrided},
                                                        .outputs = {Layout::kRows},
                                                        .accepts = accepts_float32,
                                                        .families = {"attention"}});
}

}  // namespace ridgeline::cpu
