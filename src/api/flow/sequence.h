// The items of a sequence during one run. A sequence never changes, but one with an item appended
// shares the list of the one before it, so a loop that collects its results takes linear time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline::flow {

class Sequence {
 public:
  Sequence() = default;
  explicit Sequence(std::vector<Tensor> items);

  // Valid until the next insertion into any sequence.
  std::span<const Tensor> items() const;

  uint64_t bytes() const { return bytes_; }

  Sequence inserted(size_t index, Tensor item) const;
  Sequence erased(size_t index) const;

 private:
  std::shared_ptr<std::vector<Tensor>> list_;  // It may go on past this sequence's end.
  size_t length_ = 0;
  uint64_t bytes_ = 0;
};

// x in pieces of these lengths along the axis. Throws InputError unless they add up.
Sequence split_by(const Tensor& x, int axis, std::span<const int64_t> lengths);

// The same for one length, which the last piece may fall short of. Pieces that do not keep the axis
// have the length 1.
Sequence split_every(const Tensor& x, int axis, int64_t length, bool keeps_axis);

}  // namespace ridgeline::flow
