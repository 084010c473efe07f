// A convolution's input as the left operand of a product. A row is an output pixel's window, which
// in a channels-last image is a few contiguous segments. Only an input that needs padding or
// rounding is copied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/window.h"
#include "plan/kernel.h"
#include "providers/cpu/simd/gemm.h"

namespace ridgeline::cpu {

class Arithmetic;

class ConvWindows {
 public:
  // Of the convolution `conv`, whose input is the operands' first.
  ConvWindows(const Node& conv, const Operands& operands);

  // The same over the copy that round_into() makes, where a group's channels take `words` floats.
  ConvWindows(const Node& conv, const Operands& operands, int64_t words);

  // Lays the windows over the input itself. Those that reach its padding are then the caller's.
  void ignore_padding(const Operands& operands);

  // Of the padded copy; 0 if the input is read where it lies.
  int64_t padded_bytes() const;

  // The image: the call's input, or a copy at `room` with the element at `padding` around it.
  const void* image(const Call& call, std::byte* room, const void* padding,
                    const Device& device) const;

  // Pads and rounds the call's input in one pass.
  void round_into(const Call& call, const Arithmetic& arithmetic, float* room) const;

  // Where in the image each row starts. The rows' axes are the groups, the batch and the spatial
  // ones of `out`.
  LoopNest origins(const View& out) const;

  // The depth runs over the taps, and within each over the group's channels.
  std::vector<Segment> segments() const;

 private:
  void lay_out(const Operands& operands, int64_t pixel);

  ops::Window window_;
  int64_t groups_;
  View image_;
  bool is_padded_ = true;
};

}  // namespace ridgeline::cpu
