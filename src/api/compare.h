// How far one tensor is from another.
#pragma once

#include <optional>
#include <string>

#include "ridgeline/check.h"

namespace ridgeline {

// The relative L2 error over the finite elements. NaNs and infinities must match. Without a
// tolerance, floats get that of their type, or of `coarsest` if that is the larger.
CheckResult::Comparison compare(std::string name, const Tensor& actual, const Tensor& expected,
                                std::optional<double> tolerance, DType coarsest = DType::kFloat32);

bool has_nan(const Tensor& tensor);

}  // namespace ridgeline
