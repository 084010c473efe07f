#include "providers/cpu/dynamic_quantize.h"

#include <array>
#include <cmath>

#include "ops/quantize.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"

namespace ridgeline::cpu {
namespace {

// Tasks start on multiples of this, so that no two write to one cache line.
constexpr int64_t kCodeGranule = 64;

// Calls `body(values, count, offset, member)` on contiguous runs of `values`, in the order in which
// the dense `codes` lie, where a run's own start at `offset`.
template <class Body>
void for_runs(const View& values, const View& codes, Team& team, const Body& body) {
  const LoopNest nest =
      LoopNest::in_memory_order(codes.shape, std::array{codes.strides, values.strides});
  const int64_t size = codes.size();
  const int64_t stride = nest.strides[1].back();
  for_ranges(team, ceil_div(size, kCodeGranule), kCodeGranule,
             [&](int64_t begin, int64_t end, int member) {
               std::array<float, 1024> gathered;
               end = std::min(end * kCodeGranule, size);
               for (int64_t at = begin * kCodeGranule, count = 0; at < end; at += count) {
                 const float* from = values.as<float>() + nest.offset(1, at);
                 count = std::min(end - at, nest.row_length() - at % nest.row_length());
                 if (stride != 1) {
                   count = std::min(count, std::ssize(gathered));
                   copy_elements(from, stride, gathered.data(), 1, count, sizeof(float));
                 }
                 body(stride == 1 ? from : gathered.data(), count, at, member);
               }
             });
}

struct RangeScratch : ScratchPlan {
  RangeScratch(const Chain& /*chain*/, const Operands& /*operands*/, const Device& /*device*/,
               int threads)
      : ranges(add<ValueRange>(1, threads)) {}

  Part ranges;
};

class DynamicQuantize : public Executor {
 public:
  explicit DynamicQuantize(const LoadContext& context)
      : chain_(context.chain), device_(context.device) {}

  void run(const Call& call) const override {
    const RangeScratch scratch(chain_, call, device_, call.team.threads());
    const MemberRanges ranges(scratch.ranges, call, device_);
    for_runs(call.inputs[0], call.outputs[0], call.team,
             [&](const float* values, int64_t count, int64_t, int member) {
               ranges.extend(member, {values}, 1, count);
             });
    ranges.quantize(call.inputs[0]);
  }

 private:
  const Chain& chain_;
  const Device& device_;
};

}  // namespace

MemberRanges::MemberRanges(const ScratchPlan::Part& part, const Call& call, const Device& device)
    : part_(part), call_(call), routines_(routines_for<QuantizeRoutines>(device.instructions)) {
  for (int member = 0; member < call.team.threads(); ++member) {
    *part_.in<ValueRange>(call.scratch, member) = {};
  }
}

void MemberRanges::extend(int member, RowsOf<const float> values, int64_t rows,
                          int64_t columns) const {
  routines_.extend_range(values, rows, columns, *part_.in<ValueRange>(call_.scratch, member));
}

void MemberRanges::quantize(const View& values) const {
  ValueRange all;
  for (int member = 0; member < call_.team.threads(); ++member) {
    const ValueRange& own = *part_.in<ValueRange>(call_.scratch, member);
    if (own.least < all.least || std::isnan(own.least)) all.least = own.least;
    all.greatest = std::max(all.greatest, own.greatest);
  }
  const auto found = ops::DynamicScale::of(all.least, all.greatest);
  const View& codes = call_.outputs[0];
  const View& scale = call_.outputs[1];
  const View& zero = call_.outputs[2];
  *scale.as<float>() = found.scale;
  *zero.as<uint8_t>() = found.zero;

  const VectorLoop loop = routines_.find(ops::kQuantize.name, false);
  for_runs(values, codes, call_.team, [&](const float* from, int64_t count, int64_t offset, int) {
    const std::array<LoopOperand, 3> inputs{
        {{reinterpret_cast<std::byte*>(const_cast<float*>(from))},
         {scale.as<std::byte>(), 0, true},
         {zero.as<std::byte>(), 0, true}}};
    loop(inputs.data(), {codes.as<std::byte>() + offset}, 1, count);
  });
}

KernelSpecs dynamic_quantize_kernels() {
  return {{.name = "dynamic_quantize",
           .source = "dynamic_quantize.cpp",
           .implements = {"DynamicQuantize"},
           .inputs = {Layout::kStrided},
           .outputs = {Layout::kStrided},
           .accepts = accepts_any,
           .load = load<DynamicQuantize>,
           .scratch_bytes = bytes_of<RangeScratch>,
           .determinism = Determinism::kRepeatable}};
}

}  // namespace ridgeline::cpu
