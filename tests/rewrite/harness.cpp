#include "rewrite/harness.h"

#include <limits>
#include <map>

#include "base/dtype.h"
#include "base/elements.h"
#include "graph/verify.h"
#include "ops/sources.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

// A few dozen roundings of float32.
constexpr double kTolerance = 32 * std::numeric_limits<float>::epsilon();

Tensor feed(const Value& input, const Bindings& bindings, std::optional<double> poison) {
  const Sizes shape = evaluate(input.shape(), bindings);
  const bool floats = is_float(input.dtype());
  Tensor tensor = random_tensor(input.dtype(), shape, input.id, floats ? -1 : 0, 2);
  if (!floats || !poison || tensor.size() == 0) return tensor;
  std::vector<double> values = to_doubles(tensor);
  values.back() = *poison;
  return from_doubles(input.dtype(), shape, values);
}

// Every output and named value. `poison` is the last element of each float input.
std::map<std::string, Tensor> run(const Graph& graph, std::optional<double> poison) {
  const Bindings bindings{{"batch", 2}, {"length", 5}};
  EXPECT_TRUE(graph.assumptions().hold(bindings));
  std::vector<Tensor> tensors(graph.value_id_limit());
  std::map<std::string, Tensor> named;
  const auto read = [&](const Value* value) {
    const Tensor tensor = value->is_constant() ? value->constant->evaluate() : tensors[value->id];
    if (!value->name.empty()) named[value->name] = tensor;
    return tensor;
  };
  for (const Value* input : graph.inputs()) tensors[input->id] = feed(*input, bindings, poison);
  for (const Node* node : graph.nodes()) {
    std::vector<Tensor> inputs;
    std::vector<Type> types;
    inputs.reserve(node->inputs.size());
    types.reserve(node->outputs.size());
    for (const Value* input : node->inputs) inputs.push_back(read(input));
    for (const Value* output : node->outputs) {
      types.push_back({output->dtype(), to_shape(evaluate(output->shape(), bindings))});
    }
    const auto results = evaluate_op(*node->op, node->attributes.bound(bindings), inputs, types);
    for (size_t i = 0; i < results.size(); ++i) tensors[node->outputs[i]->id] = results[i];
  }
  for (const Graph::Output& output : graph.outputs()) named[output.name] = read(output.value);
  return named;
}

void expect_same_values(const Graph& graph, const Graph& original) {
  for (const std::optional<double> poison :
       {std::optional<double>(), {kInfinity}, {-kInfinity}, {kInfinity * 0}}) {
    const std::map<std::string, Tensor> expected = run(original, poison);
    for (const auto& [name, tensor] : run(graph, poison)) {
      EXPECT_TRUE(is_close(tensor, expected.at(name), kTolerance))
          << name << ", with inputs ending in " << poison.value_or(0) << "\n"
          << graph.to_string();
    }
  }
}

}  // namespace

Dim batch() { return Dim::symbol("batch"); }
Dim length() { return Dim::symbol("length"); }

Value* Draft::input(Shape shape, DType dtype) {
  return graph().add_input(fmt::format("in{}", graph().inputs().size()), {dtype, std::move(shape)});
}

Value* Draft::weight(Sizes shape, DType dtype) {
  return constant(random_tensor(dtype, std::move(shape), graph().value_id_limit()));
}

Value* Draft::filled(Sizes shape, double value) {
  return constant(from_doubles(DType::kFloat32, std::move(shape), {&value, 1}));
}

void Draft::output(Value* value) {
  graph().add_output(fmt::format("out{}", graph().outputs().size()), value);
}

Value* Draft::op(const Op& op, std::vector<Value*> inputs, Attributes attributes) {
  const std::string name = fmt::format("{}{}", op.name, graph().node_id_limit());
  set_origins({name});
  Value* value = add(op, std::move(inputs), std::move(attributes));
  value->name = name;
  return value;
}

Value* Draft::range(const Shape& shape) {
  return reshape(op(ops::kIota, {}, {{"range", Shape{0, 1, product(shape)}}}), shape);
}

Graph drawn(const Draw& draw) {
  Graph graph;
  Draft sketch(graph);
  if (Value* last = draw(sketch)) sketch.output(last);
  return graph;
}

std::string outline(const Graph& graph) {
  std::string text;
  for (const Node* node : graph.nodes()) {
    if (!text.empty()) text += " ";
    if (!node->is(ops::kElementwise)) {
      text += node->op->name;
      continue;
    }
    text += "{";
    for (const std::string& name : node->attributes.program().operators()) text += name + " ";
    text.back() = '}';
  }
  return text;
}

Graph checked_rewrite(const Draw& draw) {
  const Graph original = drawn(draw);
  Graph whole = drawn(draw);
  const std::vector<AppliedRewrite> applied = rewrite(whole);
  for (int64_t limit = 0; limit <= std::ssize(applied) && !::testing::Test::HasFailure(); ++limit) {
    SCOPED_TRACE(limit == 0 ? "no rewrite" : applied[limit - 1].name);
    Graph graph = drawn(draw);
    EXPECT_EQ(std::ssize(rewrite(graph, {.limit = limit})), limit);
    verify(graph);
    expect_same_values(graph, original);
  }
  return whole;
}

const Node& find_node(const Graph& graph, const Op& op) {
  for (const Node* node : graph.nodes()) {
    if (node->is(op)) return *node;
  }
  fail<Error>("there is no {} in\n{}", op.name, graph.to_string());
}

void expect_outlines(const std::vector<Case>& cases) {
  for (const Case& test : cases) {
    SCOPED_TRACE(test.name);
    EXPECT_EQ(outline(checked_rewrite(test.draw)), test.outline);
  }
}

}  // namespace ridgeline::testing
