// Hands out offsets in a block of memory that does not exist yet, reusing what has been freed.
#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace ridgeline {

class ArenaAllocator {
 public:
  // Announces an allocation to come. Until it does, a freed block of that size is kept for it.
  void expect(size_t bytes);

  // The offset is aligned to a cache line. It is a kept block's, or in the smallest gap that fits.
  size_t allocate(size_t bytes);
  void free(size_t offset, size_t bytes);

  // The most that was ever needed.
  size_t size() const { return size_; }

 private:
  void add_gap(size_t offset, size_t bytes);
  void remove_gap(size_t offset, size_t bytes);

  struct Reserve {
    size_t expected = 0;
    std::vector<size_t> kept;  // Offsets; no more than are expected.
  };

  std::map<size_t, Reserve> reserves_;           // By size.
  std::map<size_t, size_t> gaps_;                // Offset to size.
  std::set<std::pair<size_t, size_t>> by_size_;  // Size, then offset.
  size_t top_ = 0;                               // Everything from here on is free.
  size_t size_ = 0;
};

}  // namespace ridgeline
