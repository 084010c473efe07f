// Dynamic quantisation takes two passes: one finds the range, and one writes the codes. A kernel
// that makes the values itself can find their range while they are hot.
#pragma once

#include "plan/kernel.h"
#include "providers/cpu/simd/quantize.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {

// A range for each member of a team, in a call's scratch.
class MemberRanges {
 public:
  MemberRanges(const ScratchPlan::Part& part, const Call& call, const Device& device);

  void extend(int member, RowsOf<const float> values, int64_t rows, int64_t columns) const;

  // Writes the call's three outputs for `values`, which the ranges must cover by now.
  void quantize(const View& values) const;

 private:
  ScratchPlan::Part part_;
  const Call& call_;
  const QuantizeRoutines& routines_;
};

}  // namespace ridgeline::cpu
