// Asking for cache lines ahead of their use. Between two chiplets a line takes as long to come from
// the other core as from memory, and so does the right to write one that the other core has read.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

// Addresses are integers, as they may lie past the end of an array. A prefetch never faults.
template <class T>
inline uintptr_t address_of(const T* base, int64_t offset = 0) {
  return reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(offset) * sizeof(T);
}

// NOLINTBEGIN(performance-no-int-to-ptr)

// Into L2.
inline void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  asm volatile("");  // Or GCC finds that the function has no effect, and drops the calls to it.
}

inline void prefetch_to_write(uintptr_t address) {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(address));  // The builtin would need -mprfchw.
#else
  __builtin_prefetch(reinterpret_cast<const void*>(address), 1);
#endif
}

// NOLINTEND(performance-no-int-to-ptr)

}  // namespace ridgeline::cpu
