#include "providers/cpu/vector_product.h"

#include "device/tuning.h"

namespace ridgeline::cpu {
namespace {

// Beyond this many vectors, packing the matrix costs less than it saves.
constexpr int64_t kMaxStreamed = 8;

// Rows are added up in chains, chains within a part, and then the parts, each of which is a task.
// The shape alone decides these cuts.
constexpr int64_t kChainRows = 256;
constexpr int64_t kMinPartRows = 64;
constexpr int64_t kMinPartElements = int64_t{1} << 14;
constexpr int64_t kMaxParts = 32;

int64_t parts_of(const Matrix& a) {
  return std::clamp<int64_t>(std::min(a.rows / kMinPartRows, a.rows * a.columns / kMinPartElements),
                             1, kMaxParts);
}

template <class T>
void add_to(T* to, T sign, const T* from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += sign * from[i];
}

}  // namespace

template <class T>
VectorProduct<T>::VectorProduct(const Matrix& a, int64_t count, bool centred, const Device& device,
                                ScratchPlan& plan, int threads)
    : panels_(typed_routines<PanelRoutines, T>(device)),
      rows_(typed_routines<MatVecRoutines, T>(device)),
      count_(count),
      streams_(count <= kMaxStreamed && !centred),
      group_elements_(device.tuning->matvec.group_elements),
      packed_columns_(round_up(device.tuning->matvec.packed_columns, panels_.width)) {
  if (!streams() || (a.row_stride != 1 && a.column_stride != 1)) {
    packed_ = plan.add<T>(kPassDepth<T> * packed_columns_, threads);
    return;
  }
  const Matrix lying = a.column_stride == 1 ? a : a.transposed();
  chains_ = plan.add<T>(count * lying.columns, threads);
  partials_ = plan.add<T>(count * lying.columns, static_cast<int>(parts_of(lying)));
}

template <class T>
int64_t VectorProduct<T>::group_of(const Matrix& a) const {
  return std::min(
      round_up(1 + (group_elements_ - 1) / std::max<int64_t>(a.columns, 1), kRowsAtOnce),
      kChainRows);
}

template <class T>
void VectorProduct<T>::multiply(const Matrix& a, Vectors<T> v, T sign, Vectors<T> out,
                                const Call& call, const double* centre) const {
  if (streams() && a.column_stride == 1) {
    const int64_t group = group_of(a);
    for_ranges(call.team, ceil_div(a.rows, group), group * a.columns / 4,
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t row = begin * group; row < end * group; row += group) {
                   dot_rows(a.band(row, std::min(group, a.rows - row)), v, sign, out.from(row));
                 }
               });
  } else if (streams() && a.row_stride == 1) {
    add_rows(a.transposed(), v, sign, out, call);
  } else {
    multiply_packed(a.transposed(), {.centre = centre}, v, sign, out, call);
  }
}

template <class T>
void VectorProduct<T>::dot_rows(const Matrix& a, Vectors<T> v, T sign, Vectors<T> out) const {
  for (int64_t k = 0; k < count_; ++k) rows_.dot_rows(a, v[k], sign, out[k]);
}

template <class T>
void VectorProduct<T>::add_rows(const Matrix& a, Vectors<T> v, T sign, Vectors<T> out,
                                const Call& call, const Prepare& prepare) const {
  const int64_t parts = parts_of(a);
  const int64_t group = group_of(a);
  const int64_t n = a.columns;
  const auto partial = [&](int64_t part) {
    return partials_.in<T>(call.scratch, static_cast<int>(part));
  };
  call.team.for_each(parts, [&](int64_t part, int member) {
    const int64_t first = a.rows * part / parts;
    const int64_t last = a.rows * (part + 1) / parts;
    for (int64_t start = first; start == first || start < last; start += kChainRows) {
      T* chain = start == first ? partial(part) : chains_.in<T>(call.scratch, member);
      std::fill_n(chain, count_ * n, T{0});
      const int64_t end = std::min(start + kChainRows, last);
      for (int64_t row = start; row < end; row += group) {
        const Matrix band = a.band(row, std::min(group, end - row));
        if (prepare) prepare(row, band.rows);
        for (int64_t k = 0; k < count_; ++k) rows_.add_rows(band, v[k] + row, chain + k * n);
      }
      if (start != first) add_to(partial(part), T{1}, chain, count_ * n);
    }
  });
  for_ranges(call.team, n, parts * count_ / 2, [&](int64_t begin, int64_t end, int) {
    for (int64_t k = 0; k < count_; ++k) {
      for (int64_t part = 0; part < parts; ++part) {
        add_to(out[k] + begin, sign, partial(part) + k * n + begin, end - begin);
      }
    }
  });
}

// out += sign · v·b
template <class T>
void VectorProduct<T>::multiply_packed(const Matrix& b, const Scaling& scaling, Vectors<T> v,
                                       T sign, Vectors<T> out, const Call& call) const {
  const int64_t width = panels_.width;
  const int64_t panel_stride = kPassDepth<T> * width;
  const int64_t across = ceil_div(b.columns, packed_columns_);
  const int64_t blocks = ceil_div(count_, kBlock / 2);
  // Tasks that share columns pack them each, so the vectors are divided only to fill the team.
  const int64_t down =
      std::min(blocks, ceil_div(2 * call.team.threads(), std::max<int64_t>(across, 1)));
  call.team.for_each(across * down, [&](int64_t task, int member) {
    T* packed = packed_.in<T>(call.scratch, member);
    const int64_t column = task / down * packed_columns_;
    const int64_t columns = std::min(packed_columns_, b.columns - column);
    for (int64_t start = 0; start < b.rows; start += kPassDepth<T>) {
      const int64_t depth = std::min(kPassDepth<T>, b.rows - start);
      panels_.pack(b.block(start, depth, column, columns), scaling.from(start, column), packed,
                   panel_stride);
      for (int64_t block = task % down; block < blocks; block += down) {
        const int64_t first = count_ * block / blocks;
        for (int64_t i = 0; i < columns; i += width) {
          const T* panel = packed + i / width * panel_stride;
          panels_.multiply({.left = v[first] + start,
                            .left_stride = v.stride,
                            .rows = count_ * (block + 1) / blocks - first,
                            .depth = depth,
                            .panel = panel,
                            .upcoming = panel,
                            .out = out[first] + column + i,
                            .out_stride = out.stride,
                            .columns = std::min(width, columns - i),
                            .sign = sign});
        }
      }
    }
  });
}

template class VectorProduct<float>;
template class VectorProduct<double>;

}  // namespace ridgeline::cpu
