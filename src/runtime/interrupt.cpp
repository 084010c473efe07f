#include "runtime/interrupt.h"

#include <cmath>

#include "base/fail.h"
#include "base/os/fork.h"

namespace ridgeline {
namespace {

// Soon enough for a person at a keyboard, and seldom enough to cost nothing.
constexpr std::chrono::milliseconds kPollPeriod{50};

}  // namespace

Interrupt::Interrupt(const RunOptions& options)
    : options_(options),
      watching_(options.timeout || options.cancel || options.poll ? this : nullptr) {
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
  if (poll_failed_.load(std::memory_order_acquire)) std::rethrow_exception(polls_error_);
  check_token();
  if (options_.timeout &&
      std::chrono::duration<double>(Clock::now() - start_).count() > *options_.timeout) {
    fail<Cancelled>("the run was stopped at its timeout of {} s", *options_.timeout);
  }
  if (options_.poll && std::this_thread::get_id() == caller_) poll();
}

void Interrupt::poll() {
  const Clock::time_point now = Clock::now();
  if (!polled_) polled_ = now;
  if (now - *polled_ < kPollPeriod || os::ForkGuard::held()) return;
  const os::ScopedFloatMode mode(callers_mode_);
  const ScopedWatch none(nullptr);
  try {
    options_.poll();
  } catch (...) {
    polls_error_ = std::current_exception();
    poll_failed_.store(true, std::memory_order_release);
    throw;
  }
  polled_ = Clock::now();
}

}  // namespace ridgeline
