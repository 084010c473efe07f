#include "api/stateful/ports.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/names.h"

namespace ridgeline::stateful {
namespace {

using onnx::Declaration;
using onnx::FileNode;
using onnx::Model;

constexpr std::string_view kGroupedAttention = "com.microsoft.GroupQueryAttention";
constexpr size_t kLastSlotsPort = 5;
constexpr size_t kTotalPort = 6;

struct CachePort {
  std::string_view op;
  size_t past;
  size_t present;
};

constexpr auto kCachePorts = std::to_array<CachePort>({
    {kGroupedAttention, 3, 1},
    {kGroupedAttention, 4, 2},
    {"com.microsoft.MultiHeadAttention", 6, 1},
    {"com.microsoft.MultiHeadAttention", 7, 2},
    {"com.microsoft.Attention", 4, 1},
    {"Attention", 4, 1},
    {"Attention", 5, 2},
    {"Concat", 0, 0},
});

// The node's input, if that is one of the model's and a call must feed it.
std::optional<size_t> fed_at(const Model& model, const FileNode& node, size_t port) {
  if (port >= node.input_ids.size() || node.input_ids[port] == onnx::kAbsent) return std::nullopt;
  const auto id = static_cast<size_t>(node.input_ids[port]);
  const std::vector<Declaration>& inputs = model.signature.inputs;
  return id < inputs.size() && !inputs[id].has_default ? std::optional(id) : std::nullopt;
}

bool declares_output(const Model& model, const std::string& name) {
  return std::ranges::count(model.signature.outputs, name, &Declaration::name) > 0;
}

std::optional<size_t> input_named(const Model& model, std::initializer_list<std::string_view> names,
                                  std::optional<size_t> rank = {}) {
  const std::vector<Declaration>& inputs = model.signature.inputs;
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(inputs, name, &Declaration::name);
    if (found == inputs.end() || found->has_default) continue;
    if (!rank || found->type.shape.size() == *rank) return found - inputs.begin();
  }
  return std::nullopt;
}

// The output's name for each input's index.
using Links = std::map<size_t, std::string>;

Links links_in(const Model& model) {
  Links links;
  for (size_t i = 0; i < model.signature.inputs.size(); ++i) {
    const std::string& name = model.signature.inputs[i].name;
    for (const std::string_view past : {"past", "past_key_values"}) {
      const size_t at = name.find(past);
      if (at == std::string::npos) continue;
      const std::string present = std::string(name).replace(at, past.size(), "present");
      if (declares_output(model, present)) links.emplace(i, present);
    }
  }
  for (const FileNode& node : model.nodes) {
    for (const CachePort& port : kCachePorts) {
      if (!port.op.ends_with(node.type) || node.op() != port.op) continue;
      const std::optional<size_t> past = fed_at(model, node, port.past);
      if (past && model.signature.inputs[*past].type.shape.size() >= 4 &&
          port.present < node.outputs.size() &&
          declares_output(model, node.outputs[port.present])) {
        links.emplace(*past, node.outputs[port.present]);
      }
    }
  }
  return links;
}

Links links_named(const Model& model, const std::map<std::string, std::string>& named) {
  const auto index_in = [](const std::vector<Declaration>& list, std::string_view kind,
                           const std::string& name) -> size_t {
    const auto found = std::ranges::find(list, name, &Declaration::name);
    if (found != list.end()) return found - list.begin();
    std::vector<std::string> names(list.size());
    std::ranges::transform(list, names.begin(), &Declaration::name);
    throw InputError(unknown_name_message(kind, name, names));
  };
  Links links;
  for (const auto& [input, output] : named) {
    index_in(model.signature.outputs, "output", output);
    links.emplace(index_in(model.signature.inputs, "input", input), output);
  }
  return links;
}

// Whether a sum is among the few nodes that compute the value from their first operands.
bool comes_from_a_sum(const Model& model, int id) {
  while (id != onnx::kAbsent && model.values[id].producer != onnx::kAbsent) {
    const FileNode& node = model.nodes[model.values[id].producer];
    if (node.type == "ReduceSum") return true;
    if (node.type == "Shape" || node.input_ids.empty()) return false;
    id = node.input_ids[0];
  }
  return false;
}

void find_roles(const Model& model, Ports& ports) {
  ports.mask = input_named(model, {"decoder_attention_mask", "attention_mask"}, 2);
  ports.positions = input_named(model, {"position_ids"}, 2);
  ports.slots = input_named(model, {"cache_position"}, 1);
  ports.has_past = input_named(model, {"use_cache_branch"});
  const auto grouped = std::ranges::find(model.nodes, kGroupedAttention, &FileNode::op);
  if (grouped == model.nodes.end() || grouped->input_ids.size() <= kTotalPort) return;
  ports.last_slots = fed_at(model, *grouped, kLastSlotsPort);
  ports.total = fed_at(model, *grouped, kTotalPort);
  ports.packs_samples =
      ports.last_slots || comes_from_a_sum(model, grouped->input_ids[kLastSlotsPort]);
}

size_t find_tokens(const Model& model, const Ports& ports, const Links& links) {
  if (const auto named = input_named(model, {"decoder_input_ids", "input_ids", "inputs_embeds"})) {
    return *named;
  }
  for (size_t i = 0; i < model.signature.inputs.size(); ++i) {
    const Declaration& input = model.signature.inputs[i];
    if (!input.has_default && !input.type.shape.empty() && !links.contains(i) &&
        !ports.is_derived(i)) {
      return i;
    }
  }
  fail<InputError>("no input is left to tell the batch size; leave one out of the state's pairs");
}

bool is_grouped_cache(const Model& model, const std::string& output) {
  const int producer = model.values[model.value_ids.at(output)].producer;
  return producer != onnx::kAbsent && model.nodes[producer].op() == kGroupedAttention;
}

// Of the open sizes, one is the batch and a later one may be the length.
Pair describe_pair(const Model& model, size_t index, const std::string& output, Ports& ports) {
  const Declaration& input = model.signature.inputs[index];
  const Shape& shape = input.type.shape;
  Pair pair{index, input.name, output, input.type.dtype};
  std::vector<int> open;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    pair.first_shape.push_back(shape[axis].is_constant() ? shape[axis].constant() : 1);
    if (!shape[axis].is_constant()) open.push_back(axis);
  }
  if (!input.type.has_rank || input.type.kind != Type::Kind::kTensor ||
      input.type.dtype == DType::kString || open.size() > 2) {
    fail<UnsupportedError>(
        "a state cannot start input '{}' ({}); export it as a tensor of numbers with only its "
        "batch and its length open",
        input.name, input.type.to_string());
  }
  // [batch, heads, length, depth] has its length second to last, and so do its variants.
  const int usual_length = static_cast<int>(shape.size()) - 2;
  if (open.size() == 2 || (shape.size() >= 4 && open == std::vector{usual_length})) {
    pair.length_axis = open.back();
    open.pop_back();
  } else if (shape.size() == 4 && is_grouped_cache(model, output)) {
    pair.length_axis = usual_length;
    ports.fixed_length = pair.first_shape[usual_length];
  }
  if (!open.empty()) pair.batch_axis = open[0];
  if (pair.length_axis) {
    pair.first_shape[*pair.length_axis] = 0;
    pair.grows = input.name.find("encoder") == std::string::npos &&
                 input.name.find("cross") == std::string::npos;
  }
  return pair;
}

}  // namespace

