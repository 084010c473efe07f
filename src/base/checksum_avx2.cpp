// xxHash with its AVX2 loop. All that is compiled for that target here has internal linkage or is
// only called after a test, so no wide instruction can leak into shared inline code.
#include "base/checksum.h"

#if defined(__x86_64__)

#include <immintrin.h>

#include <cstdlib>
#include <cstring>

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

#define XXH_INLINE_ALL
#define XXH_VECTOR XXH_AVX2
#include <xxhash.h>

static uint64_t hash(const char* data, uint64_t size) { return XXH3_64bits(data, size); }

#if defined(__clang__)
#pragma clang attribute pop
#else
#pragma GCC reset_options
#endif

uint64_t ridgeline::checksum_avx2(const char* data, uint64_t size) { return hash(data, size); }

#endif
