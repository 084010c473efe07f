#include "formats/onnx/batched_scan.h"

#include <fmt/core.h>

#include <utility>

#include "formats/onnx/link.h"

namespace ridgeline::onnx {
namespace {

// A graph whose nodes are named after the one that they stand for.
class SampleGraph {
 public:
  explicit SampleGraph(std::string prefix) : prefix_(std::move(prefix)) {}

  std::string input() {
    return graph_.inputs.emplace_back(Declaration{fresh_name(), {.has_rank = false}}).name;
  }

  std::string constant(Sizes shape, int64_t value) {
    const Tensor tensor = Tensor::of<int64_t>(std::move(shape), {value});
    return graph_.initializers.emplace_back(Initializer{fresh_name(), Constant::of(tensor)}).name;
  }

  std::vector<std::string> add(const std::string& type, std::vector<std::string> inputs,
                               std::vector<FileAttribute> attributes, size_t outputs) {
    FileNode node{.name = fresh_name() + "/" + type,
                  .type = type,
                  .opset = kNewestOpset,
                  .inputs = std::move(inputs),
                  .attributes = std::move(attributes)};
    for (size_t i = 0; i < outputs; ++i) node.outputs.push_back(fresh_name());
    return graph_.nodes.emplace_back(std::move(node)).outputs;
  }

  std::string add(const std::string& type, std::vector<std::string> inputs,
                  std::vector<FileAttribute> attributes = {}) {
    return add(type, std::move(inputs), std::move(attributes), 1)[0];
  }

  std::shared_ptr<const Model> link(const std::vector<std::string>& outputs) && {
    for (const std::string& name : outputs) graph_.outputs.push_back({name, {.has_rank = false}});
    return std::make_shared<const Model>(link_flat_model({.graph = std::move(graph_)}));
  }

 private:
  std::string fresh_name() { return fmt::format("{}/{}", prefix_, names_++); }

  std::string prefix_;
  FileGraph graph_;
  int names_ = 0;
};

}  // namespace

std::shared_ptr<const Model> scan_of_sample(const FileNode& node, const DynamicNode& inner,
                                            std::vector<FileAttribute> attributes) {
  SampleGraph graph(node.name);
  const std::string length = node.inputs[0].empty() ? "" : graph.input();
  std::vector<std::string> operands(node.inputs.size() - 1);
  for (std::string& operand : operands) operand = graph.input();
  std::string padding;
  if (!length.empty()) {
    const auto size_of = [&](const std::string& x) {
      return graph.add("Shape", {x}, {attribute("end", int64_t{1})});
    };
    // Unlike a slice, a gather refuses a length that is too great.
    const std::string steps =
        graph.add("Range", {graph.constant({}, 0), length, graph.constant({}, 1)});
    const std::string unused = graph.add("Sub", {size_of(operands[inner.carried]), size_of(steps)});
    padding =
        graph.add("Concat", {graph.constant({1}, 0), unused}, {attribute("axis", int64_t{0})});
    for (size_t i = inner.carried; i < inner.carried + inner.scanned.size(); ++i) {
      operands[i] = graph.add("Gather", {operands[i], steps});
    }
  }
  std::vector<std::string> results = graph.add("Scan", std::move(operands), std::move(attributes),
                                               inner.carried + inner.stacked.size());
  for (size_t i = inner.carried; i < results.size() && !padding.empty(); ++i) {
    results[i] = graph.add("Pad", {results[i], padding, "", graph.constant({1}, 0)});
  }
  return std::move(graph).link(results);
}

}  // namespace ridgeline::onnx
