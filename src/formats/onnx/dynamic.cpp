#include "formats/onnx/dynamic.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "formats/onnx/batched_scan.h"
#include "formats/onnx/link.h"

namespace ridgeline::onnx {
namespace {

using Kind = DynamicNode::Kind;

// In the order of Kind.
constexpr auto kOperators = std::to_array<Operator>({
    {"If", 1, defer_to_run},
    {"Loop", 1, defer_to_run},
    {"Scan", 8, defer_to_run},
    {"SequenceMap", 17, defer_to_run},
    {"NonZero", 9, defer_to_run},
    {"Compress", 9, defer_to_run},
    {"Unique", 11, defer_to_run},
    {"NonMaxSuppression", 10, defer_to_run},
});
constexpr size_t kControlCount = 4;

// Past the end for any other node.
size_t row_of(const FileNode& node) {
  if (!node.domain.empty()) return kOperators.size();
  return std::ranges::find(kOperators, node.type, &Operator::name) - kOperators.begin();
}

// Those from `first` up to `least` must be there.
void expect_inputs(std::span<const std::string> inputs, size_t least, size_t most, size_t first) {
  if (inputs.size() > most) {
    fail<ModelError>("it has {} inputs, but takes at most {}", inputs.size(), most);
  }
  for (size_t i = first; i < least; ++i) {
    if (i >= inputs.size() || inputs[i].empty()) fail<ModelError>("its input {} is missing", i);
  }
}

class Reader {
 public:
  explicit Reader(const FileNode& node) : node_(node), checked_(node) {}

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
        node_.opset < 9 ? read_batched_scan() : read_scan();
        break;
      case Kind::kSequenceMap:
        expect_operands(std::max<size_t>(result_.operands, 1), result_.operands);
        add_body("body", result_.operands, node_.outputs.size());
        break;
      default:
        read_data_sized();
    }
    checked_.check_complete(0, node_.inputs.size(), most_outputs_);
    return std::move(result_);
  }

 private:
  void expect_operands(size_t least, size_t most, size_t first = 0) const {
    expect_inputs(std::span(node_.inputs).first(result_.operands), least, most, first);
  }

  // Returns the number of its outputs, which is at least `outputs`.
  size_t add_body(const std::string& name, size_t inputs, size_t outputs) {
    const std::shared_ptr<const Model> body = read_subgraph(attributes_, name);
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

  // Its first input, the lengths, may be left out.
  void read_batched_scan() {
    const auto scanned = static_cast<size_t>(attributes_.positive("num_scan_inputs"));
    expect_operands(std::max(scanned + 1, result_.operands), result_.operands, 1);
    result_.carried = result_.operands - 1 - scanned;
    const size_t outputs =
        add_body("body", result_.operands - 1, std::max(result_.carried, node_.outputs.size()));
    result_.scanned.resize(scanned);
    result_.stacked.resize(outputs - result_.carried);
    std::vector<FileAttribute> inner = attributes_.take(
        {"body", "body" + std::string(kOpsetsSuffix), kCaptures, "num_scan_inputs"});
    if (const std::optional<Sizes> directions = attributes_.integers("directions")) {
      inner.push_back(attribute("scan_input_directions", *directions));
    }
    result_.bodies = {scan_of_sample(node_, result_, std::move(inner))};
    result_.skipped = node_.inputs[0].empty() ? 1 : 0;
    result_.operands -= result_.skipped;
    result_.carried = 0;
    result_.scanned.resize(result_.operands);
    result_.stacked.resize(outputs);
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
  NodeAttributes checked_;
  Expansion& attributes_ = checked_.reader();
  DynamicNode result_;
  size_t captures_ = 0;
  size_t most_outputs_ = 1;
};

}  // namespace

Outputs defer_to_run(Expansion& /*node*/) { throw NeedsSegments(); }

std::shared_ptr<const Model> read_subgraph(Expansion& node, const std::string& name) {
  const std::vector<FileAttribute> found = node.take({name});
  const auto* graph = found.empty()
                          ? nullptr
                          : std::get_if<std::shared_ptr<const FileGraph>>(found[0].content.get());
  if (graph == nullptr) fail<ModelError>("its attribute '{}' must be a graph", name);
  // A subgraph's initializers cannot be fed, even if it lists them as inputs.
  ModelProto proto{.ir_version = kFirstIrWithDefaults - 1, .graph = **graph};
  const Sizes opsets = node.integers(name + std::string(kOpsetsSuffix)).value_or(Sizes{});
  if (opsets.size() != proto.graph.nodes.size()) fail<ModelError>("its {} has no opset", name);
  for (size_t i = 0; i < opsets.size(); ++i) proto.graph.nodes[i].opset = opsets[i];
  return std::make_shared<const Model>(link_flat_model(std::move(proto)));
}

void NodeAttributes::check_complete(size_t least_inputs, size_t most_inputs,
                                    size_t most_outputs) const {
  expect_inputs(node_.inputs, least_inputs, most_inputs, 0);
  Value any;
  reader_.check_complete(Outputs(most_outputs, &any));
}

bool is_dynamic(const FileNode& node) { return row_of(node) < kOperators.size(); }

bool has_subgraphs(const FileNode& node) {
  return row_of(node) < kControlCount ||
         (node.domain == kPreviewDomain && node.type == kFlexAttention);
}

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
