#include "ops/registry.h"

#include <algorithm>
#include <mutex>

#include "base/fail.h"
#include "base/os/fork.h"
#include "ops/composite.h"
#include "ops/decoder.h"
#include "ops/dequantize.h"
#include "ops/elementwise.h"
#include "ops/entropy.h"
#include "ops/indexing.h"
#include "ops/linalg.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/recode.h"
#include "ops/recurrence.h"
#include "ops/reduce.h"
#include "ops/resample.h"
#include "ops/sample.h"
#include "ops/scatter.h"
#include "ops/sources.h"
#include "ops/transforms.h"
#include "ops/window.h"

namespace ridgeline::ops {
namespace {

struct Registry {
  const Op* find(std::string_view name) const {
    const auto found = std::ranges::find(ops, name, &Op::name);
    return found == ops.end() ? nullptr : *found;
  }

  std::mutex mutex;
  std::vector<const Op*> ops{&kDims,
                             &kIota,
                             &kEntropy,
                             &kNeg,
                             &kAbs,
                             &kSign,
                             &kSqrt,
                             &kExp,
                             &kLog,
                             &kTanh,
                             &kErf,
                             &kSigmoid,
                             &kFloor,
                             &kCeil,
                             &kRound,
                             &kSin,
                             &kCos,
                             &kTan,
                             &kAsin,
                             &kAcos,
                             &kAtan,
                             &kSinh,
                             &kCosh,
                             &kAsinh,
                             &kAcosh,
                             &kAtanh,
                             &kGelu,
                             &kGeluTanh,
                             &kSilu,
                             &kAdd,
                             &kSub,
                             &kMul,
                             &kDiv,
                             &kPow,
                             &kMod,
                             &kFmod,
                             &kMin,
                             &kMax,
                             &kNot,
                             &kAnd,
                             &kOr,
                             &kXor,
                             &kShiftLeft,
                             &kShiftRight,
                             &kEqual,
                             &kLess,
                             &kLessOrEqual,
                             &kIsNaN,
                             &kWhere,
                             &kCast,
                             &kNarrowCast,
                             &kBitCast,
                             &kUnpackBits,
                             &kDequantize,
                             &kElementwise,
                             &kReshape,
                             &kTranspose,
                             &kBroadcast,
                             &kSlice,
                             &kConcat,
                             &kPad,
                             &kGather,
                             &kGatherElements,
                             &kGatherND,
                             &kScatterElements,
                             &kScatterND,
                             &kReduceSum,
                             &kReduceMean,
                             &kReduceProd,
                             &kReduceMin,
                             &kReduceMax,
                             &kArgMin,
                             &kArgMax,
                             &kTopIndices,
                             &kCumSum,
                             &kCumProd,
                             &kLogCumSumExp,
                             &kQuantize,
                             &kRequantize,
                             &kDequantizeByte,
                             &kDynamicQuantize,
                             &kIntegerMatMul,
                             &kIntegerConv,
                             &kMatMul,
                             &kConv,
                             &kMaxPool,
                             &kMaxPoolIndices,
                             &kAveragePool,
                             &kResample,
                             &kSample,
                             &kRegionPool,
                             &kFourier,
                             &kDeterminant,
                             &kRecurrence,
                             &kLinearRecurrence,
                             &kSoftmax,
                             &kLayerNorm,
                             &kRmsNorm,
                             &kAttention,
                             &kRotaryEmbedding,
                             &kCacheWrite,
                             &kCachedAttention,
                             &kMixtureOfExperts,
                             &kGram,
                             &kCholesky,
                             &kTriangularSolve,
                             &kMatVec,
                             &kGramVec,
                             &kOpaque};
};

Registry& registry() {
  static Registry instance;
  return instance;
}

}  // namespace

constinit const Op kOpaque{.name = "Opaque", .min_inputs = 0, .max_inputs = Op::kAny};

void register_op(const Op& op) {
  const os::Lock lock(registry().mutex);
  if (registry().find(op.name) != nullptr) {
    fail<Error>("an operator named '{}' is already registered; choose another name", op.name);
  }
  registry().ops.push_back(&op);
}

const Op* find_op(std::string_view name) {
  const os::Lock lock(registry().mutex);
  return registry().find(name);
}

std::vector<const Op*> all_ops() {
  const os::Lock lock(registry().mutex);
  return registry().ops;
}

}  // namespace ridgeline::ops
