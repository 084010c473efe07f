// ArgMax, ArgMin and the indices of TopK, on floats in any layout. Threads divide the lines.
#include "providers/cpu/simd/search.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "ops/reduce.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// A key above the negated position, so that of equal elements the first ranks highest.
__extension__ using Rank = __int128;

Rank rank_of(int32_t key, int64_t position) {
  return static_cast<Rank>(key) << 64 | ~static_cast<uint64_t>(position);
}

// With room for fewer candidates, the best would be picked out too often.
constexpr int64_t kLeastSpareRanks = 32;

// The lines along the searched axis. Operand 0 is the input, and 1 the result.
struct SearchScratch : ScratchPlan {
  SearchScratch(const Chain& chain, const Operands& operands, const Device& /*device*/,
                int threads) {
    const View& in = operands.inputs[0];
    const View& out = operands.outputs[0];
    const int64_t axis = chain.nodes[0]->attributes.integer("axis");
    length = in.shape[axis];
    stride = in.strides[axis];
    count = out.shape[axis];
    out_stride = out.strides[axis];
    Sizes others = in.shape;
    others[axis] = 1;
    lines = LoopNest::in_memory_order(others, std::array{in.strides, out.strides});

    const bool ranks_all = chain.nodes[0]->is(ops::kTopIndices);
    runs_across = !ranks_all && stride != 1 && lines.row_length() > 1 &&
                  lines.strides[0].back() == 1 && length <= std::numeric_limits<int32_t>::max();
    if (stride != 1 && !runs_across) copy = add<float>(length, threads);
    room = std::min(length, count + std::max(count, kLeastSpareRanks));
    if (ranks_all) ranks = add<Rank>(room, threads);
  }

  // Calls `body(elements, result, member)` for each line, made contiguous.
  template <class Body>
  void for_each_line(const Call& call, const Body& body) const {
    for_ranges(call.team, element_count(lines.shape), length,
               [&](int64_t begin, int64_t end, int member) {
                 for (int64_t i = begin; i < end; ++i) {
                   const float* from = call.inputs[0].as<float>() + lines.offset(0, i);
                   if (stride != 1) {
                     auto* line = copy.in<float>(call.scratch, member);
                     copy_elements(from, stride, line, 1, length, sizeof(float));
                     from = line;
                   }
                   body(from, call.outputs[0].as<int64_t>() + lines.offset(1, i), member);
                 }
               });
  }

  int64_t length;
  int64_t stride;
  int64_t count;  // Of results for each line.
  int64_t out_stride;
  int64_t room;  // For a line's candidates.
  LoopNest lines;
  bool runs_across;
  Part copy;
  Part ranks;
};

class FindBest : public Executor {
 public:
  explicit FindBest(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        routines_(routines_for<SearchRoutines>(device_.instructions)),
        order_{.greatest = chain_.nodes[0]->is(ops::kArgMax)},
        last_(chain_.nodes[0]->attributes.integer("last") != 0) {}

  void run(const Call& call) const override {
    const SearchScratch scratch(chain_, call, device_, call.team.threads());
    if (!scratch.runs_across) {
      scratch.for_each_line(call, [&](const float* line, int64_t* result, int) {
        *result = routines_.best_along(line, scratch.length, order_, last_);
      });
      return;
    }
    const LoopNest& lines = scratch.lines;
    for_ranges(call.team, element_count(lines.shape), scratch.length,
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin, width = 0; i < end; i += width) {
                   width = std::min(end - i, lines.row_length() - i % lines.row_length());
                   routines_.best_across(
                       call.inputs[0].as<float>() + lines.offset(0, i), scratch.stride,
                       static_cast<int32_t>(scratch.length), width, order_, last_,
                       call.outputs[0].as<int64_t>() + lines.offset(1, i), lines.strides[1].back());
                 }
               });
  }

 private:
  const Chain& chain_;
  const Device& device_;
  const SearchRoutines& routines_;
  SearchOrder order_;
  bool last_;
};

// Candidates are collected until there is no more room, and then only the best are kept. The worst
// of those is the bound that vectors hold the following elements to, which few of them pass.
class FindTop : public Executor {
 public:
  explicit FindTop(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        routines_(routines_for<SearchRoutines>(device_.instructions)) {
    if (chain_.nodes[0]->attributes.integer("largest") == 0) order_ = {false, SearchOrder::kWorst};
  }

  void run(const Call& call) const override {
    const SearchScratch scratch(chain_, call, device_, call.team.threads());
    scratch.for_each_line(call, [&](const float* line, int64_t* result, int member) {
      Rank* ranks = scratch.ranks.in<Rank>(call.scratch, member);
      select(line, scratch, ranks);
      std::sort(ranks, ranks + scratch.count, std::greater());
      for (int64_t i = 0; i < scratch.count; ++i) {
        result[i * scratch.out_stride] = ~static_cast<int64_t>(ranks[i]);
      }
    });
  }

 private:
  // Leaves the best elements' ranks at the front, in no order.
  void select(const float* line, const SearchScratch& scratch, Rank* ranks) const {
    const int64_t length = scratch.length;
    int64_t position = 0;
    for (; position < scratch.room; ++position) {
      ranks[position] = rank_of(order_.key(line[position]), position);
    }
    for (int64_t held = scratch.room; held > scratch.count;) {
      std::nth_element(ranks, ranks + scratch.count - 1, ranks + held, std::greater());
      const auto bound = static_cast<int32_t>(ranks[scratch.count - 1] >> 64);
      for (held = scratch.count; held < scratch.room && position < length; ++position) {
        position += routines_.first_above(line + position, length - position, order_, bound);
        if (position < length) ranks[held++] = rank_of(order_.key(line[position]), position);
      }
    }
  }

  const Chain& chain_;
  const Device& device_;
  const SearchRoutines& routines_;
  SearchOrder order_;
};

KernelSpec search_spec(std::string name, std::string op, decltype(Kernel::load) load) {
  return {.name = std::move(name),
          .source = "search.cpp",
          .implements = {std::move(op)},
          .inputs = {Layout::kStrided},
          .outputs = {Layout::kStrided},
          .accepts = [](const Chain& chain) { return chain.inputs[0]->dtype() == DType::kFloat32; },
          .load = std::move(load),
          .scratch_bytes = bytes_of<SearchScratch>};
}

}  // namespace

KernelSpecs search_kernels() {
  return {search_spec("arg_max", "ArgMax", load<FindBest>),
          search_spec("arg_min", "ArgMin", load<FindBest>),
          search_spec("top_indices", "TopIndices", load<FindTop>)};
}

}  // namespace ridgeline::cpu
