#include "api/stateful/graph_edits.h"

#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "graph/builder.h"
#include "ops/decoder.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/sources.h"

namespace ridgeline::stateful {
namespace {

constexpr int kLengthAxis = 2;

// A bias, a scale and a soft cap take no more between the last product and the logits.
constexpr int kMaxLogitSteps = 8;

Value* output_named(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.outputs(), name, &Graph::Output::name);
  return found != graph.outputs().end() ? found->value : nullptr;
}

bool is_empty(const Value* value) { return std::ranges::count(value->shape(), 0) > 0; }

// Whether `value` is `past`, but for what exporters leave around it and for padding at its end.
bool is_only(const Value* value, const Value* past) {
  while (value->only_user() != nullptr && value != past) {
    const Node* node = value->producer;
    if (node == nullptr) return false;
    std::vector<Value*> parts = node->inputs;
    std::erase_if(parts, is_empty);
    const bool keeps =
        (node->is(ops::kConcat) && parts.size() == 1) ||
        (node->is(ops::kCast) && parts.size() == 1 && parts[0]->type == value->type) ||
        (node->is(ops::kPad) && value->only_user()->is(ops::kCacheWrite) &&
         node->attributes.dims("before") == Shape(4, 0));
    if (!keeps || parts.empty()) return false;
    value = parts[0];
  }
  return value == past && past->only_user() != nullptr;
}

// The product whose rows are the value's tokens, if only elementwise nodes lie between the two.
// Those are added to `path`, the last first.
bool find_product(const Value* value, std::vector<Node*>& path) {
  Node* node = value->producer;
  if (node == nullptr || std::ssize(path) > kMaxLogitSteps || node->outputs.size() != 1)
    return false;
  path.push_back(node);
  const auto varies = [](const Value* x) { return x->rank() >= 2 && x->shape().end()[-2] != 1; };
  if (node->is(ops::kMatMul)) return node->inputs[0]->rank() == 3 && node->inputs[1]->rank() == 2;
  if (!node->op->is_elementwise() || std::ranges::count_if(node->inputs, varies) != 1) return false;
  const Value* operand = *std::ranges::find_if(node->inputs, varies);
  return operand->only_user() == node && operand->rank() == 3 && find_product(operand, path);
}

// Whether a node can be one of those that count positions.
bool counts(const Node& node) {
  const std::array counting{&ops::kDims, &ops::kIota, &ops::kCast,     &ops::kAdd,
                            &ops::kSub,  &ops::kMax,  &ops::kReduceSum};
  return node.op->view != nullptr || std::ranges::count(counting, node.op) > 0;
}

}  // namespace

void grow_in_place(Graph& graph, const std::string& past, const std::string& present,
                   const Dim& tokens) {
  const auto input = std::ranges::find(graph.inputs(), past, &Value::name);
  Value* grown = output_named(graph, present);
  if (input == graph.inputs().end() || grown == nullptr || grown->producer == nullptr) return;
  const Value* before = *input;
  Node& node = *grown->producer;
  const bool appends = node.is(ops::kConcat) && node.inputs.size() == 2 &&
                       node.attributes.integer("axis") == kLengthAxis;
  if (before->rank() != 4 || !is_float(before->dtype()) || !before->shape()[3].is_constant() ||
      !(appends || node.is(ops::kCacheWrite)) || !is_only(node.inputs[0], before)) {
    return;
  }
  const Dim length = before->shape()[kLengthAxis];
  if (!graph.assumptions().equal(grown->shape()[kLengthAxis], length + tokens)) return;

  Type type = grown->type;
  type.shape[kLengthAxis] = Dim::symbol(std::string(kSlotsSymbol));
  Value* cache = graph.add_input(past, std::move(type));
  cache->state = NumberFormat{cache->dtype()};
  Builder builder(graph, node);
  Value* starts = appends ? ops::dims(builder, {length}, {1}) : node.inputs[2];
  Value* written = builder.add(ops::kCacheWrite, {cache, node.inputs[1], starts});
  graph.replace(grown,
                ops::slice_axis(builder, written, kLengthAxis, 0, grown->shape()[kLengthAxis]));
}

void narrow_to_last_tokens(Graph& graph, const std::string& output, const Dim& tokens) {
  Value* logits = output_named(graph, output);
  std::vector<Node*> path;
  if (logits == nullptr || logits->rank() != 3 || logits->shape()[1] != tokens ||
      tokens.is_constant() || !logits->users.empty() || !find_product(logits, path)) {
    return;
  }
  const Dim kept = Dim::symbol(std::string(kKeptSymbol));
  Builder builder(graph, *path[0]);
  Value* whole = path.back()->inputs[0];
  builder.set_origins({});
  Value* narrow = ops::slice_axis(builder, whole, 1, tokens - kept, kept);
  for (; !path.empty(); path.pop_back()) {
    const Node& node = *path.back();
    std::vector<Value*> inputs = node.inputs;
    std::ranges::replace(inputs, whole, narrow);
    builder.set_origins(node.origins);
    narrow = builder.add(*node.op, std::move(inputs), node.attributes);
    whole = node.output();
  }
  graph.replace(logits, narrow);
}

std::optional<int64_t> position_limit(const Graph& graph, const std::vector<std::string>& lengths) {
  std::vector<bool> is_position(graph.value_id_limit());
  for (const Value* input : graph.inputs()) {
    is_position[input->id] = std::ranges::count(lengths, input->name) > 0;
  }
  const auto is_count = [&](const Value* value) {
    return value->constant != nullptr || is_position[value->id];
  };
  std::optional<int64_t> limit;
  for (const Node* node : graph.nodes()) {
    if (counts(*node) && node->output()->constant == nullptr) {
      is_position[node->output()->id] = std::ranges::all_of(node->inputs, is_count);
    } else if (node->is(ops::kGather) && node->attributes.integer("axis") == 0) {
      const Value& table = *node->inputs[0];
      if (table.constant == nullptr || table.rank() != 2 || !is_position[node->inputs[1]->id]) {
        continue;
      }
      limit = std::min(limit.value_or(INT64_MAX), table.shape()[0].constant());
    }
  }
  return limit;
}

}  // namespace ridgeline::stateful
