#include "runtime/compiled/saved_plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/payload/reader.h"
#include "graph/builder.h"
#include "ops/coded.h"
#include "ops/registry.h"
#include "runtime/claims.h"
#include "runtime/compiled/codec.h"

namespace ridgeline::compiled {
namespace {

enum class Port : uint8_t { kUnused, kInput, kFoldedDefault };

// Values are numbered as they are defined. A constant is defined where it is first used.
class PlanWriter {
 public:
  explicit PlanWriter(const Graph& graph) : graph_(graph) {}

  std::string write(const std::vector<SavedStep>& steps, const onnx::FileGraph& source) {
    out_.put_count(source.inputs.size());
    for (const onnx::Declaration& port : source.inputs) write_port(port, source);
    const std::vector<Node*> nodes = graph_.nodes();
    std::vector<int64_t> places(graph_.node_id_limit());
    out_.put_count(nodes.size());
    for (int64_t place = 0; const Node* node : nodes) {
      places[node->id] = place++;
      write_node(*node);
    }
    out_.put_count(graph_.outputs().size());
    for (const Graph::Output& output : graph_.outputs()) write_use(*output.value);
    out_.put_count(graph_.assumptions().claims().size());
    for (const Assumptions::Claim& claim : graph_.assumptions().claims()) {
      out_.put(claim.left);
      out_.put(claim.right);
      out_.put_count(claim.equal ? 1 : 0);
    }
    out_.put_count(steps.size());
    for (const SavedStep& step : steps) {
      for (const int64_t number : {places[step.first->id], step.kernel, step.loaded})
        out_.put(number);
      out_.put_count(step.orders.size());
      for (const Sizes& order : step.orders) out_.put(order);
      out_.put(step.fallback_reason);
    }
    return out_.take();
  }

 private:
  void define(const Value& value) {
    numbers_.emplace(&value, numbers_.size());
    out_.put(value.name);
  }

  void write_port(const onnx::Declaration& port, const onnx::FileGraph& source) {
    const auto input = std::ranges::find(graph_.inputs(), port.name, &Value::name);
    if (port.has_default) {
      const auto& given =
          *std::ranges::find(source.initializers, port.name, &onnx::Initializer::name);
      out_.put(static_cast<int64_t>(Port::kFoldedDefault));
      out_.put(static_cast<int64_t>(given.constant->key()));
    } else if (input == graph_.inputs().end()) {
      out_.put(static_cast<int64_t>(Port::kUnused));
    } else {
      out_.put(static_cast<int64_t>(Port::kInput));
      out_.put((*input)->type);
      define(**input);
    }
  }

  void write_use(const Value& value) {
    const auto known = numbers_.find(&value);
    out_.put_count(known != numbers_.end() ? known->second : numbers_.size());
    if (known != numbers_.end()) return;
    const CodedWeight* coded = value.constant->coded();
    out_.put_count(coded != nullptr ? 1 : 0);
    if (coded != nullptr) {
      write_coded(*coded, value.dtype());
    } else {
      write_constant(*value.constant);
    }
    define(value);
  }

  void write_coded(const CodedWeight& weight, DType dtype) {
    write_constant(*weight.codes);
    for (const Constant::Pointer& part : {weight.scales, weight.zero_points, weight.tensor_scale}) {
      out_.put_count(part ? 1 : 0);
      if (part) write_constant(*part);
    }
    out_.put(weight.blocks);
    out_.put(weight.rounded_to);
    out_.put_count(weight.transposed ? 1 : 0);
    out_.put(dtype);
  }

  void write_constant(const Constant& constant) {
    out_.put(constant.dtype());
    out_.put(constant.shape());
    out_.put(static_cast<int64_t>(constant.key()));
    if (constant.size() <= Constant::kSmall) {
      const Tensor tensor = constant.evaluate();
      out_.put(std::string_view(static_cast<const char*>(tensor.data()), tensor.byte_size()));
    }
  }

  void write_node(const Node& node) {
    if (!node.subgraphs.empty()) {
      fail<UnsupportedError>("{} has subgraphs, which cannot be compiled", node.describe());
    }
    out_.put(node.op->name);
    out_.put(node.attributes);
    out_.put_count(node.inputs.size());
    for (const Value* input : node.inputs) write_use(*input);
    out_.put_count(node.origins.size());
    for (const std::string& origin : node.origins) out_.put(origin);
    if (node.is(ops::kOpaque)) {
      out_.put_count(node.outputs.size());
      for (const Value* output : node.outputs) out_.put(output->type);
    }
    for (const Value* output : node.outputs) define(*output);
  }

  const Graph& graph_;
  Encoder out_;
  std::unordered_map<const Value*, size_t> numbers_;
};

[[noreturn]] void fail_to_fit(size_t port) {
  fail<ModelError>("its input {} is not what it was compiled for", port);
}

class PlanReader {
 public:
  PlanReader(std::string_view bytes, const Surroundings& surroundings)
      : surroundings_(surroundings),
        in_(bytes, [this](const std::string& name) { return substitute(name); }) {
    bind_symbols(Decoder(bytes, Dim::symbol));
  }

  SavedPlan read() && {
    for (size_t port = 0, count = in_.count(); port < count; ++port) read_port(port);
    std::vector<const Node*> nodes(in_.count());
    for (const Node*& node : nodes) node = read_node();
    for (size_t left = in_.count(); left > 0; --left) plan_.graph.add_output("", read_use());
    for (size_t left = in_.count(); left > 0; --left) {
      const Dim low = in_.dim();
      const Dim high = in_.dim();
      if (!(in_.number() != 0 ? assumptions().equal(low, high)
                              : assumptions().at_most(low, high))) {
        fail<ModelError>("it was not planned for such sizes");
      }
    }
    for (size_t left = in_.count(); left > 0; --left) {
      SavedStep& step = plan_.steps.emplace_back(
          SavedStep{nodes[in_.index(nodes.size())], in_.number(), in_.number()});
      for (size_t orders = in_.count(); orders > 0; --orders) step.orders.push_back(in_.sizes());
      step.fallback_reason = in_.text();
    }
    return std::move(plan_);
  }

