#include "plan/arena.h"

#include <algorithm>

#include "base/fail.h"
#include "base/os/memory.h"

namespace ridgeline {
namespace {

size_t whole_lines(size_t bytes) { return (bytes + os::kCacheLine - 1) & ~(os::kCacheLine - 1); }

}  // namespace

void ArenaAllocator::expect(size_t bytes) { ++reserves_[whole_lines(bytes)].expected; }

size_t ArenaAllocator::allocate(size_t bytes) {
  bytes = whole_lines(bytes);
  if (bytes == 0) return 0;
  if (Reserve& reserve = reserves_[bytes]; reserve.expected > 0) {
    --reserve.expected;
    if (!reserve.kept.empty()) {
      const size_t offset = reserve.kept.back();
      reserve.kept.pop_back();
      return offset;
    }
  }
  const auto gap = by_size_.lower_bound({bytes, 0});
  if (gap == by_size_.end()) {
    if (__builtin_add_overflow(top_, bytes, &top_)) {
      fail<ResourceError>("the run needs more memory than can be addressed; use smaller inputs");
    }
    size_ = std::max(size_, top_);
    return top_ - bytes;
  }
  const auto [room, offset] = *gap;
  remove_gap(offset, room);
  if (room > bytes) add_gap(offset + bytes, room - bytes);
  return offset;
}

void ArenaAllocator::free(size_t offset, size_t bytes) {
  bytes = whole_lines(bytes);
  if (bytes == 0) return;
  if (Reserve& reserve = reserves_[bytes]; reserve.kept.size() < reserve.expected) {
    reserve.kept.push_back(offset);
    return;
  }
  if (const auto after = gaps_.find(offset + bytes); after != gaps_.end()) {
    bytes += after->second;
    remove_gap(after->first, after->second);
  }
  if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
    const auto [start, room] = *--before;
    if (start + room == offset) {
      remove_gap(start, room);
      offset = start;
      bytes += room;
    }
  }
  if (offset + bytes == top_) {
    top_ = offset;
  } else {
    add_gap(offset, bytes);
  }
}

void ArenaAllocator::add_gap(size_t offset, size_t bytes) {
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void ArenaAllocator::remove_gap(size_t offset, size_t bytes) {
  gaps_.erase(offset);
  by_size_.erase({bytes, offset});
}

}  // namespace ridgeline
