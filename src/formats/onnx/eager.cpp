#include "formats/onnx/eager.h"

#include <algorithm>

#include "formats/onnx/dynamic.h"
#include "formats/onnx/tensor_proto.h"

namespace ridgeline::onnx {
namespace {

const EagerOperator* row_named(std::span<const EagerOperator> rows, const FileNode& node) {
  const auto row = std::ranges::find(rows, node.type, &EagerOperator::name);
  return row == rows.end() ? nullptr : &*row;
}

const EagerOperator* always_eager_row(const FileNode& node) {
  if (node.domain.empty()) return row_named(eager_text_operators(), node);
  return node.domain == kMachineLearningDomain ? row_named(eager_lookup_operators(), node)
                                               : nullptr;
}

std::vector<Operator> deferring(std::span<const EagerOperator> rows) {
  std::vector<Operator> operators;
  operators.reserve(rows.size());
  for (const EagerOperator& row : rows) operators.push_back({row.name, row.since, defer_to_run});
  return operators;
}

// Of a Cast or a Constant.
bool asks_for_strings(const FileAttribute& attribute) {
  if (const auto* tensor = std::get_if<Constant::Pointer>(attribute.content.get())) {
    return (*tensor)->dtype() == DType::kString;
  }
  if (const auto* code = std::get_if<int64_t>(attribute.content.get())) {
    return attribute.name == "to" && dtype_from_code(*code) == DType::kString;
  }
  return attribute.name.starts_with("value_string");
}

}  // namespace

Dim open_size() { return Dim::symbol("?"); }

Constant::Pointer any_tensor(Expansion& node, const std::string& name) {
  for (const FileAttribute& attribute : node.take({name})) {
    const auto* tensor = std::get_if<Constant::Pointer>(attribute.content.get());
    if (tensor != nullptr && (*tensor)->dtype() == DType::kString) return *tensor;
  }
  return node.tensor(name);
}

std::span<const Operator> text_operators() {
  static const std::vector<Operator> rows = deferring(eager_text_operators());
  return rows;
}

std::span<const Operator> lookup_operators() {
  static const std::vector<Operator> rows = deferring(eager_lookup_operators());
  return rows;
}

bool is_always_eager(const FileNode& node) { return always_eager_row(node) != nullptr; }

bool is_eager(const FileNode& node, bool reads_strings) {
  if (!node.domain.empty() || row_named(eager_overloads(), node) == nullptr) {
    return is_always_eager(node);
  }
  return reads_strings || std::ranges::any_of(node.attributes, asks_for_strings);
}

EagerNode read_eager(const FileNode& node) {
  const EagerOperator* row = always_eager_row(node);
  if (row == nullptr) row = row_named(eager_overloads(), node);
  NodeAttributes attributes(node);
  EagerNode eager = row->read(attributes.reader());
  attributes.check_complete(row->inputs, row->inputs, row->outputs);
  return eager;
}

}  // namespace ridgeline::onnx
