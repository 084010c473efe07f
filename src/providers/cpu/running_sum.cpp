// CumSum. In memory the tensor is [outer, axis, inner], and a task takes a strip of inner columns
// along the whole axis. Floats are added up in double precision, as the reference does.
#include <algorithm>
#include <array>
#include <cstring>

#include "providers/cpu/kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// A cache line of floats, whose totals fit the registers.
constexpr int64_t kRunningColumns = 16;

template <class T, class Total>
class RunningSum : public Executor {
 public:
  explicit RunningSum(const LoadContext& context)
      : axis_(context.chain.nodes[0]->attributes.integer("axis")),
        exclusive_(context.chain.nodes[0]->attributes.integer("exclusive") != 0),
        reverse_(context.chain.nodes[0]->attributes.integer("reverse") != 0) {}

  void run(const Call& call) const override {
    const View& out = call.outputs[0];
    const int64_t length = out.shape[axis_];
    const int64_t inner = element_count(std::span(out.shape).subspan(axis_ + 1));
    const int64_t strips = ceil_div(inner, kRunningColumns);
    const int64_t step = reverse_ ? -inner : inner;
    for_ranges(call.team, out.size() / length / inner * strips,
               length * std::min(inner, kRunningColumns), [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t column = i % strips * kRunningColumns;
                   const int64_t first =
                       (i / strips * length + (reverse_ ? length - 1 : 0)) * inner + column;
                   const T* from = call.inputs[0].as<T>() + first;
                   T* to = out.as<T>() + first;
                   if (column + kRunningColumns <= inner) {
                     add_up<kRunningColumns>(from, to, length, step);
                     continue;
                   }
                   for (int64_t j = 0; j < inner - column; ++j) {
                     add_up<1>(from + j, to + j, length, step);
                   }
                 }
               });
  }

 private:
  template <int64_t kColumns>
  void add_up(const T* from, T* to, int64_t length, int64_t step) const {
    if (exclusive_) {
      std::fill_n(to, kColumns, T{0});
      if (--length == 0) return;
      to += step;
    }
    std::array<Total, kColumns> totals{};
    for (int64_t i = 0; i < length; ++i) {
      std::array<T, kColumns> row;
      for (int64_t j = 0; j < kColumns; ++j) {
        totals[j] += from[i * step + j];
        row[j] = static_cast<T>(totals[j]);
      }
      std::memcpy(to + i * step, row.data(), sizeof row);
    }
  }

  int64_t axis_;
  bool exclusive_;
  bool reverse_;
};

// Null for a type without a kernel. Unsigned sums wrap to the right bits for either sign.
auto running_sum_for(const Chain& chain) {
  const DType dtype = chain.inputs[0]->dtype();
  return dtype == DType::kFloat32 ? load<RunningSum<float, double>>
         : dtype == DType::kInt64 ? load<RunningSum<uint64_t, uint64_t>>
         : dtype == DType::kInt32 ? load<RunningSum<uint32_t, uint32_t>>
                                  : nullptr;
}

}  // namespace

KernelSpecs running_sum_kernels() {
  return {
      {.name = "running_sum",
       .source = "running_sum.cpp",
       .implements = {"CumSum"},
       .inputs = {Layout::kRowMajor},
       .outputs = {Layout::kRowMajor},
       .accepts = [](const Chain& chain) { return running_sum_for(chain) != nullptr; },
       .load = [](const LoadContext& context) { return running_sum_for(context.chain)(context); }}};
}

}  // namespace ridgeline::cpu
