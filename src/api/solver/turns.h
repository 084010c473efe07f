// How a public call enters a solver or an accumulator.
#pragma once

#include <mutex>

#include "api/guard.h"
#include "base/os/threads.h"

namespace ridgeline::solver {

// The caller's rounding mode must not change the bits.
template <class Work>
auto in_standard_mode(const Work& work) {
  const os::ScopedFloatMode mode(os::standard_float_mode(false));
  return guarded(work);
}

template <class Work>
auto in_turn(std::mutex& mutex, const Work& work) {
  const std::scoped_lock lock(mutex);
  return in_standard_mode(work);
}

}  // namespace ridgeline::solver
