// The scatters. Each task copies a range of the data, goes through all the indices in order, and
// applies the updates that fall in its range. So no two tasks write to one place, and the result is
// that of one thread.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "base/checkpoint.h"
#include "base/dtype.h"
#include "ops/scatter.h"
#include "ops/wide.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/indexed_rows.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/loops.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// For shorter runs, reading every index in each task costs more than sharing the updates saves.
constexpr int64_t kLeastSharedRun = 16;

enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin };

struct ReductionName {
  std::string_view attribute;
  std::string_view op;
};

// In the order of Reduction.
constexpr std::array<ReductionName, 5> kReductionNames{
    {{"none", ""}, {"add", "Add"}, {"mul", "Mul"}, {"max", "Max"}, {"min", "Min"}}};

std::optional<Reduction> reduction_of(const Chain& chain) {
  const auto* found = std::ranges::find(
      kReductionNames, chain.nodes[0]->attributes.text("reduction"), &ReductionName::attribute);
  if (found == kReductionNames.end()) return std::nullopt;
  return static_cast<Reduction>(found - kReductionNames.begin());
}

bool accepts_scatter(const Chain& chain) {
  const std::optional<Reduction> reduction = reduction_of(chain);
  const DType indices = chain.inputs[1]->dtype();
  return (indices == DType::kInt32 || indices == DType::kInt64) &&
         (reduction == Reduction::kNone || (reduction && accepts_float32(chain)));
}

class Scatter : public Executor {
 public:
  explicit Scatter(const LoadContext& context)
      : node_(*context.chain.nodes[0]),
        device_(context.device),
        width_(static_cast<int64_t>(dtype_size(node_.output()->dtype()))),
        reduction_(*reduction_of(context.chain)),
        combine_(routines_for<LoopRoutines>(device_.instructions)
                     .find(kReductionNames[static_cast<size_t>(reduction_)].op)) {}

  void run(const Call& call) const override {
    copy(call.inputs[0], call.outputs[0], device_, call.team);
    if (node_.is(ops::kScatterND)) return scatter_slices(call);
    if (call.inputs[2].size() > 0) scatter_elements(call);
  }

 private:
  // The runs that start at these elements of the result are one task's to update.
  struct Range {
    int64_t begin;
    int64_t end;
  };

  template <class Body>
  static void share(const Call& call, int64_t run_length, const Body& body) {
    const int64_t size = call.outputs[0].size();
    const int64_t tasks =
        run_length < kLeastSharedRun
            ? 1
            : std::clamp<int64_t>(call.inputs[2].size() / kTaskElements, 1, call.team.threads());
    call.team.for_each(tasks, [&](int64_t task, int) {
      body(Range{size * task / tasks, size * (task + 1) / tasks});
    });
  }

  void update(const Call& call, int64_t to, int64_t from, int64_t length) const {
    std::byte* place = call.outputs[0].as<std::byte>() + to * width_;
    std::byte* updates = call.inputs[2].as<std::byte>() + from * width_;
    if (reduction_ == Reduction::kNone) {
      std::memcpy(place, updates, length * width_);
    } else if (length > 1) {
      combine_(std::array<LoopOperand, 2>{{{place}, {updates}}}.data(), {place}, 1, length);
    } else {
      float& total = *reinterpret_cast<float*>(place);
      const float term = *reinterpret_cast<const float*>(updates);
      if (reduction_ == Reduction::kAdd) {
        total += term;
      } else if (reduction_ == Reduction::kMul) {
        total *= term;
      } else if (ops::beats(term, total, reduction_ == Reduction::kMax)) {
        total = term;
      }
    }
  }

  void scatter_slices(const Call& call) const {
    const Sizes& shape = call.outputs[0].shape;
    const View& indices = call.inputs[1];
    const int64_t depth = indices.shape.back();
    const int64_t length = element_count(std::span(shape).subspan(depth));
    const int64_t count = call.inputs[2].size() / length;
    share(call, length, [&](Range range) {
      Pace pace;
      for (int64_t i = 0; i < count; ++i) {
        int64_t start = 0;
        for (int64_t axis = 0, at = i * depth; axis < depth; ++axis, ++at) {
          const int64_t index = indices.dtype == DType::kInt32 ? indices.as<int32_t>()[at]
                                                               : indices.as<int64_t>()[at];
          start = start * shape[axis] + ops::checked_index(index, shape[axis]);
        }
        start *= length;
        if (start >= range.begin && start < range.end) update(call, start, i * length, length);
        pace.add(length);
      }
    });
  }

  void scatter_elements(const Call& call) const {
    const IndexedRows rows(call.outputs[0], node_.attributes.integer("axis"), call.inputs[1],
                           call.inputs[2]);
    const int64_t count = call.inputs[2].size();
    const int64_t length = rows.row(0, count).is_run() ? rows.row_length() : 1;
    share(call, length, [&](Range range) {
      Pace pace;
      for (int64_t i = 0; i < count; i += rows.row_length()) {
        const IndexedRows::Row row = rows.row(i, count);
        rows.visit(row, row.is_run() ? 1 : row.length, [&](int64_t to, int64_t from) {
          if (to >= range.begin && to < range.end) update(call, to, from, length);
        });
        pace.add(row.length);
      }
    });
  }

  const Node& node_;
  const Device& device_;
  int64_t width_;
  Reduction reduction_;
  VectorLoop combine_;
};

KernelSpec scatter_spec(std::string name, std::string op, Layout updates) {
  return {.name = std::move(name),
          .source = "scatter.cpp",
          .implements = {std::move(op)},
          .inputs = {Layout::kStrided, updates},
          .outputs = {Layout::kRowMajor},
          .accepts = accepts_scatter,
          .load = load<Scatter>};
}

}  // namespace

KernelSpecs scatter_kernels() {
  return {scatter_spec("scatter_elements", "ScatterElements", Layout::kStrided),
          scatter_spec("scatter_nd", "ScatterND", Layout::kRowMajor)};
}

}  // namespace ridgeline::cpu
