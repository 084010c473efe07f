#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/cores.h"
#include "base/os/fork.h"
#include "base/os/memory.h"
#include "base/os/threads.h"
#include "base/sizes.h"

namespace ridgeline {

// A member's remaining tasks. It takes from the front and helpers take from the back, so that it
// keeps walking memory in order.
struct alignas(os::kCacheLine) Share {
  std::atomic<uint64_t> range;  // The end in the high half, the next task in the low.

  std::optional<int64_t> take(bool from_front) {
    uint64_t seen = range.load(std::memory_order_relaxed);
    for (;;) {
      const uint64_t next = seen & 0xffffffff;
      const uint64_t end = seen >> 32;
      if (next == end) return std::nullopt;
      const uint64_t rest = from_front ? seen + 1 : seen - (uint64_t{1} << 32);
      if (range.compare_exchange_weak(seen, rest, std::memory_order_relaxed)) {
        return from_front ? next : end - 1;
      }
    }
  }
};

// Long enough to bridge the gap between steps and between back-to-back runs.
constexpr auto kSpinTime = std::chrono::milliseconds(1);

constexpr int64_t kMostTasks = int64_t{1} << 31;

struct Job {
  Team::Function function;
  const void* context;
  Share* shares;
  int members;
  os::FloatMode float_mode = os::float_mode();
  Watch* watch = current_watch();
  bool guarded = os::ForkGuard::held();
  std::atomic<bool> stopped = false;
  std::mutex error_mutex;
  std::exception_ptr error;
  int64_t error_task = 0;

  void work(int member) {
    bool first = true;
    for (int i = 0; i < members; ++i) {
      while (const auto task = shares[(member + i) % members].take(i == 0)) {
        if (!std::exchange(first, false) && !may_go_on()) return;
        attempt(*task, member);
      }
    }
  }

  // On a worker, which is under the same watch and fork guard as the caller.
  void help(int member) {
    os::set_float_mode(float_mode);
    const ScopedWatch same_watch(watch);
    std::optional<os::ForkGuard> same_guard;
    if (guarded) same_guard.emplace(true);
    work(member);
  }

  bool may_go_on() {
    if (watch == nullptr) return true;
    if (stopped.load(std::memory_order_relaxed)) return false;
    try {
      watch->check();
      return true;
    } catch (...) {
      stopped = true;
      note_error(-1);
      return false;
    }
  }

  void attempt(int64_t task, int member) {
    try {
      function(context, task, member);
    } catch (...) {
      note_error(task);
    }
  }

  void note_error(int64_t task) {
    const std::scoped_lock lock(error_mutex);
    if (!error || task < error_task) {
      error = std::current_exception();
      error_task = task;
    }
  }
};

// Spins until `ready()` or `give_up()`, yielding now and then in case the awaited thread has no
// core.
template <class Ready, class GiveUp>
bool spin_until(Ready ready, GiveUp give_up) {
  for (unsigned turn = 1; !ready(); ++turn) {
    os::relax();
    if (turn % 1024 != 0) continue;
    if (give_up()) return false;
    std::this_thread::yield();
  }
  return true;
}

class alignas(os::kCacheLine) Worker {
 public:
  void offer(Job& job, int member) {
    job_ = &job;
    member_ = member;
    if (state_.exchange(kOffered) == kAsleep) state_.notify_one();
  }

  // A worker that never got to the job is not waited for.
  void withdraw() {
    int offered = kOffered;
    if (state_.compare_exchange_strong(offered, kIdle)) return;
    // Only the caller can hear of an interrupt from the host, so it listens while it waits.
    const auto listen = [&] {
      job_->may_go_on();
      return false;
    };
    spin_until([&] { return state_.load() != kBusy; }, listen);
  }

  [[noreturn]] void serve() {
    for (;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
      if (!spin_until([&] { return state_.load() == kOffered; },
                      [&] { return std::chrono::steady_clock::now() > deadline; })) {
        int idle = kIdle;
        if (state_.compare_exchange_strong(idle, kAsleep)) state_.wait(kAsleep);
      }
      int offered = kOffered;
      if (!state_.compare_exchange_strong(offered, kBusy)) continue;
      job_->help(member_);
      state_.store(kIdle);
    }
  }

 private:
  enum State : uint8_t { kIdle, kAsleep, kOffered, kBusy };

  std::atomic<int> state_ = kIdle;
  Job* job_ = nullptr;
  int member_ = 0;
};

// Never destroyed, as its threads never end. The child of a fork has none of them, and starts anew.
class Pool {
 public:
  static Pool& instance() {
    static constinit std::atomic<Pool*> current = nullptr;
    Pool* pool = current;
    if (pool != nullptr && pool->generation_ == os::fork_generation()) return *pool;
    std::unique_ptr<Pool> fresh(new Pool(pool));
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  std::atomic<int> load = 0;  // Callers inside a team, and the workers that they hold.

  Worker* borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) {
      Worker* worker = all_.emplace_back(std::make_unique<Worker>()).get();
      os::start_background_thread([worker] { worker->serve(); });
      idle_.push_back(worker);
    }
    Worker* worker = idle_.back();  // The last one back is the likeliest to be awake.
    idle_.pop_back();
    ++load;
    return worker;
  }

  void give_back(Worker* worker) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(worker);
    --load;
  }

 private:
  explicit Pool(Pool* parent) : parent_(parent) {}

  uint64_t generation_ = os::fork_generation();
  [[maybe_unused]] Pool* parent_;  // Stays reachable, for leak checkers.
  std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> all_;
  std::vector<Worker*> idle_;
};

Team::Team(int threads) : pool_(Pool::instance()), threads_(std::clamp(threads, 1, kMaxThreads)) {
  ++pool_.load;
}

Team::~Team() {
  while (!workers_.empty()) release_worker();
  --pool_.load;
}

void Team::release_worker() {
  pool_.give_back(workers_.back());
  workers_.pop_back();
}

void Team::run(int64_t count, const void* context, Function function) {
  if (count > kMostTasks) {  // A share could not hold their numbers, so each takes several.
    const int64_t each = ceil_div(count, kMostTasks);
    return for_each(ceil_div(count, each), [&](int64_t bundle, int member) {
      for (int64_t task = bundle * each; task < std::min(count, (bundle + 1) * each); ++task) {
        function(context, task, member);
      }
    });
  }
  // More busy threads than cores would only wait for one another, unless this run asked for them.
  const int limit = std::max(usable_cores(), threads_);
  while (!workers_.empty() && pool_.load > limit) release_worker();
  while (std::ssize(workers_) + 1 < threads_ && pool_.load < limit) {
    workers_.push_back(pool_.borrow());
  }
  if (shares_.empty()) shares_ = std::vector<Share>(threads_);

  const int members = static_cast<int>(std::min<int64_t>(std::ssize(workers_) + 1, count));
  for (int i = 0; i < members; ++i) {
    const auto bound = [&](int member) { return static_cast<uint64_t>(count * member / members); };
    shares_[i].range.store(bound(i + 1) << 32 | bound(i), std::memory_order_relaxed);
  }
  Job job{function, context, shares_.data(), members};
  for (int i = 1; i < members; ++i) workers_[i - 1]->offer(job, i);
  job.work(0);
  for (int i = 1; i < members; ++i) workers_[i - 1]->withdraw();
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace ridgeline
