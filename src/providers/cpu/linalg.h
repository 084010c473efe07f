// What the kernels of linear algebra share. Each is a class template over float or double, with a
// constructor that lays out its scratch and a run().
#pragma once

#include <algorithm>
#include <type_traits>

#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/panels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {

// These two decide where sums are cut, and so the bits: no device may choose them.

// Rows of the result that are worked on together. Whole tiles and panels on any instruction set.
inline constexpr int64_t kBlock = 192;

// The depth of one pass, at which a block of left rows fills 300 KB of L2. Adding up short chains
// is also more accurate than one long chain.
template <class T>
inline constexpr int64_t kPassDepth = 1536 / sizeof(T);

// Added to a stride that may be a power of two, so that rows do not meet in the same cache sets.
template <class T>
inline constexpr int64_t kSkew = os::kCacheLine / sizeof(T);

inline Matrix matrix_of(const View& view) {
  return {view.data,       view.dtype == DType::kFloat64,
          view.shape[0],   view.shape[1],
          view.strides[0], view.strides[1]};
}

template <class Routines, class T>
const auto& typed_routines(const Device& device) {
  const auto& routines = routines_for<Routines>(device.instructions);
  if constexpr (std::is_same_v<T, float>) {
    return routines.floats;
  } else {
    return routines.doubles;
  }
}

// The left operand of products of panels with one another: a block of their columns, as rows. Each
// member transposes it for itself, which costs little more than fetching another core's copy.
template <class T>
class LeftBlocks {
 public:
  static constexpr int64_t kStride = kPassDepth<T> + kSkew<T>;

  LeftBlocks(const PanelRoutinesOf<T>& routines, ScratchPlan& plan, int threads)
      : routines_(routines), part_(plan.add<T>(kBlock * kStride, threads)), held_(threads) {}

  // Call it when the panels change.
  void forget() { std::ranges::fill(held_, nullptr); }
  void forget(int member) { held_[member] = nullptr; }

  const T* get(const T* panels, int64_t panel_stride, int64_t columns, int64_t depth,
               std::byte* scratch, int member) {
    T* left = part_.in<T>(scratch, member);
    if (held_[member] == panels) return left;
    held_[member] = panels;
    for (int64_t i = 0; i * routines_.width < columns; ++i) {
      routines_.transpose(panels + i * panel_stride, depth, left + i * routines_.width * kStride,
                          kStride);
    }
    return left;
  }

 private:
  const PanelRoutinesOf<T>& routines_;
  ScratchPlan::Part part_;
  std::vector<const T*> held_;
};

template <class Work>
class LinalgExecutor : public Executor {
 public:
  explicit LinalgExecutor(const LoadContext& context)
      : chain_(context.chain), device_(context.device) {}

  void run(const Call& call) const override {
    Work(chain_, call, device_, call.team.threads()).run(call);
  }

 private:
  const Chain& chain_;
  const Device& device_;
};

// Completes `spec` for the kernel whose first output has elements of type T.
template <template <class> class Work, class T>
KernelSpec linalg_kernel(KernelSpec spec) {
  spec.name += std::is_same_v<T, float> ? "_f32" : "_f64";
  spec.unit = std::is_same_v<T, float> ? ComputeUnit::kFp32 : ComputeUnit::kFp64;
  spec.outputs = {Layout::kRowMajor};
  spec.accepts = [](const Chain& chain) { return chain.outputs[0]->dtype() == kDTypeOf<T>; };
  spec.load = load<LinalgExecutor<Work<T>>>;
  spec.scratch_bytes = bytes_of<Work<T>>;
  return spec;
}

}  // namespace ridgeline::cpu
