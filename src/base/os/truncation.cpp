#include "base/os/truncation.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <list>
#include <memory>
#include <thread>
#include <utility>

#include "base/fail.h"
#include "base/os/fork.h"

namespace ridgeline::os {
namespace {

// The only kind that a signal handler can take. No thread reads a mapping while it holds it.
class SpinLock {
 public:
  SpinLock() {
    while (taken_.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  }
  ~SpinLock() { taken_.clear(std::memory_order_release); }
  SpinLock(const SpinLock&) = delete;
  SpinLock& operator=(const SpinLock&) = delete;

 private:
  static inline constinit std::atomic_flag taken_;
};

// The mappings of one call of surviving_truncation().
class Shelter {
 public:
  struct Mapping {
    std::string_view bytes;  // Empty once it is unmapped.
    std::filesystem::path path;
    bool is_cut = false;
  };

  Shelter() : outer_(std::exchange(threads_own, this)) {
    const ForkGuard guard;
    const SpinLock lock;
    next_ = std::exchange(first_, this);
    if (next_ != nullptr) return;
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &programs_action_);
  }

  ~Shelter() {
    threads_own = outer_;
    const ForkGuard guard;
    const SpinLock lock;
    Shelter** link = &first_;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
    if (first_ != nullptr) return;
    struct sigaction current{};
    sigaction(SIGBUS, nullptr, &current);
    if (current.sa_sigaction == on_bus_error) sigaction(SIGBUS, &programs_action_, nullptr);
  }

  Shelter(const Shelter&) = delete;
  Shelter& operator=(const Shelter&) = delete;

  void expect_whole() const {
    const ForkGuard guard;
    const SpinLock lock;
    for (const Mapping& mapping : mappings) {
      if (!mapping.is_cut) continue;
      fail<ModelError>("'{}' was truncated while it was being read; open the model again",
                       mapping.path.string());
    }
  }

  // Needs the lock.
  static Mapping* find(const char* address) {
    for (Shelter* shelter = first_; shelter != nullptr; shelter = shelter->next_) {
      for (Mapping& mapping : shelter->mappings) {
        const std::string_view bytes = mapping.bytes;
        if (address >= bytes.data() && address < bytes.data() + bytes.size()) return &mapping;
      }
    }
    return nullptr;
  }

  static inline thread_local Shelter* threads_own = nullptr;
  std::list<Mapping> mappings;

 private:
  static bool fill_with_zeros(const char* address) {
    const SpinLock lock;
    Mapping* mapping = find(address);
    if (mapping == nullptr) return false;
    mapping->is_cut = true;
    const std::string_view bytes = mapping->bytes;
    const auto page = static_cast<size_t>(getpagesize());
    const size_t kept = static_cast<size_t>(address - bytes.data()) / page * page;
    return mmap(const_cast<char*>(bytes.data()) + kept, bytes.size() - kept, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
  }

  // On return the instruction that faulted runs again.
  static void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
    const int error = errno;
    if (info->si_code != BUS_ADRERR || !fill_with_zeros(static_cast<char*>(info->si_addr))) {
      sigaction(signal, &programs_action_, nullptr);
      if (info->si_code <= 0) raise(signal);  // It was sent, and would not come again.
    }
    errno = error;
  }

  static inline Shelter* first_ = nullptr;
  static inline struct sigaction programs_action_{};
  Shelter* next_ = nullptr;
  Shelter* outer_;
};

}  // namespace

void surviving_truncation(const std::function<void()>& work) {
  // Not on the stack: in the child of a fork, other threads' shelters stay in the list.
  const auto shelter = std::make_unique<Shelter>();
  try {
    work();
  } catch (const Error&) {
    shelter->expect_whole();
    throw;
  }
  shelter->expect_whole();
}

void note_mapping(std::string_view bytes, const std::filesystem::path& path) {
  if (Shelter::threads_own == nullptr) return;
  const ForkGuard guard;
  const SpinLock lock;
  Shelter::threads_own->mappings.push_back({bytes, path});
}

void forget_mapping(std::string_view bytes) {
  const ForkGuard guard;
  const SpinLock lock;
  if (Shelter::Mapping* mapping = Shelter::find(bytes.data())) mapping->bytes = {};
}

}  // namespace ridgeline::os
