// Decides whether one run may go on. It is the watch of the thread that made it for as long as it
// lives, so every checkpoint of the run asks it.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <optional>
#include <thread>

#include "base/checkpoint.h"
#include "base/os/threads.h"
#include "ridgeline/run_options.h"

namespace ridgeline {

class Interrupt final : public Watch {
 public:
  // Keeps the reference. Throws InputError for a bad timeout, and Cancelled for a spent token.
  explicit Interrupt(const RunOptions& options);

  // Throws Cancelled, or whatever the options' poll does, and then does so in every thread.
  void check() override;

 private:
  using Clock = std::chrono::steady_clock;

  void check_token() const;
  void poll();

  const RunOptions& options_;
  os::FloatMode callers_mode_ = os::float_mode();
  std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point start_;
  std::optional<Clock::time_point> polled_;  // Unset at first: a short run reads no clock.
  std::exception_ptr polls_error_;
  std::atomic<bool> poll_failed_ = false;
  ScopedWatch watching_;
};

}  // namespace ridgeline
