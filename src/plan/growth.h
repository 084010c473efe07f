// A plan with a cache meets a new shape with every token, as the past grows. Few of its tensors
// depend on the past, so a layout with some room around those follows it in a few microseconds.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "plan/memory_layout.h"

namespace ridgeline {

// The positions that a state holds, plus 1, as a symbol is never 0.
inline constexpr std::string_view kPastSymbol = "#past + 1";

class Growth {
 public:
  // The plan must outlive it.
  explicit Growth(const Plan& plan);

  // Like lay_out(), with room for what grows.
  MemoryLayout lay_out(const Bindings& bindings, int threads) const;

  // Whether the two differ in the past alone.
  static bool is_near(const Bindings& a, const Bindings& b);

  // Takes a layout of this class to bindings that are near its own. If that has outgrown its room,
  // it returns false and the layout is of no further use.
  bool follow(MemoryLayout& layout, const Bindings& bindings, int threads) const;

 private:
  const Plan& plan_;
  std::vector<int> buffers_;  // Those that depend on the past.
  std::vector<bool> slots_;   // Whether each does.
  std::vector<size_t> steps_;
};

}  // namespace ridgeline
