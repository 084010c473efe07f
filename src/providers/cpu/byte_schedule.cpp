#include "providers/cpu/byte_schedule.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <span>

#include "base/sizes.h"

namespace ridgeline::cpu {
namespace {

// A slice must stay in L1 while the tiles read it out of order, and the next one arrives.
constexpr int64_t kSliceBytes = 12 << 10;

// 128 · 255 fits a signed 16-bit lane, and 129 · 255 does not. Codes below 128 would leave room
// for 258, but loads are counted in bytes.
constexpr uint8_t room_for(LeftCodes left) { return left == LeftCodes::kAny ? 128 : 254; }
constexpr int kMaxSortKey = 255;

// Beyond this, widening is a small part of a group's time.
constexpr uint8_t kMaxGroupSteps = 32;

// Groups that a step tries before it starts one of its own. Older ones are all but full.
constexpr int64_t kMaxTries = 48;

// The compiler's own vectors, as this code must run on any processor.
using ShortLanes = int16_t __attribute__((vector_size(16)));
using WordLanes = uint16_t __attribute__((vector_size(16)));
using ByteLanes = uint8_t __attribute__((vector_size(16)));
constexpr int64_t kMaxLoadParts = 8;

// For each 16-bit lane of a step or group, the sum of its positive weights and that of its negative
// ones, a byte each.
struct StepLoad {
  std::array<ByteLanes, kMaxLoadParts> parts;

  // Returns the greatest.
  int measure(const int8_t* weights, int64_t part_count) {
    const auto greater = [](ShortLanes a, ShortLanes b) { return a > b ? a : b; };
    ShortLanes most{};
    for (int64_t part = 0; part < part_count; ++part) {
      ShortLanes pairs;
      std::memcpy(&pairs, weights + part * sizeof pairs, sizeof pairs);
      const ShortLanes first = ((pairs & 0xff) ^ 0x80) - 0x80;
      const ShortLanes second = pairs >> 8;
      const ShortLanes positive = greater(first, ShortLanes{}) + greater(second, ShortLanes{});
      const ShortLanes negative = positive - first - second;
      most = greater(most, greater(positive, negative));
      parts[part] = std::bit_cast<ByteLanes>(std::bit_cast<WordLanes>(positive) |
                                             std::bit_cast<WordLanes>(negative) << 8);
    }
    return std::ranges::max(std::bit_cast<std::array<int16_t, 8>>(most));
  }

  bool has_room_for(const StepLoad& step, uint8_t room, int64_t part_count) const {
    ByteLanes over{};
    for (int64_t part = 0; part < part_count; ++part) {
      over |= std::bit_cast<ByteLanes>(step.parts[part] > room - parts[part]);
    }
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(over);
    return (words[0] | words[1]) == 0;
  }

  void add(const StepLoad& step, int64_t part_count) {
    for (int64_t part = 0; part < part_count; ++part) parts[part] += step.parts[part];
  }
};

// A bucket sort of `items` that keeps the order of equals, by a key of at most kMaxSortKey.
template <class Key>
void sort_greatest_first(std::span<uint8_t> items, const Key& key) {
  std::array<uint16_t, kMaxSortKey + 2> starts{};
  for (const uint8_t item : items) ++starts[kMaxSortKey + 1 - key(item)];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::array<uint8_t, kMaxSliceSteps> sorted;
  for (const uint8_t item : items) sorted[starts[kMaxSortKey - key(item)]++] = item;
  std::copy_n(sorted.begin(), items.size(), items.begin());
}

}  // namespace

Slicing slicing_of(int64_t steps, int64_t panel_width) {
  const int64_t most = std::min(kMaxSliceSteps, kSliceBytes / (panel_width * kStepDepth));
  const int64_t slice_steps = steps == 0 ? 1 : ceil_div(steps, ceil_div(steps, most));
  return {steps, slice_steps, int64_t{sizeof(Schedule)} + 2 * slice_steps};
}

// First fit, the heaviest step first.
void schedule_slice(const int8_t* weights, int64_t steps, int64_t panel_width, LeftCodes left,
                    uint8_t* schedule) {
  const uint8_t room = room_for(left);
  const int64_t step_bytes = panel_width * kStepDepth;
  const int64_t parts = step_bytes / int64_t{sizeof(ByteLanes)};
  std::array<StepLoad, kMaxSliceSteps> loads;  // A group's is kept in its first step's.
  std::array<uint8_t, kMaxSliceSteps> heaviest;
  Schedule counts{};
  for (int64_t step = 0; step < steps; ++step) {
    const int most = loads[step].measure(weights + step * step_bytes, parts);
    heaviest[step] = static_cast<uint8_t>(std::min(most, kMaxSortKey));
    if (most > room) ++counts.wide_steps;
  }
  const std::span<uint8_t> order(schedule + sizeof counts, steps);
  std::iota(order.begin(), order.end(), 0);
  sort_greatest_first(order, [&](uint8_t step) { return heaviest[step]; });

  std::array<uint8_t, kMaxSliceSteps> leaders;
  std::array<uint8_t, kMaxSliceSteps> length_of;  // By leader.
  std::array<uint8_t, kMaxSliceSteps> next;       // The group's following step.
  for (const uint8_t step : order.subspan(counts.wide_steps)) {
    const std::span<uint8_t> open =
        std::span(leaders.data(), counts.groups).last(std::min<int64_t>(counts.groups, kMaxTries));
    const auto group = std::ranges::find_if(open, [&](uint8_t leader) {
      return length_of[leader] < kMaxGroupSteps &&
             loads[leader].has_room_for(loads[step], room, parts);
    });
    if (group == open.end()) {
      leaders[counts.groups++] = step;
      length_of[step] = 1;
    } else {
      loads[*group].add(loads[step], parts);
      if (length_of[*group]++ > 1) next[step] = next[*group];
      next[*group] = step;
    }
  }

  // Groups of one length follow each other, which keeps the inner loop's end predictable.
  const std::span<uint8_t> groups(leaders.data(), counts.groups);
  sort_greatest_first(groups, [&](uint8_t leader) { return length_of[leader]; });
  uint8_t* place = order.data() + counts.wide_steps;
  uint8_t* length = order.data() + steps;
  for (const uint8_t leader : groups) {
    *length++ = length_of[leader];
    *place++ = leader;
    for (int i = 1; i < length_of[leader]; ++i, ++place) *place = next[place[-1]];
  }
  std::memcpy(schedule, &counts, sizeof counts);
}

bool is_safe_to_follow(const uint8_t* schedule, int64_t steps) {
  Schedule counts;
  std::memcpy(&counts, schedule, sizeof counts);
  if (counts.groups > steps) return false;
  const std::span<const uint8_t> order(schedule + sizeof counts, steps);
  const std::span<const uint8_t> lengths(order.data() + steps, counts.groups);
  return std::ranges::all_of(order, [&](uint8_t step) { return step < steps; }) &&
         std::ranges::count(lengths, 0) == 0 &&
         std::accumulate(lengths.begin(), lengths.end(), int64_t{counts.wide_steps}) == steps;
}

int64_t cycles_of(const uint8_t* schedule, int64_t steps) {
  constexpr int64_t kNarrowStep = 9;
  constexpr int64_t kWideStep = 20;
  constexpr int64_t kWidening = 8;
  Schedule counts;
  std::memcpy(&counts, schedule, sizeof counts);
  return (steps - counts.wide_steps) * kNarrowStep + counts.wide_steps * kWideStep +
         counts.groups * kWidening;
}

}  // namespace ridgeline::cpu
