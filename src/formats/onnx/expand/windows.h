// What the operators with a window share.
#pragma once

#include "formats/onnx/expansion.h"

namespace ridgeline::onnx {

// An attribute of `count` integers from `least` up, which is also their default.
Sizes read_list(Expansion& node, std::string_view name, size_t count, int64_t least);

// The spatial size of a convolution's filters, checked against x and "kernel_shape".
Sizes read_filter_size(Expansion& node, const Value* x, const Value* weights);

// The core operator's attributes for the node's, which are those of Conv.
Attributes read_convolution(Expansion& node, const Value* x, const Value* weights);

// A convolution by the node's attributes, which are those of Conv. `bias` may be null.
Value* convolve(Expansion& node, Value* x, Value* weights, Value* bias);

}  // namespace ridgeline::onnx
