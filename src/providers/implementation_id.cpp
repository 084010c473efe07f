#include "providers/implementation_id.h"

#include <array>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"

namespace ridgeline {

std::string implementation_id(std::string_view source, std::string_view instructions) {
  static constexpr auto kHashes = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "source_hashes.inc"
  });
  for (const auto& [file, hash] : kHashes) {
    if (file == source) return Hasher().add(hash).add(instructions).hex();
  }
  fail<Error>("the build hashed no kernel source called '{}'", source);
}

std::string build_id() { return implementation_id("build", ""); }

}  // namespace ridgeline
