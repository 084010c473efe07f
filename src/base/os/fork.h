// What makes fork() safe while other threads work. The child has only the thread that forked, so a
// lock that another held would stay locked in it for ever. A fork therefore waits until no thread
// is inside a ForkGuard, and every lock that a session takes is a Lock, which holds one.
#pragma once

#include <cstdint>
#include <mutex>

namespace ridgeline::os {

// Guards nest. Code inside one must not call back into the host program, which may be waiting to
// fork with a lock of its own, such as Python's.
class ForkGuard {
 public:
  // With `shared`, it is part of a guard that another thread holds until this one ends.
  explicit ForkGuard(bool shared = false);
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;

  // Whether this thread is inside one.
  static bool held();

 private:
  bool counted_;
};

class Lock {
 public:
  explicit Lock(std::mutex& mutex) : lock_(mutex) {}

 private:
  ForkGuard guard_;
  std::scoped_lock<std::mutex> lock_;
};

// How many forks lie between the first process and this one. What a thread of an earlier
// generation had begun will never end here.
uint64_t fork_generation();

}  // namespace ridgeline::os
