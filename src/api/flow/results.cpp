#include "api/flow/results.h"

#include "formats/onnx/wrapped.h"

namespace ridgeline::flow {

std::vector<Tensor> SegmentResults::inputs(const onnx::Segment& segment) {
  std::vector<Tensor> tensors;
  tensors.reserve(segment.inputs.size());
  for (const int id : segment.inputs) {
    const Held& value = values_[id];
    tensors.push_back(value.type().dtype == DType::kString
                          ? codes_.encode(walk_.symbols().tensor_of(value))
                          : value.tensor);
  }
  return tensors;
}

Held SegmentResults::value_of(const onnx::Segment::Result& result) const {
  if (result.same_as != onnx::kAbsent) return values_[result.same_as];
  Held value{result.fact};
  if (!walk_.computes()) return value;
  if (result.output != onnx::kAbsent) value.tensor = outputs_[result.output];
  std::vector<Tensor> parts;
  parts.reserve(result.parts.size());
  for (const onnx::Segment::Result& part : result.parts) {
    parts.push_back(walk_.symbols().tensor_of(value_of(part)));
  }
  if (result.wrapper == &onnx::kCodedStrings) {
    value.tensor = codes_.decode(parts[0]);
  } else if (result.wrapper == &onnx::kItems) {
    value.sequence = Sequence(std::move(parts));
  } else if (result.wrapper == &onnx::kPieces) {
    value.sequence =
        split_every(parts[0], static_cast<int>(result.attributes.integer("axis")),
                    parts[1].values<int64_t>()[0], result.attributes.integer("keeps_axis") != 0);
  }
  return value;
}

}  // namespace ridgeline::flow
