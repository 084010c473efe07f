// Spares a convolution the padded copy of a large signal or image. Windows inside it are read where
// they lie, and only the strips along its borders are copied with their padding. A strip's lines
// are as far apart as the image's, so one list of segments describes every window.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "plan/kernel.h"

namespace ridgeline::cpu {

class ConvBorders {
 public:
  // Of the convolution `conv`, whose input is the operands' first and holds floats. Nothing if it
  // has no padding or more than two spatial axes, or if copying all of it costs as little.
  static std::optional<ConvBorders> of(const Node& conv, const Operands& operands);

  int64_t room_floats() const { return image_.shape[0] * room_stride_; }

  // Copies the strips of the call's input to `room`.
  void fill(const Call& call, float* room, const Device& device);

  // Then gives the start of each window from row `first` on, in the order of ConvWindows.
  void find_windows(int64_t first, std::span<const float*> windows) const;

 private:
  // Outputs [begin, end) along one axis.
  struct Span {
    int64_t begin = 0;
    int64_t end = 0;
  };

  // A signal is an image of one line.
  struct Axis {
    int64_t first_input(Span span) const { return span.begin * stride - before; }
    int64_t input_count(Span span) const {
      return span.end > span.begin ? (span.end - span.begin - 1) * stride + extent : 0;
    }
    Span low() const { return {0, inside.begin}; }
    Span high() const { return {inside.end, outputs}; }
    int64_t border_inputs() const { return input_count(low()) + input_count(high()); }

    int64_t outputs = 1;
    int64_t stride = 1;
    int64_t extent = 1;
    int64_t before = 0;
    Span inside{0, 1};  // Whose windows touch no padding.
  };

  // The windows of a rectangle of outputs.
  struct Zone {
    std::array<Span, 2> spans;
    float* first = nullptr;  // In the first image.
    int64_t image_stride = 0;
  };

  enum Place : uint8_t { kLeft, kRight, kTop, kBottom, kInside };

  void copy_strip(const Zone& zone, const Device& device, Team& team) const;

  View image_;  // Of rank 4.
  int64_t groups_ = 1;
  std::array<Axis, 2> axes_;
  int64_t line_stride_ = 0;
  int64_t room_stride_ = 0;
  std::array<Zone, kInside + 1> zones_;
};

}  // namespace ridgeline::cpu
