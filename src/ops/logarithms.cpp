#include "ops/logarithms.h"

#include <limits>

#include "ops/elementwise.h"
#include "ops/reduce.h"

namespace ridgeline::ops {

Value* log_one_plus(Builder& builder, Value* x) {
  Value* one = builder.scalar(x->dtype(), 1);
  Value* infinity = builder.scalar(x->dtype(), std::numeric_limits<double>::infinity());
  // The factor x / (sum - 1) undoes the rounding of the sum.
  Value* sum = builder.add(kAdd, {x, one});
  Value* corrected = builder.add(
      kMul, {builder.add(kLog, {sum}), builder.add(kDiv, {x, builder.add(kSub, {sum, one})})});
  Value* extreme =
      builder.add(kOr, {builder.add(kEqual, {sum, one}), builder.add(kEqual, {x, infinity})});
  return builder.add(kWhere, {extreme, x, corrected});
}

Value* log_softmax_of_shifted(Builder& builder, Value* shifted, int64_t axis) {
  const DType dtype = shifted->dtype();
  const auto total = [&](Value* x) { return reduce(builder, kReduceSum, x, {axis}); };
  // The peak's own term of 1 stays out of the sum, where it would drown the small ones.
  Value* zero = builder.scalar(dtype, 0);
  Value* below = builder.add(kLess, {shifted, zero});
  Value* small = builder.add(kWhere, {below, builder.add(kExp, {shifted}), zero});
  Value* peaks = cast(builder, builder.add(kNot, {below}), dtype);
  Value* ties = builder.add(kSub, {total(peaks), builder.scalar(dtype, 1)});
  return builder.add(kSub,
                     {shifted, log_one_plus(builder, builder.add(kAdd, {total(small), ties}))});
}

}  // namespace ridgeline::ops
