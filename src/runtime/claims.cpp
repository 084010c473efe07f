#include "runtime/claims.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/writer.h"
#include "ops/registry.h"

namespace ridgeline {
namespace {

void add_attribute(const onnx::FileAttribute& attribute, NodeInfo& info) {
  std::visit(
      [&]<class T>(const T& content) {
        if constexpr (std::is_same_v<T, Constant::Pointer>) {
          info.attributes[attribute.name] = content->evaluate();
        } else if constexpr (std::is_same_v<T, onnx::FileBytes>) {
          info.attributes[attribute.name] = std::string(content.bytes);
        } else if constexpr (std::is_constructible_v<NodeInfo::Attribute, T>) {
          info.attributes[attribute.name] = content;
        }
      },
      *attribute.content);
}

NodeInfo info_of(const onnx::FileNode& node, const std::vector<Value*>& inputs) {
  NodeInfo info{
      .name = node.name, .op = node.op(), .opset = node.opset, .output_count = node.outputs.size()};
  for (const onnx::FileAttribute& attribute : node.attributes) add_attribute(attribute, info);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    NodeInfo::Input& input = info.inputs.emplace_back(NodeInfo::Input{i, {inputs[i]->dtype()}});
    for (const Dim& dim : inputs[i]->shape()) input.type.shape.emplace_back(dim);
    if (const Constant::Pointer& constant = inputs[i]->constant) {
      input.constant = [constant] { return constant->evaluate(); };
    }
  }
  return info;
}

std::vector<Type> output_types(const Claim& claim, const NodeInfo& info, Assumptions& assumptions) {
  if (claim.outputs.size() != info.output_count) {
    fail<ModelError>("the node has {} outputs, but the claim gives {}", info.output_count,
                     claim.outputs.size());
  }
  std::vector<Type> types;
  for (const TensorType& output : claim.outputs) {
    Type& type = types.emplace_back(Type{output.dtype});
    for (const SymbolicSize& size : output.shape) type.shape.push_back(size.dim());
    expect_usable(type, assumptions);
  }
  return types;
}

}  // namespace

void expect_usable(const Type& type, Assumptions& assumptions) {
  const auto is_size = [&](const Dim& dim) { return assumptions.at_most(0, dim); };
  if (!is_storable(type.dtype) || std::ssize(type.shape) > kMaxRank ||
      !std::ranges::all_of(type.shape, is_size)) {
    fail<ModelError>("an output cannot have the type {}", type.to_string());
  }
}

Node* add_opaque(Graph& graph, const onnx::FileNode& node, std::vector<Value*> inputs,
                 const std::vector<Type>& outputs) {
  std::erase(inputs, nullptr);
  return graph.insert({.op = &ops::kOpaque,
                       .attributes = {{"domain", node.domain}, {"type", node.type}},
                       .inputs = std::move(inputs),
                       .origins = {node.name}},
                      outputs, nullptr);
}

bool Claims::wants(const onnx::FileNode& node) const {
  return std::ranges::any_of(providers_,
                             [&](const auto& added) { return added->implements(node.op()); });
}

Node* Claims::take(const onnx::FileNode& node, const std::vector<Value*>& inputs, bool is_known,
                   Graph& graph) {
  if (is_known && !options_.optimize) return nullptr;
  const NodeInfo info = info_of(node, inputs);
  const KernelDescriptor* too_weak = nullptr;
  for (const auto& added : providers_) {
    if (!added->implements(info.op)) continue;
    try {
      const std::optional<Claim> claim = added->provider().claim(info);
      if (!claim) continue;
      const KernelDescriptor* descriptor = added->descriptor(claim->kernel);
      if (descriptor == nullptr) fail<Error>("it has no kernel '{}'", claim->kernel);
      if (descriptor->determinism < options_.determinism) {
        too_weak = descriptor;
        continue;
      }
      Node* opaque =
          add_opaque(graph, node, inputs, output_types(*claim, info, graph.assumptions()));
      // So that the plan's id covers the node's attributes.
      opaque->attributes.set("node", Hasher().add(onnx::write_node(node)).hex());
      const auto load = [added, info, id = claim->kernel] {
        return added->provider().load(info, id);
      };
      options_.pins.push_back({opaque, added->kernel(*descriptor, load)});
      owners_[&node] = added.get();
      return opaque;
    } catch (Error& error) {
      error.add_context(
          fmt::format("node '{}' ({}), offered to '{}'", node.name, info.op, added->name()));
      throw;
    }
  }
  if (too_weak != nullptr && !is_known) {
    fail<UnsupportedError>("node '{}' ({}): the determinism of {} is '{}', so ask for no more",
                           node.name, info.op, too_weak->id, to_string(too_weak->determinism));
  }
  return nullptr;
}

const AddedProvider* Claims::owner(const onnx::FileNode& node) const {
  const auto found = owners_.find(&node);
  return found == owners_.end() ? nullptr : found->second;
}

}  // namespace ridgeline
