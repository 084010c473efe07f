#include "base/os/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string>

#include "base/fail.h"
#include "base/os/allowance.h"
#include "base/os/fork.h"

namespace ridgeline::os {
namespace {

[[noreturn]] void out_of_memory(size_t bytes) {
  fail<ResourceError>("cannot allocate {} bytes; use smaller inputs or free some memory", bytes);
}

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

struct Unmap {
  void operator()(std::byte* start) const;

  void* base;
  size_t bytes;
};

// With overcommit a mapping always succeeds, and the process is killed as it fills it. So each is
// first held against what is available, less what earlier ones have yet to fill.
class Ledger {
 public:
  // Never destroyed, as a tensor may be freed at exit.
  static Ledger& instance() {
    const ForkGuard guard;
    static auto* ledger = new Ledger;
    return *ledger;
  }

  void expect_room(size_t bytes) {
    const Lock lock(mutex_);
    admit(bytes);
  }

  void promise(std::byte* start, size_t bytes) {
    const Lock lock(mutex_);
    Promise& promise = promises_[start];
    if (bytes <= promise.bytes) return;
    admit(bytes - promise.bytes);
    promise.bytes = bytes;
  }

  void forget(std::byte* start) {
    const Lock lock(mutex_);
    promises_.erase(start);
  }

 private:
  // Asking the system takes as long as filling a megabyte, so one answer serves for up to this.
  static constexpr uint64_t kLargestCredit = uint64_t{64} << 20;

  struct Promise {
    size_t bytes = 0;
    size_t filled = 0;  // So much at its start is known to be resident.
  };

  void admit(size_t bytes) {
    if (bytes <= credit_) {
      credit_ -= bytes;
      return;
    }
    uint64_t owed = 0;
    for (const auto& [start, promise] : promises_) {
      owed += promise.bytes - std::min(promise.filled, promise.bytes);
    }
    uint64_t available = available_memory_bytes();
    if (bytes <= available && bytes + owed > available) {  // Only then is it worth a closer look.
      owed = 0;
      for (auto& [start, promise] : promises_) owed += unfilled(start, promise);
      available = available_memory_bytes();
    }
    const uint64_t room = available - std::min(owed, available);
    if (bytes > room) {
      fail<ResourceError>(
          "cannot allocate {} bytes, as only {} are available; use smaller inputs or free some "
          "memory",
          bytes, room);
    }
    credit_ = std::min((room - bytes) / 4, kLargestCredit);
  }

  static size_t unfilled(std::byte* start, Promise& promise) {
    const size_t page = page_size();
    std::array<unsigned char, 4096> resident{};
    size_t bytes = 0;
    for (size_t at = promise.filled; at < promise.bytes; at += resident.size() * page) {
      const size_t pages = std::min(resident.size(), (promise.bytes - at + page - 1) / page);
      if (mincore(start + at, pages * page, resident.data()) != 0) return promise.bytes;
      for (size_t i = 0; i < pages; ++i) {
        if ((resident[i] & 1) == 0) bytes += page;
        if (bytes == 0) promise.filled += page;
      }
    }
    return bytes;
  }

  std::mutex mutex_;
  std::map<std::byte*, Promise> promises_;
  uint64_t credit_ = 0;
};

// Address space alone; null if there is none.
std::shared_ptr<std::byte> map_pages(size_t bytes) {
  // The slack lets the block start on a huge page. It is never touched, so it is never resident.
  const size_t mapped = bytes + kHugePage;
  if (mapped < bytes) return nullptr;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return nullptr;
  void* start = base;
  size_t space = mapped;
  std::align(kHugePage, bytes, start, space);
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), Unmap{base, mapped}};
}

void Unmap::operator()(std::byte* start) const {
  Ledger::instance().forget(start);
  munmap(base, bytes);
}

}  // namespace

Reserve allocate_with_room(size_t bytes, size_t capacity) {
  if (capacity < kHugePage) return {allocate(capacity), capacity};
  Reserve reserve{map_pages(capacity), capacity};
  if (!reserve.memory && bytes < capacity) return {allocate(bytes), bytes};
  if (!reserve.memory) out_of_memory(bytes);
  extend(reserve.memory, bytes);
  return reserve;
}

void extend(const std::shared_ptr<std::byte>& memory, size_t bytes) {
  if (std::get_deleter<Unmap>(memory) != nullptr) Ledger::instance().promise(memory.get(), bytes);
}

void expect_room(size_t bytes) {
  if (bytes >= kHugePage) Ledger::instance().expect_room(bytes);
}

std::shared_ptr<std::byte> allocate(size_t bytes) {
  if (bytes >= kHugePage) return allocate_with_room(bytes, bytes).memory;
#ifdef __SANITIZE_ADDRESS__
  constexpr size_t kSlack = 0;  // It would hide overruns.
  void* base = nullptr;
  if (posix_memalign(&base, kCacheLine, std::max<size_t>(bytes, 1)) != 0) out_of_memory(bytes);
#else
  // glibc's aligned allocation cannot reuse a freed block for another of the same size, so loading
  // would leave the heap full of holes.
  constexpr size_t kSlack = kCacheLine;
  void* base = std::malloc(bytes + kSlack);
  if (base == nullptr) out_of_memory(bytes);
#endif
  void* start = base;
  size_t space = bytes + kSlack;
  std::align(kCacheLine, bytes, start, space);
  return {static_cast<std::byte*>(start), [base](std::byte*) { std::free(base); }};
}

uint64_t physical_memory_bytes() {
  static const uint64_t bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * page_size();
  return bytes;
}

uint64_t peak_resident_bytes() {
  // getrusage() would count the parent's memory from before an exec.
  std::ifstream status("/proc/self/status");
  uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) break;
  }
  return kibibytes * 1024;
}

}  // namespace ridgeline::os
