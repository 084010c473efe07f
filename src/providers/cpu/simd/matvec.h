// Products of a matrix with one vector, at the speed of memory. The matrix's rows are contiguous.
// With floats for vectors, it holds floats too.
#pragma once

#include "providers/cpu/simd/matrix.h"

namespace ridgeline::cpu {

// Rows that share each load of the vector. They are as many streams from memory.
inline constexpr int kRowsAtOnce = 4;

template <class T>
struct MatVecRoutinesOf {
  // out[i] += sign · (row i · v). A sum runs in as many lanes as fill a cache line, whatever the
  // vector width, and in chunks of a fixed length.
  void (*dot_rows)(const Matrix& a, const T* v, T sign, T* out);

  // out += Σ v[i] · row i, as one chain of FMAs in the order of the rows.
  void (*add_rows)(const Matrix& a, const T* v, T* out);
};

struct MatVecRoutines {
  MatVecRoutinesOf<float> floats;
  MatVecRoutinesOf<double> doubles;

  static const MatVecRoutines avx512, avx2, baseline, neon;
};

}  // namespace ridgeline::cpu