 private:
  Assumptions& assumptions() { return plan_.graph.assumptions(); }

  // A symbol that is a whole size of a port takes the size of the argument there.
  void bind_symbols(Decoder in) {
    if (in.count() != surroundings_.arguments.size()) fail<ModelError>("it has other inputs");
    for (size_t port = 0; const Value* argument : surroundings_.arguments) {
      const auto kind = static_cast<Port>(in.index(static_cast<size_t>(Port::kFoldedDefault) + 1));
      if (kind == Port::kFoldedDefault) in.number();
      if (kind == Port::kInput) {
        const Shape shape = in.type().shape;
        in.text();
        if (argument == nullptr || argument->shape().size() != shape.size()) fail_to_fit(port);
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          const std::optional<std::string> name = shape[axis].symbol_name();
          if (!name) continue;
          if (!assumptions().at_most(1, argument->shape()[axis])) fail_to_fit(port);
          symbols_.emplace(*name, argument->shape()[axis]);
        }
      }
      ++port;
    }
  }

  // Any other symbol is the surrounding graph's own of that name.
  Dim substitute(const std::string& name) {
    if (const auto bound = symbols_.find(name); bound != symbols_.end()) return bound->second;
    const Dim symbol = Dim::symbol(name);
    for (const Value* input : surroundings_.graph.inputs()) {
      if (std::ranges::count(input->shape(), symbol) > 0) return symbols_[name] = symbol;
    }
    fail<ModelError>("no input has its dimension '{}'", name);
  }

  void define(Value* value) {
    value->name = in_.text();
    values_.push_back(value);
  }

  void read_port(size_t port) {
    Value* argument = surroundings_.arguments[port];
    const auto kind = static_cast<Port>(in_.number());
    if (kind == Port::kFoldedDefault) {
      const auto key = static_cast<uint64_t>(in_.number());
      if (argument != nullptr && (!argument->constant || argument->constant->key() != key)) {
        fail_to_fit(port);
      }
    } else if (kind == Port::kInput) {
      const Type type = in_.type();
      const auto same = [&](const Dim& a, const Dim& b) { return assumptions().equal(a, b); };
      if (type.dtype != argument->dtype() ||
          !std::ranges::equal(type.shape, argument->shape(), same)) {
        fail_to_fit(port);
      }
      define(plan_.graph.add_input("", argument->type));
      plan_.arguments.push_back(argument);
    }
  }

  Constant::Pointer read_constant() {
    const DType dtype = in_.dtype();
    Sizes shape = in_.sizes();
    const auto key = static_cast<uint64_t>(in_.number());
    if (std::ssize(shape) > kMaxRank) fail<ModelError>("a constant's rank is past the limit");
    const int64_t size = element_count(shape);
    if (size > Constant::kSmall) return surroundings_.large_constant(dtype, std::move(shape), key);
    const onnx::Extent elements{in_.text()};
    if (elements.bytes.size() != size * dtype_size(dtype)) {
      fail<ModelError>("a constant has the wrong size");
    }
    return Constant::saved(dtype, shape, payload::salted(key, surroundings_.salt),
                           [tensor = elements.copy(dtype, shape)] { return tensor; });
  }

  Constant::Pointer read_coded() {
    CodedWeight weight{read_constant()};
    for (Constant::Pointer* part : {&weight.scales, &weight.zero_points, &weight.tensor_scale}) {
      if (in_.number() != 0) *part = read_constant();
    }
    weight.blocks = in_.sizes();
    weight.rounded_to = in_.dtype();
    weight.transposed = in_.number() != 0;
    return ops::keep_coded(weight, in_.dtype());
  }

  Value* read_use() {
    const size_t number = in_.index(values_.size() + 1);
    if (number == values_.size()) {
      define(plan_.graph.add_constant(in_.number() != 0 ? read_coded() : read_constant()));
    }
    return values_[number];
  }

  const Node* read_node() {
    Node draft{.op = &in_.op(), .attributes = in_.attributes()};
    for (size_t left = in_.count(); left > 0; --left) draft.inputs.push_back(read_use());
    for (size_t left = in_.count(); left > 0; --left) draft.origins.emplace_back(in_.text());
    std::vector<Type> types;
    if (draft.is(ops::kOpaque)) {
      for (size_t left = in_.count(); left > 0; --left) {
        expect_usable(types.emplace_back(in_.type()), assumptions());
      }
    } else {
      types = infer_types(draft, assumptions());
    }
    if (types.empty()) fail<ModelError>("a node has no output");
    const Node* node = plan_.graph.insert(std::move(draft), types, nullptr);
    for (Value* output : node->outputs) define(output);
    return node;
  }

  const Surroundings& surroundings_;
  Decoder in_;
  SavedPlan plan_;
  std::map<std::string, Dim> symbols_;
  std::vector<Value*> values_;
};

}  // namespace

std::string write_plan(const Graph& graph, const std::vector<SavedStep>& steps,
                       const onnx::FileGraph& source) {
  return PlanWriter(graph).write(steps, source);
}

SavedPlan read_plan(std::string_view bytes, const Surroundings& surroundings) {
  return PlanReader(bytes, surroundings).read();
}

}  // namespace ridgeline::compiled
