// The blocked Cholesky factorisation, a block of rows at a time. The factor grows in packed panels,
// where every later block reads it as the right operand of a product, so nothing is packed twice
// and the matrix is read once.
#include <atomic>

#include "providers/cpu/linalg.h"

namespace ridgeline::cpu {
namespace {

// Rows that are packed or written out together.
constexpr int64_t kBand = 8;

template <class T>
class Cholesky : public ScratchPlan {
 public:
  Cholesky(const Chain& /*chain*/, const Operands& operands, const Device& device, int threads)
      : routines_(typed_routines<PanelRoutines, T>(device)),
        n_(operands.inputs[0].shape[0]),
        width_(routines_.width),
        panel_stride_(round_up(n_, width_) * width_ + kSkew<T>),
        lefts_(routines_, *this, threads),
        panels_(add<T>(ceil_div(n_, width_) * panel_stride_)),
        lower_(add<T>(kBlock * (kBlock + kSkew<T>))),
        inverses_(add<T>(kBlock)) {}

  void run(const Call& call) {
    call_ = &call;
    triangle_ = {lower_.in<T>(call.scratch), kBlock + kSkew<T>, inverses_.in<T>(call.scratch)};
    std::fill_n(call.outputs[1].as<double>(), n_, 0.0);
    // An odd last row is computed as one of a pair.
    if (n_ % 2 != 0) std::fill_n(at(n_, n_ - 1 - (n_ - 1) % width_), width_, T{0});
    for (int64_t row = 0; row < n_; row += kBlock) {
      for_bands(row, [&](int64_t first, int64_t count) { read_rows(row, first, count); });
      if (!eliminate(row)) {
        std::fill_n(call.outputs[0].as<T>(), n_ * n_, T{0});
        return;
      }
      const int64_t right = row + kBlock;
      call.team.for_each(panels_from(right), [&](int64_t i, int) {
        const int64_t column = right + i * width_;
        routines_.substitute(triangle_, kBlock, at(row, column), at(row, next_to(column)));
      });
      for_bands(row, [&](int64_t first, int64_t count) { write_rows(row, first, count); });
    }
  }

 private:
  // `column` is the first of a panel.
  T* at(int64_t row, int64_t column) const {
    return panels_.in<T>(call_->scratch) + column / width_ * panel_stride_ + row * width_;
  }

  int64_t next_to(int64_t column) const { return column + width_ < n_ ? column + width_ : column; }
  int64_t panels_from(int64_t column) const {
    return column < n_ ? ceil_div(n_ - column, width_) : 0;
  }
  int64_t height_at(int64_t row) const { return std::min(kBlock, n_ - row); }

  template <class Body>
  void for_bands(int64_t row, const Body& body) const {
    const int64_t end = row + height_at(row);
    for_ranges(
        call_->team, ceil_div(end - row, kBand), kBand * n_, [&](int64_t begin, int64_t last, int) {
          for (int64_t first = row + begin * kBand; first < row + last * kBand; first += kBand) {
            body(first, std::min(kBand, end - first));
          }
        });
  }

  // The panels take the matrix negated; see PanelRoutinesOf::substitute.
  void read_rows(int64_t column, int64_t first, int64_t count) const {
    const double* scale = call_->inputs[1].as<double>();
    const double* shift = call_->inputs[2].as<double>();
    routines_.pack(matrix_of(call_->inputs[0]).block(first, count, column, n_ - column),
                   {.rows = scale + first, .columns = scale + column, .sign = -1},
                   at(first, column), panel_stride_);
    for (int64_t i = first; i < first + count; ++i) {
      at(i, i - i % width_)[i % width_] -= static_cast<T>(shift[i]);
    }
  }

  void write_rows(int64_t column, int64_t first, int64_t count) const {
    T* out = call_->outputs[0].as<T>();
    routines_.unpack(at(first, column), panel_stride_, count, n_ - column,
                     out + first * n_ + column, n_);
    for (int64_t i = first; i < first + count; ++i) std::fill_n(out + i * n_, i, T{0});
  }

  // Takes the rows above out of this block, and factorises its diagonal part. That is work for one
  // thread, so whoever finishes the diagonal's panels does it while the others go on.
  bool eliminate(int64_t row) {
    if (row == 0) return factorise_diagonal(row);
    const int64_t height = height_at(row);
    std::atomic<int64_t> unfinished = ceil_div(height, width_);
    bool positive = true;
    for (int64_t start = 0; start < row; start += kPassDepth<T>) {
      const int64_t depth = std::min(kPassDepth<T>, row - start);
      call_->team.for_each(panels_from(row), [&](int64_t i, int member) {
        const int64_t column = row + i * width_;
        routines_.multiply({.left = lefts_.get(at(start, row), panel_stride_, height, depth,
                                               call_->scratch, member),
                            .left_stride = LeftBlocks<T>::kStride,
                            .rows = std::min(height, column + width_ - row),
                            .depth = depth,
                            .panel = at(start, column),
                            .upcoming = at(start, next_to(column)),
                            .out = at(row, column),
                            .out_stride = width_,
                            .columns = width_});
        if (start + depth == row && column < row + height && --unfinished == 0) {
          positive = factorise_diagonal(row);
        }
      });
    }
    return positive;
  }

  bool factorise_diagonal(int64_t row) const {
    double* pivots = call_->outputs[1].as<double>();
    for (int64_t column = row; column < row + height_at(row); column += width_) {
      if (!routines_.extend(triangle_, column - row, std::min(width_, n_ - column), at(row, column),
                            pivots + column)) {
        return false;
      }
    }
    return true;
  }

  const PanelRoutinesOf<T>& routines_;
  int64_t n_;
  int64_t width_;
  int64_t panel_stride_;
  LeftBlocks<T> lefts_;
  Part panels_;
  Part lower_;
  Part inverses_;
  const Call* call_ = nullptr;
  Triangle<T> triangle_{};
};

}  // namespace

KernelSpecs cholesky_kernels() {
  const KernelSpec spec{.name = "cholesky",
                        .source = "cholesky.cpp",
                        .implements = {"Cholesky"},
                        .inputs = {Layout::kRowMajor}};
  return {linalg_kernel<Cholesky, float>(spec), linalg_kernel<Cholesky, double>(spec)};
}

}  // namespace ridgeline::cpu
