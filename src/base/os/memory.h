// Memory for tensors, arenas and weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace ridgeline::os {

inline constexpr size_t kCacheLine = 64;
inline constexpr size_t kHugePage = size_t{2} << 20;

// Uninitialised and aligned to a cache line; never null. From kHugePage up it comes straight from
// the system, on huge pages where offered. Throws ResourceError if that much could not be filled.
std::shared_ptr<std::byte> allocate(size_t bytes);

// The same with address space up to `capacity`, where that can be had.
struct Reserve {
  std::shared_ptr<std::byte> memory;
  size_t capacity = 0;
};
Reserve allocate_with_room(size_t bytes, size_t capacity);

// To be asked before such memory is used up to `bytes`. Throws as allocate() does.
void extend(const std::shared_ptr<std::byte>& memory, size_t bytes);

// To be asked before that many bytes are filled in memory from elsewhere, such as a std::vector's.
void expect_room(size_t bytes);

uint64_t physical_memory_bytes();

// The most that this process has had resident.
uint64_t peak_resident_bytes();

}  // namespace ridgeline::os
