// What the routes of attention share, so that they give the same bits: which keys a query sees, and
// how its row of scores becomes weights.
#pragma once

#include <cstddef>
#include <cstdint>

#include "plan/kernel.h"
#include "providers/cpu/simd/softmax.h"

namespace ridgeline::cpu {

// Values are weighted in blocks of this many keys, from key 0. A block is one chain of FMAs, and
// the blocks' sums are added in order, so that threads can share one head.
inline constexpr int64_t kKeyBlock = 256;

struct QueryPlace {
  int64_t batch;
  int64_t head;
  int64_t query;
};

// Of a view of rank 4 that may broadcast.
template <class T = float>
T* row_of(const View& view, int64_t batch, int64_t head, int64_t row) {
  const auto along = [&](int axis, int64_t index) {
    return view.shape[axis] == 1 ? 0 : index * view.strides[axis];
  };
  return view.as<T>() + along(0, batch) + along(1, head) + along(2, row);
}

// Keys outside it have no weight. It begins at a block.
struct KeyRange {
  int64_t begin = 0;
  int64_t end = 0;

  // Widens it to hold `other` too.
  void include(const KeyRange& other);
};

// Of rows of scores: an odd number of lines, so that they fall into different cache sets.
int64_t score_stride_for(int64_t keys);

class AttentionRows {
 public:
  AttentionRows(const Attributes& attributes, const Device& device);

  KeyRange sight(const Call& call, const QueryPlace& place) const;

  // Turns the scores of the keys in `own` sight into weights, and gives none to the others before
  // `end`. Returns what the weighted values must be divided by. `spare` has a float for each key.
  float weigh(const Call& call, const QueryPlace& place, const KeyRange& own, int64_t end,
              float* scores, std::byte* spare) const;

  void divide(float* row, float divisor, int64_t length) const {
    softmax_.divide(row, divisor, length);
  }

 private:
  float exponentiate(const Call& call, const QueryPlace& place, float* scores, int64_t length,
                     std::byte* spare) const;

  const SoftmaxRoutines& softmax_;
  float scale_;
  float hidden_;
  float softcap_;
  bool causal_;
  bool nan_to_zero_;
};

}  // namespace ridgeline::cpu
