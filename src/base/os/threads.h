// Threads, the cores that they may run on, and their floating-point mode.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace ridgeline::os {

// The logical processors in this process's affinity mask.
std::vector<int> allowed_processors();

// Starts a thread that is never joined and takes no signals but its own faults. Throws
// ResourceError.
void start_background_thread(std::function<void()> body);

// One turn of a busy wait.
void relax();

using FloatMode = uint64_t;

// Round to nearest with no traps. Flushing subnormals to zero spares some processors a hundredfold
// slow-down.
FloatMode standard_float_mode(bool flush_subnormals);
FloatMode float_mode();
void set_float_mode(FloatMode mode);

class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(FloatMode mode) : before_(float_mode()) { set_float_mode(mode); }
  ~ScopedFloatMode() { set_float_mode(before_); }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

 private:
  FloatMode before_;
};

}  // namespace ridgeline::os
