// Content hashes that are the same in every process and on every machine.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ridgeline {

class Hasher {
 public:
  Hasher& add_bytes(const void* data, size_t size);
  Hasher& add(std::string_view text) { return add_bytes(text.data(), text.size()); }
  template <class T>
    requires std::integral<T> || std::floating_point<T> || std::is_enum_v<T>
  Hasher& add(T value) {
    return add_bytes(&value, sizeof(value));
  }

  uint64_t value() const { return state_; }
  std::string hex() const;

 private:
  uint64_t state_ = 0;
};

}  // namespace ridgeline
