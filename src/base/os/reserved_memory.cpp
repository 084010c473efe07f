#include "base/os/reserved_memory.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/fail.h"

namespace ridgeline::os {

std::shared_ptr<std::byte> reserve(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  void* base = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) {
    fail<ResourceError>("cannot reserve {} bytes of address space; ask for a smaller capacity",
                        bytes);
  }
  madvise(base, bytes, MADV_NOHUGEPAGE);
  return {static_cast<std::byte*>(base), [bytes](std::byte* start) { munmap(start, bytes); }};
}

}  // namespace ridgeline::os
