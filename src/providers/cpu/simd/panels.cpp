#include "providers/cpu/simd/panels.h"

#include <cmath>

#include "providers/cpu/simd/transpose4.h"
#include "providers/cpu/simd/widths.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// Packing crosses the panels in bands: few enough rows for the processor to follow each as a
// stream.
constexpr int64_t kBand = 8;

constexpr int64_t kPanelRowBytes = kTileVectors * sizeof(Vec);

// Packs `rows` whole rows of one panel.
template <class T, class Stored>
HWY_API void pack_band(const Stored* from, int64_t stride, int64_t rows, const Scaling& scaling,
                       T* to) {
  for (int64_t r = 0; r < rows; ++r, from += stride, to += kPanelWidthOf<T>) {
    const double factor = scaling.rows != nullptr ? scaling.sign * scaling.rows[r] : scaling.sign;
    RIDGELINE_UNROLL
    for (int64_t i = 0; i < kPanelWidthOf<T>; i += kLanesOf<double>) {
      VecOf<double> v = load_as<double>(from + i);
      if (scaling.centre != nullptr) v = hn::Sub(v, load_as<double>(scaling.centre + i));
      if (scaling.columns != nullptr) v = hn::Mul(v, load_as<double>(scaling.columns + i));
      store_from<double>(hn::Mul(v, hn::Set(kTag<double>, factor)), to + i);
    }
  }
}

// Packs a panel that is not whole, or whose rows are not contiguous, through padded copies.
template <class T, class Stored>
HWY_NOINLINE void gather_panel(const Matrix& from, const Scaling& scaling, T* to) {
  constexpr int64_t kWidth = kPanelWidthOf<T>;
  Stored band[kBand * kWidth] = {};
  double centre[kWidth] = {};
  double columns[kWidth] = {};
  for (int64_t i = 0; i < from.columns; ++i) {
    centre[i] = scaling.centre != nullptr ? scaling.centre[i] : 0;
    columns[i] = scaling.columns != nullptr ? scaling.columns[i] : 1;
  }
  const Scaling padded{scaling.rows, centre, columns, scaling.sign};
  for (int64_t row = 0; row < from.rows; row += kBand) {
    const int64_t rows = HWY_MIN(kBand, from.rows - row);
    const Stored* column = static_cast<const Stored*>(from.data) + row * from.row_stride;
    for (int64_t i = 0; i < from.columns; ++i) {
      const Stored* start = column + i * from.column_stride;
      prefetch(address_of(start, kWidth * from.column_stride));
      for (int64_t r = 0; r < rows; ++r) band[r * kWidth + i] = start[r * from.row_stride];
    }
    pack_band(band, kWidth, rows, padded.from(row, 0), to + row * kWidth);
  }
}

template <class T, class Stored>
void pack_from(const Matrix& from, const Scaling& scaling, T* panels, int64_t panel_stride) {
  constexpr int64_t kWidth = kPanelWidthOf<T>;
  const int64_t whole = from.column_stride == 1 ? from.columns / kWidth : 0;
  const int64_t stride = from.row_stride;
  for (int64_t row = 0; row < from.rows && whole > 0; row += kBand) {
    const int64_t rows = HWY_MIN(kBand, from.rows - row);
    for (int64_t panel = 0; panel < whole; ++panel) {
      const Stored* source = static_cast<const Stored*>(from.data) + row * stride + panel * kWidth;
      T* to = panels + panel * panel_stride + row * kWidth;
      if (panel + 2 < whole) {
        for (int64_t byte = 0; byte < rows * kPanelRowBytes; byte += kLine) {
          prefetch_to_write(address_of(to, 2 * panel_stride) + byte);
        }
      }
      // The rows of a block are too short for the processor to see them coming.
      for (int64_t r = 0; r < rows; ++r) {
        for (size_t byte = 0; byte < kWidth * sizeof(Stored); byte += kLine) {
          prefetch(address_of(source, (kBand + r) * stride) + byte);
        }
      }
      pack_band(source, stride, rows, scaling.from(row, panel * kWidth), to);
    }
  }
  for (int64_t column = whole * kWidth; column < from.columns; column += kWidth) {
    gather_panel<T, Stored>(
        from.block(0, from.rows, column, HWY_MIN(kWidth, from.columns - column)),
        scaling.from(0, column), panels + column / kWidth * panel_stride);
  }
}

template <class T>
void pack_panels(const Matrix& from, const Scaling& scaling, T* panels, int64_t panel_stride) {
  (from.is_double ? pack_from<T, double> : pack_from<T, float>)(from, scaling, panels,
                                                                panel_stride);
}

