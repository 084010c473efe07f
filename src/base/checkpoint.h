// Where long work can be stopped. A run sets a watch on its thread, the workers of its team take
// that over, and loops that may last pass a checkpoint now and then.
#pragma once

#include <cstdint>

namespace ridgeline {

class Watch {
 public:
  virtual ~Watch() = default;

  // Throws to stop the work. Any thread that does a part of it may call.
  virtual void check() = 0;
};

// This thread's watch, or null.
Watch* current_watch();

class ScopedWatch {
 public:
  explicit ScopedWatch(Watch* watch);
  ~ScopedWatch();
  ScopedWatch(const ScopedWatch&) = delete;
  ScopedWatch& operator=(const ScopedWatch&) = delete;

 private:
  Watch* before_;
};

// Asks this thread's watch, if it has one. That may read a clock.
void checkpoint();

// Checkpoints for a loop whose turns are too short to have one each.
class Pace {
 public:
  // `work` is about the number of instructions since the last call.
  void add(int64_t work) {
    left_ -= work;
    if (left_ > 0) return;
    left_ = kStride;
    checkpoint();
  }

 private:
  static constexpr int64_t kStride = int64_t{1} << 20;

  int64_t left_ = kStride;
};

}  // namespace ridgeline
