// Decides, between the steps of one run, whether it may go on.
#pragma once

#include <chrono>
#include <optional>

#include "base/os/threads.h"
#include "ridgeline/run_options.h"

namespace ridgeline {

class Interrupt {
 public:
  // Keeps the reference. Throws InputError for a bad timeout, and Cancelled for a spent token.
  explicit Interrupt(const RunOptions& options);

  // Throws Cancelled, or whatever the options' poll does.
  void check();

 private:
  using Clock = std::chrono::steady_clock;

  void check_token() const;

  const RunOptions& options_;
  os::FloatMode callers_mode_ = os::float_mode();
  Clock::time_point start_;
  std::optional<Clock::time_point> polled_;  // Unset at first: a run of one step reads no clock.
};

}  // namespace ridgeline
