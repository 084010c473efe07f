#include "base/hash.h"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ridgeline {

Hasher& Hasher::add_bytes(const void* data, size_t size) {
  state_ = XXH3_64bits_withSeed(data, size, state_);
  return *this;
}

std::string Hasher::hex() const { return fmt::format("{:016x}", state_); }

}  // namespace ridgeline
