#include "base/os/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>
#include <thread>

#include "base/fail.h"
#include "base/sizes.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ridgeline::os {
namespace {

// Version 2 keeps quota and period in one file. "max" and -1 both mean no quota.
std::optional<int> quota_in(const std::filesystem::path& group, bool version_2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(ceil_div(quota, period));
}

}  // namespace

std::vector<int> allowed_processors() {
  std::array<cpu_set_t, 8> mask{};  // Room for 8192 processors, the kernel's own limit.
  sched_getaffinity(0, sizeof(mask), mask.data());
  std::vector<int> processors;
  for (size_t i = 0; i < sizeof(mask) * 8; ++i) {
    if (CPU_ISSET_S(i, sizeof(mask), mask.data())) processors.push_back(static_cast<int>(i));
  }
  return processors;
}

std::optional<int> cpu_quota() {
  std::optional<int> tightest;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::filesystem::path root = version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const std::optional<int> quota = quota_in(root / group, version_2)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (group.empty()) break;
    }
  }
  return tightest;
}

void start_background_thread(std::function<void()> body) {
  try {
    std::thread([body = std::move(body)] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      pthread_setname_np(pthread_self(), "ridgeline");
      body();
    }).detach();
  } catch (const std::system_error& error) {
    fail<ResourceError>("cannot start a thread ({}); ask for fewer threads", error.what());
  }
}

void after_fork_in_child(void (*reset)()) { pthread_atfork(nullptr, nullptr, reset); }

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
