#include "providers/cpu/packed_part.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <tuple>
#include <vector>

#include "base/dtype.h"
#include "base/narrow.h"
#include "ops/bands.h"

namespace ridgeline::cpu {

PackedPart::PackedPart(const Constant& part, int64_t width, int64_t word, int64_t padded_length,
                       WeightStore& weights)
    : dtype_(part.dtype()),
      bits_(form_bits(dtype_)),
      width_(width),
      word_(word),
      padded_length_(padded_length) {
  const int64_t rows = part.shape()[0];
  const int64_t size = ceil_div(round_up(rows, width) * padded_length * bits_, 8);
  const auto pack = [&](std::byte* packed) {
    std::memset(packed, 0, size);
    ops::for_each_band(part, [&](int64_t row, int64_t column, const View& band) {
      pack_band(row, column, band, packed);
    });
  };
  bytes_ = weights.packed(part, fmt::format("{} by {} by {}", padded_length, width, word), size,
                          pack, permutation(rows, part.shape()[1]));
}

void PackedPart::pack_band(int64_t row, int64_t column, const View& band, std::byte* packed) const {
  const auto size = static_cast<int64_t>(dtype_size(dtype_));
  const int64_t length = band.shape[1];
  const int64_t word_bytes = word_ * bits_ / 8;
  const bool in_words = word_ * bits_ % 8 == 0 && column % word_ == 0;
  const int64_t words = in_words ? length / word_ : 0;
  std::vector<uint8_t> gathered(length * size);
  std::vector<uint8_t> squeezed(bits_ < 8 ? words * word_bytes : 0);
  for (int64_t r = 0; r < band.shape[0]; ++r) {
    const uint8_t* line = band.as<uint8_t>() + r * band.strides[0] * size;
    if (band.strides[1] != 1) {
      copy_elements(line, band.strides[1], gathered.data(), 1, length, size);
      line = gathered.data();
    }
    if (words > 0) {
      if (bits_ < 8) pack_bits(line, static_cast<int>(bits_), words * word_, squeezed.data());
      copy_elements(bits_ < 8 ? squeezed.data() : line, 1,
                    packed + place(row + r, column) * bits_ / 8, width_, words, word_bytes);
    }
    for (int64_t i = words * word_; i < length; ++i) {
      const int64_t bit = place(row + r, column + i) * bits_;
      if (bits_ < 8) {
        packed[bit / 8] |= static_cast<std::byte>((line[i] & ((1 << bits_) - 1)) << bit % 8);
      } else {
        std::memcpy(packed + bit / 8, line + i * size, size);
      }
    }
  }
}

Permutation PackedPart::permutation(int64_t rows, int64_t length) const {
  // Whole panels and the last one, by whole words and the last one.
  const auto pieces = [](int64_t size, int64_t step) {
    return std::array{std::tuple(int64_t{0}, size / step, step),
                      std::tuple(size - size % step, int64_t{1}, size % step)};
  };
  Permutation permutation;
  for (const auto& [row, panels, height] : pieces(rows, width_)) {
    for (const auto& [column, words, filled] : pieces(length, word_)) {
      if (panels * height * words * filled == 0) continue;
      permutation.push_back({{panels, height, words, filled},
                             row * length + column,
                             {width_ * length, length, word_, 1},
                             place(row, column),
                             {width_ * padded_length_, word_, width_ * word_, 1}});
    }
  }
  return permutation;
}

void PackedPart::read_row(int64_t row, int64_t column, int64_t count, std::byte* to) const {
  int64_t bit = place(row, column) * bits_;
  if (bits_ >= 8 && width_ == 1) {
    std::memcpy(to, bytes_.get() + bit / 8, count * bits_ / 8);
    return;
  }
  const auto mask = static_cast<std::byte>(bits_ < 8 ? (1 << bits_) - 1 : 0xff);
  const int64_t bytes = ceil_div(bits_, 8);
  for (int64_t i = 0, left = word_ - column % word_; i < count; ++i, bit += bits_) {
    for (int64_t byte = 0; byte < bytes; ++byte) {
      *to++ = bytes_.get()[(bit >> 3) + byte] >> (bit & 7) & mask;
    }
    if (--left > 0) continue;
    left = word_;
    bit += (width_ - 1) * word_ * bits_;
  }
}

}  // namespace ridgeline::cpu
