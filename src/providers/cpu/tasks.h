// Dividing a kernel's work and scratch among a team.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/os/memory.h"
#include "base/thread_pool.h"
#include "base/view.h"

namespace ridgeline::cpu {

// Touching this many elements takes about as long as handing a task to another core.
inline constexpr int64_t kTaskElements = 4096;

// Enough that a member who is held up can be relieved, and few enough to keep long streams.
inline constexpr int64_t kTasksPerMember = 8;

// A run can be stopped between tasks, so none should touch more than a few milliseconds' worth.
inline constexpr double kLongTaskElements = 1 << 24;
inline constexpr double kMostLongTasks = 1 << 14;  // Times any count, it fits 64 bits.

// Calls `body(begin, end, member)` on ranges that cover `count` items of `item_elements` each.
template <class Body>
void for_ranges(Team& team, int64_t count, int64_t item_elements, const Body& body) {
  if (count == 0) return;
  const int64_t least = ceil_div(kTaskElements, std::max<int64_t>(item_elements, 1));
  const double elements = static_cast<double>(count) * static_cast<double>(item_elements);
  const int64_t most_tasks =
      std::max(team.threads() == 1 ? 1 : team.threads() * kTasksPerMember,
               static_cast<int64_t>(std::min(elements / kLongTaskElements, kMostLongTasks)));
  const int64_t tasks = std::clamp<int64_t>(count / least, 1, most_tasks);
  team.for_each(tasks, [&](int64_t task, int member) {
    body(count * task / tasks, count * (task + 1) / tasks, member);
  });
}

// A rectangle of a loop nest: `rows` rows from `row` on, within the second innermost loop.
struct Patch {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

// Covers the elements [begin, end) of a nest, in order, with as few patches as it can.
template <class Body>
void for_patches(const LoopNest& nest, int64_t begin, int64_t end, const Body& body) {
  const int64_t length = nest.row_length();
  const int64_t height = nest.shape.size() > 1 ? nest.shape[nest.shape.size() - 2] : 1;
  while (begin < end) {
    Patch patch{begin / length, 1, begin % length, 0};
    patch.columns = std::min(length - patch.column, end - begin);
    if (patch.columns == length) {
      patch.rows = std::min((end - begin) / length, height - patch.row % height);
    }
    body(patch);
    begin += patch.rows * patch.columns;
  }
}

// Lays out a kernel's scratch. The same code sizes it when planning and finds its parts in a run.
class ScratchPlan {
 public:
  // Each copy starts on a cache line of its own.
  struct Part {
    size_t offset = 0;
    size_t stride = 0;

    template <class T = std::byte>
    T* in(std::byte* scratch, int copy = 0) const {
      return reinterpret_cast<T*>(scratch + offset + static_cast<size_t>(copy) * stride);
    }
  };

  template <class T = std::byte>
  Part add(int64_t count, int copies = 1) {
    const Part part{bytes_,
                    static_cast<size_t>(round_up(count * int64_t{sizeof(T)}, os::kCacheLine))};
    bytes_ += part.stride * static_cast<size_t>(copies);
    return part;
  }

  size_t bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

}  // namespace ridgeline::cpu
