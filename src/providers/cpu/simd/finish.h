// The part of an epilogue that runs in registers.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

namespace ridgeline::cpu {

// What is done to a finished tile while it is still in registers, in this order.
struct Finish {
  struct Addend {
    const float* data = nullptr;  // Null for none.
    int64_t row_stride = 0;       // 0 for a bias.
  };

  std::array<Addend, 2> addends;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool clamps = false;
};

}  // namespace ridgeline::cpu
