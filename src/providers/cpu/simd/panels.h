// The inner loops of the Gram matrix, the Cholesky factorisation and products with many vectors.
// They use the register tile and the panels of gemm.h, in floats and in doubles.
#pragma once

#include <cstdint>

#include "providers/cpu/simd/matrix.h"

namespace ridgeline::cpu {

// An element is packed as (element − centre[column]) · columns[column] · (sign · rows[row]),
// computed in doubles. A null list leaves its term out.
struct Scaling {
  const double* rows = nullptr;
  const double* centre = nullptr;
  const double* columns = nullptr;
  double sign = 1;

  // For the block that starts at this row and column.
  Scaling from(int64_t row, int64_t column) const {
    const auto at = [](const double* list, int64_t i) { return list != nullptr ? list + i : list; };
    return {at(rows, row), at(centre, column), at(columns, column), sign};
  }
};

// out += sign · left × panel. Each product is one chain of FMAs from zero, and is added last.
template <class T>
struct PanelProduct {
  const T* left;
  int64_t left_stride;
  int64_t rows;
  int64_t depth;
  const T* panel;
  const T* upcoming;  // The panel to prefetch meanwhile.
  T* out;
  int64_t out_stride;
  int64_t columns;  // At most the panel's width.
  T sign = 1;
};

// A diagonal block of a Cholesky factor U, as far as it is known.
template <class T>
struct Triangle {
  T* lower;  // Uᵀ.
  int64_t stride;
  T* inverses;  // −1 over the diagonal.
};

template <class T>
struct PanelRoutinesOf {
  int64_t width;

  // Into as many panels as it takes, the last one padded with zeros.
  void (*pack)(const Matrix& from, const Scaling& scaling, T* panels, int64_t panel_stride);

  void (*unpack)(const T* panels, int64_t panel_stride, int64_t rows, int64_t columns, T* out,
                 int64_t out_stride);

  // Turns each column of a panel into a row of `depth` elements.
  void (*transpose)(const T* panel, int64_t depth, T* out, int64_t out_stride);

  void (*multiply)(const PanelProduct<T>& product);

  // The last two take the negative of what remains to be factorised, so that products only add.
  // Each element continues one chain of FMAs in order of depth, whatever the panel's width.

  // Turns an even number of rows of a panel that lies right of the triangle into rows of U.
  void (*substitute)(const Triangle<T>& triangle, int64_t rows, T* panel, const T* upcoming);

  // The same for the panel that holds the triangle's next `columns` columns, from column `first`
  // on, and extends the triangle by them. Stops at a pivot that is not positive, with false.
  bool (*extend)(const Triangle<T>& triangle, int64_t first, int64_t columns, T* panel,
                 double* pivots);
};

struct PanelRoutines {
  PanelRoutinesOf<float> floats;
  PanelRoutinesOf<double> doubles;

  static const PanelRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