Sizes Pair::shape(int64_t batch, int64_t length) const {
  Sizes sizes = first_shape;
  if (batch_axis) sizes[*batch_axis] = batch;
  if (grows) sizes[*length_axis] = length;
  return sizes;
}

bool Ports::grows() const { return std::ranges::any_of(pairs, &Pair::grows); }

bool Ports::is_derived(size_t input) const {
  return std::ranges::count(std::array{mask, positions, slots, last_slots, total, has_past},
                            std::optional(input)) > 0;
}

const Pair* Ports::pair_of(size_t input) const {
  const auto found = std::ranges::find(pairs, input, &Pair::input);
  return found != pairs.end() ? &*found : nullptr;
}

Ports find_ports(const Model& model, const std::map<std::string, std::string>& named) {
  const Links links = named.empty() ? links_in(model) : links_named(model, named);
  if (links.empty()) {
    fail<InputError>(
        "the model has no past inputs with present outputs, so there is nothing for a state to "
        "keep; export it with its cache, compile it without `outputs`, or name the inputs and "
        "outputs in `pairs`");
  }
  Ports ports;
  for (const auto& [input, output] : links) {
    ports.pairs.push_back(describe_pair(model, input, output, ports));
  }
  if (ports.grows()) find_roles(model, ports);
  ports.tokens = find_tokens(model, ports, links);

  const Declaration& tokens = model.signature.inputs[ports.tokens];
  ports.tokens_name = tokens.name;
  ports.token_axis = tokens.type.shape.size() == 4 ? 2 : 1;
  if (std::ssize(tokens.type.shape) <= (ports.grows() ? ports.token_axis : 0)) {
    fail<UnsupportedError>(
        "a state counts the samples and tokens of input '{}', which is {}; export it with those "
        "axes",
        tokens.name, tokens.type.to_string());
  }
  for (const Declaration& output : model.signature.outputs) {
    if (std::ranges::count(ports.pairs, output.name, &Pair::output_name) > 0) continue;
    if (ports.logits.empty() || output.name == "logits") ports.logits = output.name;
  }
  return ports;
}

}  // namespace ridgeline::stateful
