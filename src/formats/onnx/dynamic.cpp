#include "formats/onnx/dynamic.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "formats/onnx/link.h"

namespace ridgeline::onnx {
namespace {

using Kind = DynamicNode::Kind;

Outputs defer(Expansion& /*node*/) { throw NeedsSegments(); }

// In the order of Kind.
constexpr auto kOperators = std::to_array<Operator>({
    {"If", 1, defer},
    {"Loop", 1, defer},
    {"Scan", 9, defer},
    {"NonZero", 9, defer},
    {"Compress", 9, defer},
    {"Unique", 11, defer},
    {"NonMaxSuppression", 10, defer},
});
constexpr size_t kControlCount = 3;

// Past the end for any other node.
size_t row_of(const FileNode& node) {
  if (!node.domain.empty()) return kOperators.size();
  return std::ranges::find(kOperators, node.type, &Operator::name) - kOperators.begin();
}

class Reader {
 public:
  explicit Reader(const FileNode& node) : node_(node), attributes_(node, {}, builder_) {}

  DynamicNode read() && {
    result_.kind = static_cast<Kind>(row_of(node_));
    captures_ = has_subgraphs(node_) ? attributes_.integer(kCaptures) : 0;
    if (captures_ > node_.inputs.size()) fail<ModelError>("it lacks inputs of its subgraphs");
    result_.operands = node_.inputs.size() - captures_;
    switch (result_.kind) {
      case Kind::kIf:
        expect_operands(1, 1);
        add_body("then_branch", 0, node_.outputs.size());
        add_body("else_branch", 0, node_.outputs.size());
        break;
      case Kind::kLoop:
        read_loop();
        break;
      case Kind::kScan:
        read_scan();
        break;
      default:
        read_data_sized();
    }
    Value any;
    attributes_.check_complete(Outputs(most_outputs_, &any));
    return std::move(result_);
  }

 private:
  // Those from `first` up to `least` must be there.
  void expect_operands(size_t least, size_t most, size_t first = 0) const {
    if (result_.operands > most) {
      fail<ModelError>("it has {} inputs, but takes at most {}", result_.operands, most);
    }
    for (size_t i = first; i < least; ++i) {
      if (i >= result_.operands || node_.inputs[i].empty()) {
        fail<ModelError>("its input {} is missing", i);
      }
    }
  }

  // Returns the number of its outputs, which is at least `outputs`.
  size_t add_body(const std::string& name, size_t inputs, size_t outputs) {
    const std::vector<FileAttribute> found = attributes_.take({name});
    const auto* graph = found.empty()
                            ? nullptr
                            : std::get_if<std::shared_ptr<const FileGraph>>(found[0].content.get());
    if (graph == nullptr) fail<ModelError>("its attribute '{}' must be a graph", name);
    // A subgraph's initializers cannot be fed, even if it lists them as inputs.
    ModelProto proto{.ir_version = kFirstIrWithDefaults - 1, .graph = **graph};
    const Sizes opsets = attributes_.integers(name + std::string(kOpsetsSuffix)).value_or(Sizes{});
    if (opsets.size() != proto.graph.nodes.size()) fail<ModelError>("its {} has no opset", name);
    for (size_t i = 0; i < opsets.size(); ++i) proto.graph.nodes[i].opset = opsets[i];
    auto body = std::make_shared<const Model>(link_flat_model(std::move(proto)));
    const Signature& ports = body->signature;
    if (ports.inputs.size() != inputs + captures_ || ports.outputs.size() < outputs) {
      fail<ModelError>(
          "its {} has {} inputs and {} outputs, but needs {} and {}; export the model again", name,
          std::ssize(ports.inputs) - static_cast<int64_t>(captures_), ports.outputs.size(), inputs,
          outputs);
    }
    result_.bodies.push_back(body);
    most_outputs_ = node_.outputs.size();
    return ports.outputs.size();
  }

  void read_loop() {
    expect_operands(result_.operands, result_.operands, 2);
    result_.carried = std::max<size_t>(result_.operands, 2) - 2;
    const size_t outputs =
        add_body("body", 2 + result_.carried, 1 + std::max(result_.carried, node_.outputs.size()));
    result_.stacked.resize(outputs - 1 - result_.carried);
  }

  std::vector<DynamicNode::ScanAxis> scan_axes(const std::string& prefix, size_t count) {
    const Sizes axes = attributes_.integers(prefix + "axes").value_or(Sizes(count));
    const Sizes directions = attributes_.integers(prefix + "directions").value_or(Sizes(count));
    if (axes.size() != count || directions.size() != count) {
      fail<ModelError>("its {0}axes and {0}directions must have {1} entries", prefix, count);
    }
    std::vector<DynamicNode::ScanAxis> result(count);
    for (size_t i = 0; i < count; ++i) result[i] = {axes[i], directions[i] != 0};
    return result;
  }

  void read_scan() {
    const auto scanned = static_cast<size_t>(attributes_.positive("num_scan_inputs"));
    expect_operands(std::max(scanned, result_.operands), result_.operands);
    result_.carried = result_.operands - scanned;
    const size_t outputs =
        add_body("body", result_.operands, std::max(result_.carried, node_.outputs.size()));
    result_.scanned = scan_axes("scan_input_", scanned);
    result_.stacked = scan_axes("scan_output_", outputs - result_.carried);
  }

  void read_data_sized() {
    const Kind kind = result_.kind;
    if (kind == Kind::kSuppression) {
      expect_operands(2, 5);
      result_.centred_boxes = attributes_.flag("center_point_box");
      return;
    }
    const size_t count = kind == Kind::kCompress ? 2 : 1;
    expect_operands(count, count);
    if (kind != Kind::kNonZero && attributes_.has("axis"))
      result_.axis = attributes_.integer("axis");
    if (kind == Kind::kUnique) {
      result_.sorted = attributes_.flag("sorted", true);
      most_outputs_ = 4;
    }
  }

  const FileNode& node_;
  Graph unused_;
  Builder builder_{unused_};
  Expansion attributes_;
  DynamicNode result_;
  size_t captures_ = 0;
  size_t most_outputs_ = 1;
};

}  // namespace

bool is_dynamic(const FileNode& node) { return row_of(node) < kOperators.size(); }

bool has_subgraphs(const FileNode& node) { return row_of(node) < kControlCount; }

DynamicNode read_dynamic(const FileNode& node) {
  try {
    return Reader(node).read();
  } catch (Error& error) {
    error.add_context(fmt::format("node '{}' ({})", node.name, node.type));
    throw;
  }
}

std::span<const Operator> control_operators() { return std::span(kOperators).first(kControlCount); }

std::span<const Operator> data_sized_operators() {
  return std::span(kOperators).subspan(kControlCount);
}

}  // namespace ridgeline::onnx
