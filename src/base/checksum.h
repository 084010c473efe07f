// XXH3-64 of large runs of bytes, at the speed of memory.
#pragma once

#include <cstdint>
#include <string_view>

namespace ridgeline {

uint64_t checksum(std::string_view bytes);

#if defined(__x86_64__)
// The same value, for checksum() to call where the processor has AVX2.
uint64_t checksum_avx2(const char* data, uint64_t size);
#endif

}  // namespace ridgeline
