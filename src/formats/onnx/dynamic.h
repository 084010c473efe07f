// Nodes that only a run can settle: If, Loop, Scan and SequenceMap, and those whose results have
// sizes that depend on data. A model is planned in segments around them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/operators.h"

namespace ridgeline::onnx {

// No one graph can hold the model, whatever a call says.
class NeedsSegments : public NeedsInputs {
 public:
  NeedsSegments() : NeedsInputs("only a run can tell the shapes of its results", {}) {}
};

// The expansion of an operator that no plan can hold.
Outputs defer_to_run(Expansion& node);

// An expansion must know the contents of `operand`, which lives as long as the graph being built.
class NeedsContents : public NeedsInputs {
 public:
  NeedsContents(std::string message, std::set<std::string> values, const Value& operand)
      : NeedsInputs(std::move(message), std::move(values)),
        operand_(&operand),
        is_computed_(operand.producer != nullptr && !this->values().empty()) {}

  const Value* operand() const { return operand_; }

  // Whether nodes compute it from data, so that a plan for each input would serve only once.
  bool is_computed() const { return is_computed_; }

 private:
  const Value* operand_;
  bool is_computed_;
};

// The reader closes each subgraph: the outer values that a node's subgraphs use are added to the
// inputs of the node and of each of them. This attribute counts those.
inline constexpr std::string_view kCaptures = "captures";

// After the name of a subgraph's attribute, that of another with the opset of each of its nodes.
inline constexpr std::string_view kOpsetsSuffix = ".opsets";

// It has subgraphs too, but they are inlined.
inline constexpr std::string_view kPreviewDomain = "ai.onnx.preview";
inline constexpr std::string_view kFlexAttention = "FlexAttention";

// The linked subgraph in that attribute. Throws ModelError if there is none.
std::shared_ptr<const Model> read_subgraph(Expansion& node, const std::string& name);

// The attributes of a node that runs between segments, read as an expansion would.
class NodeAttributes {
 public:
  explicit NodeAttributes(const FileNode& node) : node_(node), reader_(node, {}, builder_) {}

  Expansion& reader() { return reader_; }

  // Throws unless every attribute was read, and the node has this many inputs and outputs.
  void check_complete(size_t least_inputs, size_t most_inputs, size_t most_outputs) const;

 private:
  const FileNode& node_;
  Graph unused_;
  Builder builder_{unused_};
  Expansion reader_;
};

// Such a node with its attributes read and its subgraphs linked.
struct DynamicNode {
  enum class Kind : uint8_t {
    kIf,
    kLoop,
    kScan,
    kSequenceMap,
    kNonZero,
    kCompress,
    kUnique,
    kSuppression
  };

  // An input of a Scan that it walks along, or an output that it stacks.
  struct ScanAxis {
    int64_t axis = 0;
    bool reversed = false;
  };

  Kind kind = Kind::kIf;
  std::vector<std::shared_ptr<const Model>> bodies;  // Of an If: then, else.
  size_t operands = 0;                               // The inputs ahead of the captured ones.
  size_t carried = 0;                                // The values that go round a Loop or Scan.
  std::vector<ScanAxis> scanned;
  std::vector<ScanAxis> stacked;
  std::optional<int64_t> axis;
  bool sorted = true;
  bool centred_boxes = false;
  size_t skipped = 0;  // Inputs ahead of the operands, which are left out.
};

bool is_dynamic(const FileNode& node);

bool has_subgraphs(const FileNode& node);

// Throws ModelError, naming the node, if it does not agree with its subgraphs.
DynamicNode read_dynamic(const FileNode& node);

std::span<const Operator> control_operators();
std::span<const Operator> data_sized_operators();
std::span<const Operator> preview_operators();

}  // namespace ridgeline::onnx