template <class T>
void unpack_panels(const T* panels, int64_t panel_stride, int64_t rows, int64_t columns, T* out,
                   int64_t out_stride) {
  constexpr int64_t kWidth = kPanelWidthOf<T>;
  for (int64_t column = 0; column < columns; column += kWidth) {
    const T* panel = panels + column / kWidth * panel_stride;
    for (int64_t r = 0; r < rows; ++r) {
      T* to = out + r * out_stride + column;
      if (column + kWidth > columns) {
        std::memcpy(to, panel + r * kWidth, (columns - column) * sizeof(T));
        continue;
      }
      prefetch(address_of(panel, 2 * panel_stride + r * kWidth));
      RIDGELINE_UNROLL
      for (int64_t i = 0; i < kWidth; i += kLanesOf<T>) {
        store_from<T>(load_as<T>(panel + r * kWidth + i), to + i);
      }
    }
  }
}

// Goes down the panel a line of each result row at a time, so that it reads in order.
template <class T>
void transpose_panel(const T* panel, int64_t depth, T* out, int64_t out_stride) {
  constexpr int64_t kWidth = kPanelWidthOf<T>;
  constexpr int64_t kStep = kLine / sizeof(T);
  int64_t k = 0;
  for (; k + kStep <= depth; k += kStep) {
    const T* from = panel + k * kWidth;
    if constexpr (std::is_same_v<T, float>) {
      transpose(from, kWidth, out + k, out_stride, kStep, kWidth);
    } else {
      const hn::Full128<double> d;
      for (int64_t j = 0; j < kWidth; j += 2) {
        RIDGELINE_UNROLL
        for (int64_t i = 0; i < kStep; i += 2) {
          const auto upper = hn::LoadU(d, from + i * kWidth + j);
          const auto lower = hn::LoadU(d, from + (i + 1) * kWidth + j);
          hn::StoreU(hn::InterleaveLower(d, upper, lower), d, out + j * out_stride + k + i);
          hn::StoreU(hn::InterleaveUpper(d, upper, lower), d, out + (j + 1) * out_stride + k + i);
        }
      }
    }
  }
  for (; k < depth; ++k) {
    for (int64_t j = 0; j < kWidth; ++j) out[j * out_stride + k] = panel[k * kWidth + j];
  }
}

template <class T, int kRows>
HWY_NOINLINE void multiply_tile(const PanelProduct<T>& product, int64_t row, uintptr_t ahead,
                                int64_t prefetch_step) {
  VecOf<T> sums[kRows][kTileVectors];
  const T* rows[kRows];
  T* out = product.out + row * product.out_stride;
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    rows[r] = opaque(product.left + (row + r) * product.left_stride);
    const uintptr_t line = address_of(out, r * product.out_stride);
    for (int64_t byte = 0; byte < kPanelRowBytes; byte += kLine) prefetch_to_write(line + byte);
    prefetch_to_write(line + kPanelRowBytes - 1);
    RIDGELINE_UNROLL
    for (int v = 0; v < kTileVectors; ++v) sums[r][v] = hn::Zero(kTag<T>);
  }
  const T* panel = product.panel;
  accumulate_along(rows, 0, product.depth, panel, ahead, prefetch_step, sums);
  const VecOf<T> sign = hn::Set(kTag<T>, product.sign);
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    T* to = opaque(out + r * product.out_stride);
    RIDGELINE_UNROLL
    for (int v = 0; v < kTileVectors; ++v, to += kLanesOf<T>) {
      store_from<T>(hn::MulAdd(sums[r][v], sign, load_as<T>(to)), to);
    }
  }
}

template <class T>
void multiply_panel(const PanelProduct<T>& product) {
  constexpr int64_t kWidth = kPanelWidthOf<T>;
  constexpr decltype(&multiply_tile<T, 1>) kTiles[kTileRows] = {
      multiply_tile<T, 1>, multiply_tile<T, 2>, multiply_tile<T, 3>,
      multiply_tile<T, 4>, multiply_tile<T, 5>, multiply_tile<T, 6>};
  const int64_t tiles = (product.rows + kTileRows - 1) / kTileRows;
  const int64_t least = product.rows / tiles;
  const int64_t taller = product.rows % tiles;
  const int64_t step = prefetch_step_for(tiles);
  uintptr_t ahead = address_of(product.upcoming);
  for (int64_t index = 0, row = 0; index < tiles; ++index) {
    const int64_t rows = least + (index < taller ? 1 : 0);
    if (HWY_LIKELY(product.columns == kWidth)) {
      kTiles[rows - 1](product, row, ahead, step);
    } else {
      T copy[kTileRows * kWidth] = {};
      PanelProduct<T> padded = product;
      padded.left += row * product.left_stride;
      padded.out = copy;
      padded.out_stride = kWidth;
      kTiles[rows - 1](padded, 0, ahead, step);
      for (int64_t r = 0; r < rows; ++r) {
        T* to = product.out + (row + r) * product.out_stride;
        for (int64_t i = 0; i < product.columns; ++i) to[i] += copy[r * kWidth + i];
      }
    }
    row += rows;
    ahead += product.depth / kDepthUnroll * step;
  }
}

