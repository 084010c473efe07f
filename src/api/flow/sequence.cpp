#include "api/flow/sequence.h"

#include <algorithm>
#include <utility>

#include "base/checkpoint.h"
#include "base/fail.h"
#include "base/os/memory.h"
#include "ops/pieces.h"

namespace ridgeline::flow {

Sequence::Sequence(std::vector<Tensor> items)
    : list_(std::make_shared<std::vector<Tensor>>(std::move(items))), length_(list_->size()) {
  for (const Tensor& item : *list_) bytes_ += ops::footprint_of(item);
}

std::span<const Tensor> Sequence::items() const {
  return list_ ? std::span<const Tensor>(*list_).first(length_) : std::span<const Tensor>();
}

Sequence Sequence::inserted(size_t index, Tensor item) const {
  Sequence longer = *this;
  if (!list_ || index != length_ || length_ != list_->size()) {
    longer.list_ = std::make_shared<std::vector<Tensor>>(items().begin(), items().end());
  }
  longer.bytes_ += ops::footprint_of(item);
  ++longer.length_;
  longer.list_->insert(longer.list_->begin() + static_cast<ptrdiff_t>(index), std::move(item));
  return longer;
}

Sequence Sequence::erased(size_t index) const {
  std::vector<Tensor> rest(items().begin(), items().end());
  rest.erase(rest.begin() + static_cast<ptrdiff_t>(index));
  return Sequence(std::move(rest));
}

Sequence split_by(const Tensor& x, int axis, std::span<const int64_t> lengths) {
  const int64_t whole = x.shape()[axis];
  std::vector<Tensor> pieces;
  int64_t start = 0;
  for (const int64_t length : lengths) {
    if (length < 0 || length > whole - start) break;
    pieces.push_back(ops::piece_of(x, axis, std::exchange(start, start + length), length));
  }
  if (pieces.size() != lengths.size() || start != whole) {
    fail<InputError>("the lengths {} do not split an axis of {}", format_sizes(lengths), whole);
  }
  return Sequence(std::move(pieces));
}

Sequence split_every(const Tensor& x, int axis, int64_t length, bool keeps_axis) {
  if (length < 1) fail<InputError>("it cannot split into pieces of length {}", length);
  const int64_t whole = x.shape()[axis];
  // The axis of an empty tensor can be of any length.
  os::expect_room(whole / length * ops::footprint_of(Tensor()));
  std::vector<Tensor> pieces;
  Pace pace;
  for (int64_t start = 0; start < whole; start += std::min(length, whole)) {
    pieces.push_back(keeps_axis ? ops::piece_of(x, axis, start, std::min(length, whole - start))
                                : ops::layer_of(x, axis, start));
    pace.add(static_cast<int64_t>(ops::footprint_of(pieces.back())));
  }
  return Sequence(std::move(pieces));
}

}  // namespace ridgeline::flow
