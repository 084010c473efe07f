// Vector loops for the elementwise operators, on floats and on the bools that compare and select.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ridgeline::cpu {

// Rows of contiguous elements, or of one element that repeats.
struct LoopOperand {
  std::byte* data = nullptr;
  int64_t row_bytes = 0;
  bool repeats = false;
};

// `out` may be one of the inputs.
using VectorLoop = void (*)(const LoopOperand* inputs, const LoopOperand& out, int64_t rows,
                            int64_t columns);

struct LoopRoutines {
  // The loop for the named operator on float data; null if there is none.
  VectorLoop (*find)(std::string_view op);

  // Copies past the caches, which spares reading the lines that it fills. Other threads are sure to
  // see the bytes only after `end_streaming`.
  void (*stream)(const std::byte* from, std::byte* to, int64_t bytes);
  void (*end_streaming)();

  static const LoopRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
