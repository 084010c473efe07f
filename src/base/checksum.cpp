#include "base/checksum.h"

#include "base/hash.h"

namespace ridgeline {

uint64_t checksum(std::string_view bytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return checksum_avx2(bytes.data(), bytes.size());
#endif
  return Hasher().add(bytes).value();
}

}  // namespace ridgeline
