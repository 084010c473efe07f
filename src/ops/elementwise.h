// Operators on one element of each input at a time. Inputs broadcast as in NumPy, and have one type
// unless said otherwise. 16-bit floats are widened, and rounded after each operator. Integers wrap.
// An operator's `loop` is null for exactly the types that its shape rule refuses.
#pragma once

#include "graph/builder.h"

namespace ridgeline::ops {

// Any number.
extern const Op kNeg, kAbs, kSign;

// Floats. Round takes ties to even.
extern const Op kSqrt, kExp, kLog, kTanh, kErf, kSigmoid, kFloor, kCeil, kRound;
extern const Op kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kAsinh, kAcosh, kAtanh;

// Composite activations on floats: x·Φ(x), its tanh approximation, and x·sigmoid(x).
extern const Op kGelu, kGeluTanh, kSilu;

// Integer Div truncates, and dividing an integer by zero gives 0. Mod has the sign of the divisor,
// and Fmod that of the dividend. Min and Max give NaN if either operand is NaN.
extern const Op kAdd, kSub, kMul, kDiv, kPow, kMod, kFmod, kMin, kMax;

// Bitwise on integers, logical on bools.
extern const Op kNot, kAnd, kOr, kXor;

// Integers. A negative count, or one past the width, shifts every bit out.
extern const Op kShiftLeft, kShiftRight;

// These give bools.
extern const Op kEqual, kLess, kLessOrEqual, kIsNaN;

// (condition, if true, if false)
extern const Op kWhere;

// Attribute "to". Floats truncate towards zero and saturate as integers, with NaN as 0.
extern const Op kCast;

// A group of the operators above. Attribute "program"; one input and output for each of the
// program's. Every output has the shape that all the inputs broadcast to.
extern const Op kElementwise;

// Returns x itself if it has that type.
Value* cast(Builder& builder, Value* x, DType to);

// The shape that two broadcast to. Symbolic sizes that meet are assumed equal.
Shape broadcast_shapes(const Shape& a, const Shape& b, Assumptions& assumptions);

}  // namespace ridgeline::ops
