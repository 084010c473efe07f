// The product of a matrix with a set of vectors, for float or double. A few vectors stream the
// matrix from memory as it lies; many go through packed panels.
#pragma once

#include <functional>

#include "providers/cpu/linalg.h"
#include "providers/cpu/simd/matvec.h"

namespace ridgeline::cpu {

template <class T>
struct Vectors {
  T* data;
  int64_t stride;

  T* operator[](int64_t index) const { return data + index * stride; }
  Vectors from(int64_t element) const { return {data + element, stride}; }
};

template <class T>
class VectorProduct {
 public:
  // Sets the factors of some rows, just before those rows are added up.
  using Prepare = std::function<void(int64_t row, int64_t rows)>;

  // Reserves scratch for `count` vectors and any block of `a`, transposed or not. A `centred`
  // product subtracts a centre from the matrix, which only packing can do.
  VectorProduct(const Matrix& a, int64_t count, bool centred, const Device& device,
                ScratchPlan& plan, int threads);

  bool streams() const { return streams_; }

  // out += sign · v·(a − centre)ᵀ, with an element of `centre` for each row of `a`.
  void multiply(const Matrix& a, Vectors<T> v, T sign, Vectors<T> out, const Call& call,
                const double* centre = nullptr) const;

  // out += sign · v·a, for contiguous rows and few enough vectors to stream.
  void add_rows(const Matrix& a, Vectors<T> v, T sign, Vectors<T> out, const Call& call,
                const Prepare& prepare = nullptr) const;

  // multiply() on the calling thread, under the same conditions.
  void dot_rows(const Matrix& a, Vectors<T> v, T sign, Vectors<T> out) const;

 private:
  // Rows that stay in the inner caches while each vector meets them.
  int64_t group_of(const Matrix& a) const;

  void multiply_packed(const Matrix& b, const Scaling& scaling, Vectors<T> v, T sign,
                       Vectors<T> out, const Call& call) const;

  const PanelRoutinesOf<T>& panels_;
  const MatVecRoutinesOf<T>& rows_;
  int64_t count_;
  bool streams_;
  int64_t group_elements_;
  int64_t packed_columns_;
  ScratchPlan::Part packed_;
  ScratchPlan::Part chains_;
  ScratchPlan::Part partials_;
};

}  // namespace ridgeline::cpu
