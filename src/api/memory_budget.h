// Holds a session to its memory limit: the weights, plus the arenas and outputs of the runs in
// progress.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <mutex>

#include "plan/plan.h"

namespace ridgeline {

// What one plan needs. The plan must outlive it.
class Footprint {
 public:
  // `resident` is the bytes of weights that the session holds whichever plan runs. Throws
  // ResourceError if the weights alone pass the limit.
  Footprint(const Plan& plan, int threads, uint64_t limit, uint64_t resident);

  // What is left of the limit after the weights.
  uint64_t room() const { return limit_ - weight_bytes_; }

  // Of one run. Throws ResourceError, naming the node at the peak, if that passes room().
  uint64_t run_bytes(const Bindings& bindings);

 private:
  const Plan& plan_;
  int threads_;
  uint64_t limit_;
  uint64_t weight_bytes_;
  std::mutex mutex_;
  std::map<Bindings, uint64_t> known_;
};

// Admits runs in the order they came, so that small ones cannot starve a large one.
class MemoryBudget {
 public:
  class Reservation {
   public:
    // Waits until `bytes` more, which must be at most `room`, keep the budget within `room`.
    // The thread's watch can end the wait.
    Reservation(MemoryBudget& budget, uint64_t bytes, uint64_t room);
    ~Reservation();
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;

   private:
    MemoryBudget& budget_;
    uint64_t bytes_;
    uint64_t generation_;
  };

 private:
  struct Waiter;

  // These need the lock.
  void forget_parents_runs();
  void admit();

  std::mutex mutex_;
  std::list<Waiter*> queue_;
  uint64_t reserved_ = 0;
  uint64_t generation_ = 0;  // Of the process that those two belong to.
};

}  // namespace ridgeline
