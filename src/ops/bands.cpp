#include "ops/bands.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/narrow.h"
#include "ops/dequantize.h"
#include "ops/movement.h"

namespace ridgeline::ops {
namespace {

// A band stays in L2 between being unpacked and being read.
constexpr int64_t kBandElements = int64_t{256} << 10;

// Bands start at multiples of this, so that kernels meet whole tiles.
constexpr int64_t kBandRows = 32;

const Op* operator_of(const Constant& constant) {
  return constant.recipe() != nullptr ? constant.recipe()->op : nullptr;
}

bool is_read_in_ranges(const Constant& constant) {
  const Op* op = operator_of(constant);
  if (op == &kReshape || op == &kUnpackBits) {
    return is_read_in_ranges(*constant.recipe()->inputs[0]);
  }
  return constant.has_ranges();
}

Tensor range_of(const Constant& constant, int64_t begin, int64_t count) {
  if (constant.has_ranges()) return constant.range(begin, count);
  const Constant& input = *constant.recipe()->inputs[0];
  if (operator_of(constant) == &kReshape) return range_of(input, begin, count);
  const int bits = dtype_bits(constant.dtype());
  const Tensor bytes = range_of(input, begin * bits / 8, ceil_div(count * bits, 8));
  Tensor codes = Tensor::empty(constant.dtype(), {count});
  ridgeline::unpack_bits(bytes.values<uint8_t>().data(), bits, count,
                         static_cast<uint8_t*>(codes.mutable_data()));
  return codes;
}

// Whether it is a Slice that keeps the first rows and columns.
bool cuts_off_ends(const Constant& matrix) {
  if (operator_of(matrix) != &kSlice) return false;
  const Attributes& attributes = matrix.recipe()->attributes;
  return attributes.dims("starts") == Shape(2) && attributes.integers("steps") == Sizes(2, 1);
}

}  // namespace

void for_each_band(const Constant& matrix, const BandVisitor& visit) {
  if (matrix.size() == 0) return;
  const Constant::Recipe* recipe = matrix.recipe();
  const int64_t rows = matrix.shape()[0];
  const int64_t length = matrix.shape()[1];
  if (is_read_in_ranges(matrix)) {
    const int64_t height = round_up(ceil_div(kBandElements, length), kBandRows);
    for (int64_t row = 0; row < rows; row += height) {
      const int64_t here = std::min(height, rows - row);
      const Tensor band = range_of(matrix, row * length, here * length).reshaped({here, length});
      visit(row, 0, View::of(band));
    }
  } else if (operator_of(matrix) == &kTranspose && recipe->attributes.integers("perm")[0] == 1) {
    for_each_band(*recipe->inputs[0], [&](int64_t across, int64_t down, View band) {
      std::ranges::reverse(band.shape);
      std::ranges::reverse(band.strides);
      visit(down, across, band);
    });
  } else if (operator_of(matrix) == &kConcat) {
    const int64_t axis = recipe->attributes.integer("axis");
    Sizes start(2);
    for (const Constant::Pointer& piece : recipe->inputs) {
      for_each_band(*piece, [&](int64_t row, int64_t column, const View& band) {
        visit(start[0] + row, start[1] + column, band);
      });
      start[axis] += piece->shape()[axis];
    }
  } else if (cuts_off_ends(matrix)) {
    for_each_band(*recipe->inputs[0], [&](int64_t row, int64_t column, View band) {
      band.shape = {std::min(band.shape[0], rows - row), std::min(band.shape[1], length - column)};
      if (band.shape[0] > 0 && band.shape[1] > 0) visit(row, column, band);
    });
  } else {
    const Constant::Strided whole = matrix.strided();
    visit(0, 0, whole.view);
  }
}

}  // namespace ridgeline::ops
