#include "providers/cpu/few_queries.h"

#include <algorithm>

#include "device/tuning.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/few_queries.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// A group is one sample's key head, with the rows of all the queries that use it. Rows are numbered
// by sample, head and query, so those of a group are neighbours.
struct FewQueryScratch : ScratchPlan {
  FewQueryScratch(const Operands& operands, int threads) {
    const Sizes& out = operands.outputs[0].shape;
    const Sizes& keys = operands.inputs[1].shape;
    const int64_t all_rows = out[0] * out[1] * out[2];
    groups = keys[0] * keys[1];
    group_rows = all_rows / groups;
    blocks = ceil_div(keys[2], kKeyBlock);
    score_stride = score_stride_for(keys[2]);
    queries = add<const float*>(all_rows);
    sights = add<KeyRange>(all_rows + groups);
    divisors = add<float>(all_rows);
    scores = add<float>(all_rows * score_stride);
    sums = add<float>(all_rows * blocks * out[3]);
    spare = add<float>(keys[2], threads);
  }

  int64_t groups;
  int64_t group_rows;
  int64_t blocks;
  int64_t score_stride;
  Part queries;
  Part sights;  // Of each row, and then of each group.
  Part divisors;
  Part scores;
  Part sums;  // By group, block and row.
  Part spare;
};

class FewQueries {
 public:
  FewQueries(const Call& call, const AttentionRows& rows, const Device& device)
      : call_(call),
        rows_(rows),
        routines_(routines_for<FewQueryRoutines>(device.instructions)),
        plan_(call, call.team.threads()),
        depth_(call.outputs[0].shape[3]),
        queries_(plan_.queries.in<const float*>(call.scratch)),
        sights_(plan_.sights.in<KeyRange>(call.scratch)),
        group_sights_(sights_ + plan_.groups * plan_.group_rows) {
    std::fill_n(group_sights_, plan_.groups, KeyRange{});
    for (int64_t row = 0; row < plan_.groups * plan_.group_rows; ++row) {
      const QueryPlace place = place_of(row);
      queries_[row] = row_of(call.inputs[0], place.batch, place.head, place.query);
      sights_[row] = rows.sight(call, place);
      group_sights_[row / plan_.group_rows].include(sights_[row]);
    }
  }

  void run(int64_t min_split_elements) const {
    Team& team = call_.team;
    const Sizes& keys = call_.inputs[1].shape;
    const int64_t elements = keys[2] * (keys[3] + depth_);
    const bool even =
        plan_.groups % team.threads() == 0 || plan_.groups >= kTasksPerMember * team.threads();
    if (even || elements < min_split_elements) {
      for_ranges(team, plan_.groups, elements, [&](int64_t begin, int64_t end, int member) {
        for (int64_t group = begin; group < end; ++group) attend_group(group, member);
      });
      return;
    }
    // Whole groups would leave threads idle, so they take blocks of keys.
    const int64_t blocks = plan_.blocks;
    const int64_t rows = plan_.groups * plan_.group_rows;
    team.for_each(plan_.groups * blocks, [&](int64_t i, int) { score(i / blocks, i % blocks); });
    team.for_each(rows, [&](int64_t row, int member) { weigh(row, member); });
    team.for_each(plan_.groups * blocks, [&](int64_t i, int) { mix(i / blocks, i % blocks); });
    for_ranges(team, rows, depth_, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) add_up(row);
    });
  }

 private:
  QueryPlace place_of(int64_t row) const {
    const Sizes& shape = call_.outputs[0].shape;
    return {row / shape[2] / shape[1], row / shape[2] % shape[1], row % shape[2]};
  }

  float* scores_of(int64_t row) const {
    return plan_.scores.in<float>(call_.scratch) + row * plan_.score_stride;
  }

  float* sums_of(int64_t group, int64_t block) const {
    return plan_.sums.in<float>(call_.scratch) +
           (group * plan_.blocks + block) * plan_.group_rows * depth_;
  }

  // Those of a block that the group sees; perhaps none.
  HeadRows in_sight(const View& view, int64_t group, int64_t block) const {
    const KeyRange& sight = group_sights_[group];
    const int64_t first = block * kKeyBlock;
    const int64_t count = first < sight.begin ? 0 : std::min(kKeyBlock, sight.end - first);
    return {row_of(view, group / view.shape[1], group % view.shape[1], first),
            view.strides[2],
            count,
            view.shape[3],
            sight.end - first - count,
            first > sight.begin};
  }

  void score(int64_t group, int64_t block) const {
    const int64_t row = group * plan_.group_rows;
    routines_.score({queries_ + row, queries_ + row + plan_.group_rows},
                    in_sight(call_.inputs[1], group, block), scores_of(row) + block * kKeyBlock,
                    plan_.score_stride);
  }

  void weigh(int64_t row, int member) const {
    plan_.divisors.in<float>(call_.scratch)[row] =
        rows_.weigh(call_, place_of(row), sights_[row], group_sights_[row / plan_.group_rows].end,
                    scores_of(row), plan_.spare.in(call_.scratch, member));
  }

  void mix(int64_t group, int64_t block) const {
    routines_.mix(scores_of(group * plan_.group_rows) + block * kKeyBlock, plan_.score_stride,
                  plan_.group_rows, in_sight(call_.inputs[2], group, block), sums_of(group, block),
                  depth_);
  }

  void add_up(int64_t row) const {
    const QueryPlace place = place_of(row);
    float* out = row_of(call_.outputs[0], place.batch, place.head, place.query);
    const float* sum = sums_of(row / plan_.group_rows, 0) + row % plan_.group_rows * depth_;
    std::copy_n(sum, depth_, out);
    for (int64_t block = 1; block < plan_.blocks; ++block) {
      sum += plan_.group_rows * depth_;
      std::transform(out, out + depth_, sum, out, std::plus());
    }
    rows_.divide(out, plan_.divisors.in<float>(call_.scratch)[row], depth_);
  }

  void attend_group(int64_t group, int member) const {
    const int64_t first = group * plan_.group_rows;
    for (int64_t block = 0; block < plan_.blocks; ++block) score(group, block);
    for (int64_t row = first; row < first + plan_.group_rows; ++row) weigh(row, member);
    for (int64_t block = 0; block < plan_.blocks; ++block) mix(group, block);
    for (int64_t row = first; row < first + plan_.group_rows; ++row) add_up(row);
  }

  const Call& call_;
  const AttentionRows& rows_;
  const FewQueryRoutines& routines_;
  FewQueryScratch plan_;
  int64_t depth_;  // Of the values.
  const float** queries_;
  KeyRange* sights_;
  KeyRange* group_sights_;
};

}  // namespace

bool has_few_queries(const Operands& operands, const Device& device) {
  const Tuning::FewQueries& route = device.tuning->few_queries;
  const View& keys = operands.inputs[1];
  return route.on && operands.inputs[0].shape[2] <= route.max_queries && keys.shape[2] > 0 &&
         keys.shape[3] % FewQueryRoutines::kDepthMultiple == 0 && keys.strides[3] == 1 &&
         operands.inputs[2].strides[3] == 1;
}

size_t few_query_scratch_bytes(const Operands& operands, int threads) {
  return FewQueryScratch(operands, threads).bytes();
}

void attend_few_queries(const Call& call, const AttentionRows& rows, const Device& device) {
  FewQueries(call, rows, device).run(device.tuning->few_queries.min_split_elements);
}

}  // namespace ridgeline::cpu