// Adds to a tile of the panel what the first `depth` rows of U contribute. If those are all the
// rows above it, it then solves the tile's own small triangle in registers.
template <class T, int kRows>
HWY_NOINLINE void eliminate_tile(const Triangle<T>& triangle, int64_t row, int64_t depth,
                                 bool solve, T* panel, uintptr_t ahead) {
  VecOf<T> sums[kRows][kTileVectors];
  const T* rows[kRows];
  T* tile = panel + row * kPanelWidthOf<T>;
  for (int64_t byte = 0; byte < kRows * kPanelRowBytes; byte += kLine) {
    prefetch_to_write(ahead + row * kPanelRowBytes + byte);
  }
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    rows[r] = opaque(triangle.lower + (row + r) * triangle.stride);
    RIDGELINE_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      sums[r][v] = load_as<T>(tile + r * kPanelWidthOf<T> + v * kLanesOf<T>);
    }
  }
  const T* above = panel;
  uintptr_t cached = address_of(panel);
  accumulate_along(rows, 0, depth, above, cached, 0, sums);
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    RIDGELINE_UNROLL
    for (int v = 0; v < kTileVectors; ++v) {
      if (solve) {
        RIDGELINE_UNROLL
        for (int q = 0; q < r; ++q) {
          multiply_into(sums[r][v], hn::Set(kTag<T>, rows[r][row + q]), sums[q][v]);
        }
        sums[r][v] = hn::Mul(sums[r][v], hn::Set(kTag<T>, triangle.inverses[row + r]));
      }
      store_from<T>(sums[r][v], tile + r * kPanelWidthOf<T> + v * kLanesOf<T>);
    }
  }
}

template <class T>
void substitute_panel(const Triangle<T>& triangle, int64_t rows, T* panel, const T* upcoming) {
  const uintptr_t ahead = address_of(upcoming);
  int64_t row = 0;
  for (; row + kTileRows <= rows; row += kTileRows) {
    eliminate_tile<T, kTileRows>(triangle, row, row, true, panel, ahead);
  }
  for (; row < rows; row += 2) eliminate_tile<T, 2>(triangle, row, row, true, panel, ahead);
}

template <class T>
bool extend_triangle(const Triangle<T>& triangle, int64_t first, int64_t columns, T* panel,
                     double* pivots) {
  constexpr int64_t kWidth = kPanelWidthOf<T>;
  T* lower = triangle.lower + first * triangle.stride;
  substitute_panel(triangle, first, panel, panel);
  transpose_panel(panel, first, lower, triangle.stride);
  for (int64_t row = first; row < first + columns; row += 2) {
    eliminate_tile<T, 2>(triangle, row, first, false, panel, address_of(panel));
  }

  T* square = panel + first * kWidth;
  for (int64_t r = 0; r < columns; ++r) {
    T* row = square + r * kWidth;
    const T pivot = -row[r];
    if (!(pivot > 0)) return false;
    pivots[r] = pivot;
    const T root = std::sqrt(pivot);
    triangle.inverses[first + r] = -1 / root;
    for (int64_t i = 0; i < kWidth; i += kLanesOf<T>) {
      store_from<T>(hn::Mul(load_as<T>(row + i), hn::Set(kTag<T>, -1 / root)), row + i);
    }
    for (int64_t below = r + 1; below < columns; ++below) {
      const T factor = lower[below * triangle.stride + first + r] = row[below];
      for (int64_t i = below / kLanesOf<T> * kLanesOf<T>; i < kWidth; i += kLanesOf<T>) {
        T* to = square + below * kWidth + i;
        store_from<T>(hn::MulAdd(hn::Set(kTag<T>, factor), load_as<T>(row + i), load_as<T>(to)),
                      to);
      }
    }
    row[r] = root;
  }
  return true;
}

template <class T>
constexpr PanelRoutinesOf<T> kRoutines{kPanelWidthOf<T>,   pack_panels<T>,    unpack_panels<T>,
                                       transpose_panel<T>, multiply_panel<T>, substitute_panel<T>,
                                       extend_triangle<T>};

}  // namespace

constinit const PanelRoutines PanelRoutines::RIDGELINE_ISA{kRoutines<float>, kRoutines<double>};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
