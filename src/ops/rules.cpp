#include "ops/rules.h"

#include <algorithm>
#include <numeric>

#include "base/dtype.h"
#include "base/elements.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

std::string_view describe(Domain domain) {
  switch (domain) {
    case Domain::kFloats:
      return "floats";
    case Domain::kIntegers:
      return "integers";
    case Domain::kIntegersAndBools:
      return "integers or bools";
    default:
      return "numbers";
  }
}

}  // namespace

DType common_dtype(const Node& node, Domain domain, size_t first) {
  const DType dtype = node.inputs[first]->dtype();
  for (const Value* input : std::span(node.inputs).subspan(first)) {
    if (input->dtype() != dtype) {
      fail<ModelError>("expected inputs of one type, but got {} and {}", dtype_name(dtype),
                       dtype_name(input->dtype()));
    }
  }
  if (!admits(domain, is_float(dtype), dtype == DType::kBool)) {
    fail<ModelError>("expected {}, but got {}", describe(domain), dtype_name(dtype));
  }
  return dtype;
}

size_t checked_axis(int64_t axis, int rank) {
  if (axis < 0 || axis >= rank) {
    fail<ModelError>("expected an axis of a tensor of rank {}, but got {}", rank, axis);
  }
  return static_cast<size_t>(axis);
}

size_t axis_of(const Node& node) {
  return checked_axis(node.attributes.integer("axis"), node.inputs[0]->rank());
}

void expect_entries(std::string_view name, size_t entries, size_t axes) {
  if (entries != axes) {
    fail<ModelError>("expected '{}' to cover {} axes, but it covers {}", name, axes, entries);
  }
}

void expect_min_rank(const Value& value, int rank, std::string_view what) {
  if (value.rank() < rank) {
    fail<ModelError>("expected {} of rank {} or more, but got {}", what, rank,
                     format_shape(value.shape()));
  }
}

Dim same_size(const Dim& a, const Dim& b, std::string_view what, Assumptions& assumptions) {
  if (!assumptions.equal(a, b)) {
    fail<ModelError>("expected {} to be equal, but got {} and {}", what, a.to_string(),
                     b.to_string());
  }
  return Assumptions::simpler(a, b);
}

void expect_shape(const Value& value, const Shape& shape, std::string_view what,
                  Assumptions& assumptions) {
  const auto equal = [&](const Dim& a, const Dim& b) { return assumptions.equal(a, b); };
  if (!std::ranges::equal(value.shape(), shape, equal)) {
    fail<ModelError>("expected {} of shape {}, but got {}", what, format_shape(shape),
                     format_shape(value.shape()));
  }
}

void expect_broadcast(const Shape& from, const Shape& to, Assumptions& assumptions) {
  const auto fits = [&](const Dim& a, const Dim& b) { return a == 1 || assumptions.equal(a, b); };
  if (from.size() > to.size() || !std::equal(from.rbegin(), from.rend(), to.rbegin(), fits)) {
    fail<ModelError>("expected a shape that broadcasts to {}, but got {}", format_shape(to),
                     format_shape(from));
  }
}

int64_t count_between(const Sizes& shape, size_t begin, size_t end) {
  return element_count(std::span(shape).subspan(begin, end - begin));
}

double input_count(const ConcreteShapes& shapes) {
  return static_cast<double>(element_count(shapes.inputs[0]));
}

double output_count(const ConcreteShapes& shapes) {
  return static_cast<double>(element_count(shapes.outputs[0]));
}

double picked_elements(const ConcreteShapes& shapes, int input) {
  const auto all = static_cast<double>(element_count(shapes.inputs[input]));
  return input == 0 ? std::min(all, output_count(shapes)) : all;
}

bool fits_dtype(const Dim& value, DType dtype) {
  const int64_t least = to_integers(extreme_value(dtype, false))[0];
  const int64_t greatest = to_integers(extreme_value(dtype, true))[0];
  const Range range = value.range();
  if (!value.is_constant() && (dtype == DType::kInt32 || dtype == DType::kInt64)) {
    return range.low < greatest && range.high > least;
  }
  return range.low >= least && range.high <= greatest;
}

// Runs the reference evaluation on the elements' positions in place of the elements.
std::optional<Shape> track_movement(const Node& node, size_t data_inputs) {
  if (!node.attributes.is_static()) return std::nullopt;
  Shape elements;
  std::vector<Tensor> operands;
  for (const Value* input : node.inputs) {
    if (!input->elements) return std::nullopt;
    Sizes values(input->elements->size());
    if (operands.size() < data_inputs) {
      std::iota(values.begin(), values.end(), std::ssize(elements));
      elements.insert(elements.end(), input->elements->begin(), input->elements->end());
    } else if (is_static(*input->elements)) {
      values = evaluate(*input->elements);
    } else {
      return std::nullopt;
    }
    operands.push_back(from_integers(DType::kInt64, evaluate(input->shape()), values));
  }
  const Type type{DType::kInt64, node.output()->shape()};
  const Tensor positions = evaluate_op(*node.op, node.attributes, operands, {&type, 1})[0];
  Shape result;
  for (const int64_t position : positions.values<int64_t>()) result.push_back(elements[position]);
  return result;
}

}  // namespace ridgeline::ops
