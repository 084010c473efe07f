// Integer tensors whose elements are a linear function of their position. Exporters build masks and
// indices from ranges; this tells what they hold at every size, without computing them.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace ridgeline::rewriting {

// The element at position p is offset + Σ steps[i] · p[i]. An axis of size 1 has the step 0.
using LinearForm = Strides;

// The form of an int64 value as broadcast to `shape`.
std::optional<LinearForm> linear_form(const Value* value, const Shape& shape);

// The form of one column of a cheap constant, as if its last axis had only that.
std::optional<LinearForm> column_form(const Constant& constant, int64_t column);

// For a bool value as broadcast to `shape`, a form that is negative exactly where it is false.
std::optional<LinearForm> margin_of(const Value* condition, const Shape& shape);

// The margin of the opposite condition.
LinearForm negated_margin(const LinearForm& margin);

// a + factor · b
LinearForm add_scaled(LinearForm a, const LinearForm& b, const Dim& factor);

// Whether the two agree at every position of `shape`.
bool same_form(const LinearForm& a, const LinearForm& b, const Shape& shape);

// Whether every element is provably at least 0.
bool is_never_negative(const LinearForm& form, const Shape& shape);

}  // namespace ridgeline::rewriting
