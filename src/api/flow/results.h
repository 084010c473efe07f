// The border between one run of a segment's plan, which knows only tensors of numbers, and the
// values around it. Strings cross it as codes, and a sequence as the tensors that it is made of.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "api/flow/walk.h"
#include "ops/text/string_codes.h"

namespace ridgeline::flow {

class SegmentResults {
 public:
  SegmentResults(Walk& walk, std::span<const Held> values) : walk_(walk), values_(values) {}

  // The plan's inputs, and then its outputs.
  std::vector<Tensor> inputs(const onnx::Segment& segment);
  void take(std::vector<Tensor> outputs) { outputs_ = std::move(outputs); }

  Held value_of(const onnx::Segment::Result& result) const;

 private:
  Walk& walk_;
  std::span<const Held> values_;
  ops::StringCodes codes_;
  std::vector<Tensor> outputs_;
};

}  // namespace ridgeline::flow
