#include "runtime/interrupt.h"

#include <cmath>

#include "base/fail.h"

namespace ridgeline {
namespace {

// Soon enough for a person at a keyboard, and seldom enough to cost nothing.
constexpr std::chrono::milliseconds kPollPeriod{50};

}  // namespace

Interrupt::Interrupt(const RunOptions& options) : options_(options) {
  if (const std::optional<double> timeout = options.timeout) {
    if (std::isnan(*timeout) || *timeout <= 0) {
      fail<InputError>("the timeout must be a positive number of seconds, not {}", *timeout);
    }
    start_ = Clock::now();
  }
  check_token();
}

void Interrupt::check_token() const {
  if (options_.cancel && options_.cancel->cancelled()) fail<Cancelled>("the run was cancelled");
}

void Interrupt::check() {
  check_token();
  if (!options_.timeout && !options_.poll) return;
  const Clock::time_point now = Clock::now();
  if (options_.timeout && std::chrono::duration<double>(now - start_).count() > *options_.timeout) {
    fail<Cancelled>("the run was stopped at its timeout of {} s", *options_.timeout);
  }
  if (!polled_) polled_ = now;
  if (options_.poll && now - *polled_ >= kPollPeriod) {
    const os::ScopedFloatMode mode(callers_mode_);
    options_.poll();
    polled_ = Clock::now();
  }
}

}  // namespace ridgeline
