#include "providers/cpu/simd/matvec.h"

#include "providers/cpu/simd/widths.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu {
namespace {

// A lane's chain is cut after this many elements of the row, so that its error stays small.
constexpr int64_t kChunk = 4096;

template <class T>
constexpr int64_t kLogicalLanes = kLine / sizeof(T);

template <class T, class Stored, int kRows>
HWY_API void dot_group(const Stored* a, int64_t stride, int64_t length, const T* v, T sign,
                       T* out) {
  constexpr int64_t kCount = kLogicalLanes<T>;
  constexpr int kVectors = kCount / kLanesOf<T>;
  VecOf<T> sums[kRows][kVectors];
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    RIDGELINE_UNROLL
    for (int j = 0; j < kVectors; ++j) sums[r][j] = hn::Zero(kTag<T>);
  }
  const auto add = [&](const Stored* rows, int64_t row_stride, const T* factors) HWY_ATTR {
    RIDGELINE_UNROLL
    for (int j = 0; j < kVectors; ++j) {
      const VecOf<T> factor = load_as<T>(factors + j * kLanesOf<T>);
      RIDGELINE_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const VecOf<T> element = load_as<T>(rows + r * row_stride + j * kLanesOf<T>);
        sums[r][j] = hn::MulAdd(element, factor, sums[r][j]);
      }
    }
  };
  int64_t i = 0;
  for (; i + kCount <= length; i += kCount) add(a + i, stride, v + i);
  if (i < length) {
    Stored rows[kRows * kCount] = {};
    T factors[kCount] = {};
    for (int64_t j = 0; i + j < length; ++j) {
      factors[j] = v[i + j];
      for (int r = 0; r < kRows; ++r) rows[r * kCount + j] = a[r * stride + i + j];
    }
    add(rows, kCount, factors);
  }
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) {
    T lanes[kCount];
    RIDGELINE_UNROLL
    for (int j = 0; j < kVectors; ++j) store_from<T>(sums[r][j], lanes + j * kLanesOf<T>);
    RIDGELINE_UNROLL
    for (int64_t j = kCount - 1; j > 0; --j) lanes[(j - 1) / 2] += lanes[j];
    out[r] += sign * lanes[0];
  }
}

template <class T, class Stored>
void dot_rows_of(const Matrix& a, const T* v, T sign, T* out) {
  for (int64_t start = 0; start < a.columns; start += kChunk) {
    const Stored* data = static_cast<const Stored*>(a.data) + start;
    const int64_t length = HWY_MIN(kChunk, a.columns - start);
    int64_t row = 0;
    for (; row + kRowsAtOnce <= a.rows; row += kRowsAtOnce) {
      dot_group<T, Stored, kRowsAtOnce>(data + row * a.row_stride, a.row_stride, length, v + start,
                                        sign, out + row);
    }
    for (; row < a.rows; ++row) {
      dot_group<T, Stored, 1>(data + row * a.row_stride, 0, length, v + start, sign, out + row);
    }
  }
}

template <class T, class Stored, int kRows>
HWY_API void add_group(const Stored* a, int64_t stride, int64_t length, const T* v, T* out) {
  VecOf<T> factors[kRows];
  RIDGELINE_UNROLL
  for (int r = 0; r < kRows; ++r) factors[r] = hn::Set(kTag<T>, v[r]);
  int64_t i = 0;
  for (; i + kLanesOf<T> <= length; i += kLanesOf<T>) {
    VecOf<T> sum = load_as<T>(out + i);
    RIDGELINE_UNROLL
    for (int r = 0; r < kRows; ++r)
      sum = hn::MulAdd(load_as<T>(a + r * stride + i), factors[r], sum);
    store_from<T>(sum, out + i);
  }
  for (; i < length; ++i) {
    VecOf<T> sum = hn::Set(kTag<T>, out[i]);
    RIDGELINE_UNROLL
    for (int r = 0; r < kRows; ++r) {
      sum = hn::MulAdd(hn::Set(kTag<T>, static_cast<T>(a[r * stride + i])), factors[r], sum);
    }
    out[i] = hn::GetLane(sum);
  }
}

template <class T, class Stored>
void add_rows_of(const Matrix& a, const T* v, T* out) {
  const auto* data = static_cast<const Stored*>(a.data);
  int64_t row = 0;
  for (; row + kRowsAtOnce <= a.rows; row += kRowsAtOnce) {
    add_group<T, Stored, kRowsAtOnce>(data + row * a.row_stride, a.row_stride, a.columns, v + row,
                                      out);
  }
  for (; row < a.rows; ++row) {
    add_group<T, Stored, 1>(data + row * a.row_stride, 0, a.columns, v + row, out);
  }
}

void dot_rows_wide(const Matrix& a, const double* v, double sign, double* out) {
  (a.is_double ? dot_rows_of<double, double> : dot_rows_of<double, float>)(a, v, sign, out);
}

void add_rows_wide(const Matrix& a, const double* v, double* out) {
  (a.is_double ? add_rows_of<double, double> : add_rows_of<double, float>)(a, v, out);
}

}  // namespace

constinit const MatVecRoutines MatVecRoutines::RIDGELINE_ISA{
    {dot_rows_of<float, float>, add_rows_of<float, float>}, {dot_rows_wide, add_rows_wide}};

}  // namespace ridgeline::cpu
HWY_AFTER_NAMESPACE();
