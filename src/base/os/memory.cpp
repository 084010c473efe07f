#include "base/os/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "base/fail.h"

namespace ridgeline::os {
namespace {

[[noreturn]] void out_of_memory(size_t bytes) {
  fail<ResourceError>("cannot allocate {} bytes; use smaller inputs or free some memory", bytes);
}

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

std::shared_ptr<std::byte> map_pages(size_t bytes) {
  // The slack lets the block start on a huge page. It is never touched, so it is never resident.
  const size_t mapped = bytes + kHugePage;
  void* base = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) out_of_memory(bytes);
  void* start = base;
  size_t space = mapped;
  std::align(kHugePage, bytes, start, space);
  madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [base, mapped](std::byte*) { munmap(base, mapped); }};
}

}  // namespace

std::shared_ptr<std::byte> allocate(size_t bytes) {
  if (bytes >= kHugePage) {
    // With overcommit the mapping would succeed, and the process be killed as it fills it.
    if (bytes > physical_memory_bytes()) out_of_memory(bytes);
    return map_pages(bytes);
  }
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
