// Between the caller's arrays and the solver's vectors. Each check throws InputError.
#pragma once

#include <optional>
#include <string_view>

#include "ridgeline/solver.h"

namespace ridgeline::solver {

void check_element_type(DType dtype, std::string_view name);
void check_ridge(double ridge);

// A float64 copy, or ones.
Tensor read_weights(const std::optional<Tensor>& weights, int64_t rows);

// A vector, or the columns of a matrix, as a new set of vectors. There must be `length` elements in
// each, one for each `unit` of X.
Tensor read_vectors(const Tensor& array, std::string_view name, int64_t length,
                    std::string_view unit);

// The reverse: `beta` as columns, or if `flat` as one plain vector with a scalar intercept.
RidgeFit to_fit(const Tensor& beta, std::span<const double> intercepts, bool flat);

void require_weight_for_intercept(double total_weight);

// `place` says where, as "x[3, 4]".
[[noreturn]] void fail_not_finite(std::string_view place, double value);

[[noreturn]] void fail_overflow(std::string_view what);

}  // namespace ridgeline::solver
