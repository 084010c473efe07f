#include "base/os/threads.h"

#include <pthread.h>
#include <sched.h>

#include <array>
#include <csignal>
#include <system_error>
#include <thread>

#include "base/fail.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ridgeline::os {

std::vector<int> allowed_processors() {
  std::array<cpu_set_t, 8> mask{};  // Room for 8192 processors, the kernel's own limit.
  sched_getaffinity(0, sizeof(mask), mask.data());
  std::vector<int> processors;
  for (size_t i = 0; i < sizeof(mask) * 8; ++i) {
    if (CPU_ISSET_S(i, sizeof(mask), mask.data())) processors.push_back(static_cast<int>(i));
  }
  return processors;
}

void start_background_thread(std::function<void()> body) {
  try {
    std::thread([body = std::move(body)] {
      sigset_t all;
      sigfillset(&all);
      // A fault whose signal is blocked kills the process, whatever handler it has.
      for (const int fault : {SIGBUS, SIGSEGV, SIGFPE, SIGILL}) sigdelset(&all, fault);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      pthread_setname_np(pthread_self(), "ridgeline");
      body();
    }).detach();
  } catch (const std::system_error& error) {
    fail<ResourceError>("cannot start a thread ({}); ask for fewer threads", error.what());
  }
}

#if defined(__x86_64__)

void relax() { _mm_pause(); }

FloatMode standard_float_mode(bool flush_subnormals) {
  constexpr FloatMode kDenormalsAreZero = 0x40;
  return _MM_MASK_MASK | (flush_subnormals ? _MM_FLUSH_ZERO_ON | kDenormalsAreZero : 0);
}
FloatMode float_mode() { return _mm_getcsr(); }
void set_float_mode(FloatMode mode) { _mm_setcsr(static_cast<unsigned>(mode)); }

#elif defined(__aarch64__)

void relax() { asm volatile("yield"); }

FloatMode standard_float_mode(bool flush_subnormals) { return flush_subnormals ? 1U << 24 : 0; }
FloatMode float_mode() {
  FloatMode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#endif

}  // namespace ridgeline::os
