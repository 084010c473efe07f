// What the operators' shape rules and costs have in common. Each check throws ModelError.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "graph/graph.h"

namespace ridgeline::ops {

// The element types that an operator takes.
enum class Domain : uint8_t { kFloats, kIntegers, kNumbers, kIntegersAndBools, kAll };

constexpr bool admits(Domain domain, bool is_float, bool is_bool) {
  if (domain == Domain::kAll) return true;
  if (is_float) return domain == Domain::kFloats || domain == Domain::kNumbers;
  return is_bool ? domain == Domain::kIntegersAndBools : domain != Domain::kFloats;
}

// The one element type of the inputs from `first` on.
DType common_dtype(const Node& node, Domain domain, size_t first = 0);

// Checks an axis against a rank.
size_t checked_axis(int64_t axis, int rank);

// The attribute "axis", as an axis of input 0.
size_t axis_of(const Node& node);

// Checks that the list called `name` has one entry for each of `axes` axes.
void expect_entries(std::string_view name, size_t entries, size_t axes);

void expect_min_rank(const Value& value, int rank, std::string_view what);

// Proves or assumes that two sizes are equal, and returns the one to carry forward.
Dim same_size(const Dim& a, const Dim& b, std::string_view what, Assumptions& assumptions);

// Proves or assumes that a value has this shape.
void expect_shape(const Value& value, const Shape& shape, std::string_view what,
                  Assumptions& assumptions);

// Proves or assumes that `from` broadcasts to `to`.
void expect_broadcast(const Shape& from, const Shape& to, Assumptions& assumptions);

// The product of the sizes of axes [begin, end).
int64_t count_between(const Sizes& shape, size_t begin, size_t end);

double input_count(const ConcreteShapes& shapes);
double output_count(const ConcreteShapes& shapes);

// `Op::elements_read` for operators that take from input 0 only what they give.
double picked_elements(const ConcreteShapes& shapes, int input);

// Symbolic arithmetic does not wrap. Sizes are trusted to fit 32 bits unless they cannot; for a
// narrower or unsigned type that takes proof.
bool fits_dtype(const Dim& value, DType dtype);

// `Op::track` for operators that only move the elements of their first `data_inputs` inputs. Any
// others are indices.
std::optional<Shape> track_movement(const Node& node, size_t data_inputs);

}  // namespace ridgeline::ops
