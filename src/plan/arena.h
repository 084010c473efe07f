// Hands out offsets in a block of memory that does not exist yet, reusing what has been freed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace ridgeline {

class ArenaAllocator {
 public:
  enum class Reuse : uint8_t {
    kBestFit,   // Freed blocks join up, and a block goes into the smallest gap that fits.
    kSameSize,  // A block only takes the place of one of its own size.
  };

  explicit ArenaAllocator(Reuse reuse = Reuse::kBestFit) : exact_(reuse == Reuse::kSameSize) {}

  // The offset is aligned to a cache line.
  size_t allocate(size_t bytes);
  void free(size_t offset, size_t bytes);

  // The most that was ever needed.
  size_t size() const { return size_; }

 private:
  void add_gap(size_t offset, size_t bytes);
  void remove_gap(size_t offset, size_t bytes);

  bool exact_;
  std::map<size_t, size_t> gaps_;                // Offset to size.
  std::set<std::pair<size_t, size_t>> by_size_;  // Size, then offset.
  size_t top_ = 0;                               // Everything from here on is free.
  size_t size_ = 0;
};

}  // namespace ridgeline
