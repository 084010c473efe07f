// MatVec, GramVec and TriangularSolve: the kernels that apply a matrix to a set of vectors.
#include "providers/cpu/vector_product.h"

namespace ridgeline::cpu {
namespace {

template <class T>
Vectors<T> vectors_of(const View& view) {
  return {view.as<T>(), view.shape[1]};
}

template <class T>
Vectors<T> cleared(const View& view) {
  std::fill_n(view.as<T>(), view.size(), T{0});
  return vectors_of<T>(view);
}

template <class T>
class MatVec : public ScratchPlan {
 public:
  MatVec(const Chain& /*chain*/, const Operands& operands, const Device& device, int threads)
      : a_(matrix_of(operands.inputs[0])),
        count_(operands.inputs[1].shape[0]),
        centred_(operands.inputs.size() == 3),
        product_(a_, count_, centred_, device, *this, threads) {}

  void run(const Call& call) const {
    product_.multiply(a_, vectors_of<T>(call.inputs[1]), 1, cleared<T>(call.outputs[0]), call,
                      centred_ ? call.inputs[2].as<double>() : nullptr);
  }

 protected:
  Matrix a_;
  int64_t count_;
  bool centred_;
  VectorProduct<T> product_;
};

template <class T>
class GramVec : public MatVec<T> {
 public:
  using MatVec<T>::MatVec;

  void run(const Call& call) const {
    const Matrix& a = this->a_;
    const VectorProduct<T>& product = this->product_;
    const Vectors<T> v = vectors_of<T>(call.inputs[1]);
    const Vectors<T> offset = vectors_of<T>(call.inputs[2]);
    const T* weights = call.inputs[3].as<T>();
    const Vectors<T> u = cleared<T>(call.outputs[0]);
    const Vectors<T> back = cleared<T>(call.outputs[1]);
    const auto weigh = [&](int64_t row, int64_t rows) {
      for (int64_t k = 0; k < this->count_; ++k) {
        for (int64_t i = row; i < row + rows; ++i) u[k][i] = offset[k][i] + weights[i] * u[k][i];
      }
    };
    if (product.streams() && a.column_stride == 1) {
      // Both products use a few rows while they are in cache.
      product.add_rows(a, u, 1, back, call, [&](int64_t row, int64_t rows) {
        product.dot_rows(a.band(row, rows), v, 1, u.from(row));
        weigh(row, rows);
      });
      return;
    }
    product.multiply(a, v, 1, u, call);
    weigh(0, a.rows);
    product.multiply(a.transposed(), u, 1, back, call);
  }
};

// Halves the triangle until it is small, so that nearly all the work is in products.
template <class T>
class TriangularSolve : public MatVec<T> {
 public:
  TriangularSolve(const Chain& chain, const Operands& operands, const Device& device, int threads)
      : MatVec<T>(chain, operands, device, threads),
        transposed_(chain.nodes[0]->attributes.integer("transposed") != 0) {}

  void run(const Call& call) const {
    std::copy_n(call.inputs[1].as<T>(), call.inputs[1].size(), call.outputs[0].as<T>());
    solve(0, this->a_.rows, vectors_of<T>(call.outputs[0]), call);
  }

 private:
  static constexpr int64_t kLeaf = 16;

  void solve(int64_t begin, int64_t end, Vectors<T> x, const Call& call) const {
    if (end - begin <= kLeaf) return solve_leaf(begin, end, x, call);
    const int64_t middle = begin + round_up((end - begin) / 2, kLeaf);
    const Matrix corner = this->a_.block(begin, middle - begin, middle, end - middle);
    if (transposed_) {
      solve(middle, end, x, call);
      this->product_.multiply(corner, x.from(middle), -1, x.from(begin), call);
      solve(begin, middle, x, call);
    } else {
      solve(begin, middle, x, call);
      this->product_.multiply(corner.transposed(), x.from(begin), -1, x.from(middle), call);
      solve(middle, end, x, call);
    }
  }

  // Each unknown is taken out of all the others at once, which leaves no long chain to wait for.
  void solve_leaf(int64_t begin, int64_t end, Vectors<T> vectors, const Call& call) const {
    const T* u = call.inputs[0].as<T>();
    const int64_t n = this->a_.rows;
    for_ranges(call.team, this->count_, kLeaf * kLeaf, [&](int64_t first, int64_t last, int) {
      for (int64_t k = first; k < last; ++k) {
        T* x = vectors[k];
        for (int64_t step = begin; step < end; ++step) {
          const int64_t i = transposed_ ? begin + end - 1 - step : step;
          const T known = x[i] /= u[i * n + i];
          if (transposed_) {
            for (int64_t j = begin; j < i; ++j) x[j] -= known * u[j * n + i];
          } else {
            for (int64_t j = i + 1; j < end; ++j) x[j] -= known * u[i * n + j];
          }
        }
      }
    });
  }

  bool transposed_;
};

KernelSpec spec_of(std::string name, std::string op, Layout matrix) {
  return {.name = std::move(name),
          .source = "matvec.cpp",
          .implements = {std::move(op)},
          .inputs = {matrix, Layout::kRowMajor},
          .families = {"matvec"}};
}

}  // namespace

KernelSpecs matvec_kernels() {
  const KernelSpec solve = spec_of("trsm", "TriangularSolve", Layout::kRowMajor);
  return {linalg_kernel<MatVec, double>(spec_of("matvec", "MatVec", Layout::kStrided)),
          linalg_kernel<GramVec, double>(spec_of("gramvec", "GramVec", Layout::kStrided)),
          linalg_kernel<TriangularSolve, float>(solve),
          linalg_kernel<TriangularSolve, double>(solve)};
}

}  // namespace ridgeline::cpu
