#include "providers/cpu/attention_rows.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "providers/cpu/reduction_order.h"
#include "providers/cpu/routines.h"

namespace ridgeline::cpu {
namespace {

float real_or_zero(const Attributes& attributes, std::string_view name) {
  return attributes.has(name) ? static_cast<float>(attributes.real(name)) : 0;
}

bool hides_eight(const uint8_t* flags) {
  uint64_t word = 0;
  std::memcpy(&word, flags, sizeof(word));
  return word == 0;
}

// The query's row of a mask, contiguous.
template <class T>
const T* mask_row(const View& mask, const QueryPlace& place, int64_t length, std::byte* spare) {
  const T* row = row_of<T>(mask, place.batch, place.head, place.query);
  const int64_t step = mask.shape[3] == 1 ? 0 : mask.strides[3];
  if (step == 1) return row;
  copy_elements(row, step, spare, 1, length, sizeof(T));
  return reinterpret_cast<const T*>(spare);
}

}  // namespace

void KeyRange::include(const KeyRange& other) {
  if (other.end == 0) return;
  begin = end == 0 ? other.begin : std::min(begin, other.begin);
  end = std::max(end, other.end);
}

int64_t score_stride_for(int64_t keys) {
  return (ceil_div(keys, kReductionLanes) | 1) * kReductionLanes;
}

AttentionRows::AttentionRows(const Attributes& attributes, const Device& device)
    : softmax_(routines_for<SoftmaxRoutines>(device.instructions)),
      scale_(static_cast<float>(attributes.real("scale"))),
      hidden_(real_or_zero(attributes, "hidden")),
      softcap_(real_or_zero(attributes, "softcap")),
      causal_(attributes.integer("causal") != 0),
      nan_to_zero_(attributes.integer("nan_to_zero") != 0) {}

KeyRange AttentionRows::sight(const Call& call, const QueryPlace& place) const {
  const int64_t keys = call.inputs[1].shape[2];
  const int64_t later = causal_ ? call.inputs[0].shape[2] - 1 - place.query : 0;
  int64_t end = std::max<int64_t>(keys - later, 0);

  // A last mask that selects has the last word, which spares the work on padding and on what has
  // left a window.
  const View& mask = call.inputs.back();
  if (mask.dtype != DType::kBool || hidden_ != -std::numeric_limits<float>::infinity() ||
      mask.shape[3] == 1 || mask.strides[3] != 1) {
    return {0, end};
  }
  const auto* shown = row_of<uint8_t>(mask, place.batch, place.head, place.query);
  while (end >= 8 && hides_eight(shown + end - 8)) end -= 8;
  while (end > 0 && shown[end - 1] == 0) --end;
  int64_t begin = 0;
  while (begin + 8 <= end && hides_eight(shown + begin)) begin += 8;
  return {begin / kKeyBlock * kKeyBlock, end};
}

float AttentionRows::exponentiate(const Call& call, const QueryPlace& place, float* scores,
                                  int64_t length, std::byte* spare) const {
  float scale = scale_;
  if (softcap_ != 0) {
    softmax_.squash(scores, scale_ / softcap_, length);
    scale = softcap_;
  }
  for (const View& mask : call.inputs.subspan(3)) {
    if (mask.dtype == DType::kBool) {
      softmax_.select(scores, mask_row<uint8_t>(mask, place, length, spare), scale, hidden_,
                      length);
    } else {
      const auto* row = mask_row<float>(mask, place, length, spare);
      if (&mask == &call.inputs.back()) return softmax_.exponentiate(scores, row, scale, length);
      softmax_.add_mask(scores, row, scale, length);
    }
    scale = 1;
  }
  return softmax_.exponentiate(scores, nullptr, scale, length);
}

float AttentionRows::weigh(const Call& call, const QueryPlace& place, const KeyRange& own,
                           int64_t end, float* scores, std::byte* spare) const {
  const float sum = exponentiate(call, place, scores, own.end, spare);
  const bool blind = call.inputs[1].shape[2] == 0 || (nan_to_zero_ && !(sum > 0));
  std::fill(scores + (blind ? 0 : own.end), scores + end, 0.0F);
  return blind ? 1 : sum;
}

}  // namespace ridgeline::cpu
