// The gathers. Each copies runs of elements, by width, from places that indices choose.
#include <cstring>
#include <utility>

#include "base/dtype.h"
#include "ops/indexing.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// Finding a run costs about as much as copying this many elements.
constexpr int64_t kLookupElements = 16;

int64_t size_between(const View& view, int64_t first, int64_t end) {
  return element_count(std::span(view.shape).subspan(first, end - first));
}

// The position that index `i` of the call means along an axis of the data.
int64_t position(const Call& call, int64_t i, int64_t axis) {
  const View& indices = call.inputs[1];
  const int64_t index =
      indices.dtype == DType::kInt32 ? indices.as<int32_t>()[i] : indices.as<int64_t>()[i];
  return ops::checked_index(index, call.inputs[0].shape[axis]);
}

// Fills the output with runs of `length` elements; run i starts at element `source(i)` of the data.
template <class Source>
void copy_runs(const Call& call, int64_t length, const Source& source) {
  const View& out = call.outputs[0];
  const auto width = static_cast<int64_t>(dtype_size(out.dtype));
  for_ranges(call.team, out.size() / length, length + kLookupElements,
             [&](int64_t begin, int64_t end, int) {
               for (int64_t i = begin; i < end; ++i) {
                 std::memcpy(out.as<std::byte>() + i * length * width,
                             call.inputs[0].as<std::byte>() + source(i) * width, length * width);
               }
             });
}

void gather(const Call& call, int64_t axis) {
  const View& data = call.inputs[0];
  const int64_t length = size_between(data, axis + 1, data.rank());
  const int64_t count = call.inputs[1].size();
  copy_runs(call, length, [&](int64_t i) {
    return (i / count * data.shape[axis] + position(call, i % count, axis)) * length;
  });
}

void gather_elements(const Call& call, int64_t axis) {
  Sizes strides = row_major_strides(call.inputs[0].shape);
  const int64_t step = std::exchange(strides[axis], 0);
  const LoopNest nest = LoopNest::merged(call.outputs[0].shape, {&strides, 1});
  copy_runs(call, 1, [&](int64_t i) { return nest.offset(0, i) + position(call, i, axis) * step; });
}

void gather_nd(const Call& call, int64_t batch_axes) {
  const View& data = call.inputs[0];
  const View& indices = call.inputs[1];
  const int64_t depth = indices.shape.back();
  const int64_t length = size_between(data, batch_axes + depth, data.rank());
  const int64_t per_batch = size_between(indices, batch_axes, indices.rank() - 1);
  copy_runs(call, length, [&](int64_t i) {
    int64_t offset = i / per_batch;
    for (int64_t d = 0; d < depth; ++d) {
      offset = offset * data.shape[batch_axes + d] + position(call, i * depth + d, batch_axes + d);
    }
    return offset * length;
  });
}

class Gather : public Executor {
 public:
  using Function = void (*)(const Call& call, int64_t parameter);

  Gather(Function function, int64_t parameter) : function_(function), parameter_(parameter) {}

  void run(const Call& call) const override { function_(call, parameter_); }

 private:
  Function function_;
  int64_t parameter_;
};

KernelSpec spec(std::string name, std::string op, Gather::Function function,
                const char* attribute) {
  return {std::move(name),
          "gather.cpp",
          {std::move(op)},
          {Layout::kRowMajor},
          {Layout::kRowMajor},
          accepts_any,
          [=](const LoadContext& context) {
            return std::make_unique<Gather>(function,
                                            context.chain.nodes[0]->attributes.integer(attribute));
          }};
}

}  // namespace

KernelSpecs gather_kernels() {
  return {spec("gather", "Gather", gather, "axis"),
          spec("gather_elements", "GatherElements", gather_elements, "axis"),
          spec("gather_nd", "GatherND", gather_nd, "batch_dims")};
}

}  // namespace ridgeline::cpu
