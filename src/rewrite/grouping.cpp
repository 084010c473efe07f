// Partitions the elementwise nodes into groups that each run as one pass.
//
// A group runs where its last member stood. It stays open to later nodes until one outside it needs
// one of its results, so whatever reads a group comes after it, and no cycle can arise.
#include <algorithm>
#include <functional>
#include <iterator>
#include <memory>
#include <queue>

#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/quantize.h"
#include "ops/window.h"
#include "rewrite/group_program.h"
#include "rewrite/passes.h"

namespace ridgeline::rewriting {
namespace {

// Beyond these, the blocks of a group's values no longer stay in the first-level cache.
constexpr size_t kMaxInstructions = 64;
constexpr size_t kMaxPorts = 16;

bool dequantizes_alone(const Value* value) {
  const Node* node = value->producer;
  return node != nullptr && node->is(ops::kDequantizeByte) && node->inputs[0]->only_user() == node;
}

// Codes are a quarter the size of their values, so if either must be stored, a group ends at the
// codes. Where several meet, as in a residual sum, the group of the first goes on.
bool follows_its_codes(const Node& dequantize) {
  const Value* values = dequantize.output();
  const Node* user = values->only_user();
  return dequantizes_alone(values) &&
         (user == nullptr || *std::ranges::find_if(user->inputs, dequantizes_alone) == values);
}

// Whether the node could be in one group with the producer of this input.
bool continues(const Node& node, const Value& input) {
  return node.op->is_elementwise() && input.producer != nullptr &&
         input.producer->op->is_elementwise() && input.shape() == node.output()->shape() &&
         (!node.is(ops::kDequantizeByte) || follows_its_codes(node));
}

// The nodes in order, except that one that continues a group comes as soon as its inputs are there,
// before another reader can close that group.
std::vector<Node*> eager_order(const Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  std::vector<size_t> position(graph.node_id_limit());
  std::vector<int64_t> missing(graph.node_id_limit());
  std::vector<bool> placed(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    position[nodes[i]->id] = i;
    missing[nodes[i]->id] = std::ranges::count_if(nodes[i]->inputs, &Value::producer);
  }
  std::vector<Node*> order;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t next = 0; next < nodes.size(); ++next) {
    if (!placed[next]) ready.push(next);
    while (!ready.empty()) {
      const Node* node = order.emplace_back(nodes[ready.top()]);
      placed[ready.top()] = true;
      ready.pop();
      for (const Value* output : node->outputs) {
        for (const Node* user : output->users) {
          const auto continued = [&](const Value* input) { return continues(*user, *input); };
          if (--missing[user->id] == 0 && std::ranges::any_of(user->inputs, continued)) {
            ready.push(position[user->id]);
          }
        }
      }
    }
  }
  return order;
}

// The MatMul or Conv whose epilogue the node could start, or null.
const Node* product_ahead_of(const Node& node) {
  for (const Value* input : node.inputs) {
    const Node* producer = input->producer;
    if (producer != nullptr &&
        (producer->is(ops::kMatMul) || producer->is(ops::kConv) ||
         ops::is_integer_product(*producer)) &&
        input->shape() == node.output()->shape()) {
      return producer;
    }
  }
  return nullptr;
}

class Partition {
 public:
  // `order` is the graph's.
  Partition(const Graph& graph, const std::vector<Node*>& order)
      : position_(graph.node_id_limit()),
        group_of_(graph.node_id_limit(), kNone),
        tallies_(graph.value_id_limit()),
        groups_(order.size()) {
    for (int i = 0; i < std::ssize(order); ++i) {
      position_[order[i]->id] = i;
      if (order[i]->op->is_elementwise()) place(*order[i]);
      for (const Value* input : order[i]->inputs) {
        const int source = group_of(*input);
        if (source != kNone && source != group_of_[order[i]->id]) groups_[source].open = false;
      }
    }
  }

  // The members of each, in order.
  std::vector<std::vector<Node*>> take_groups() {
    std::vector<std::vector<Node*>> result;
    for (Group& group : groups_) {
      if (!group.members.empty()) result.push_back(std::move(group.members));
    }
    return result;
  }

 private:
  static constexpr int kNone = -1;

  struct Group {
    std::vector<Node*> members;
    const Node* product = nullptr;
    bool open = true;
  };

  // What one call of fits() has counted for a value.
  struct Tally {
    int64_t round = 0;
    size_t uses = 0;
  };

  int group_of(const Value& value) const {
    return value.producer != nullptr ? group_of_[value.producer->id] : kNone;
  }

  // Starts a group with the node, and pulls in those of its inputs, the latest first.
  void place(Node& node) {
    const int own = position_[node.id];
    groups_[own] = {{&node}, product_ahead_of(node)};
    group_of_[node.id] = own;
    std::vector<int> sources;
    for (const Value* input : node.inputs) {
      if (continues(node, *input)) sources.push_back(group_of(*input));
    }
    std::ranges::sort(sources, std::greater<>());
    for (const int source : sources) pull(own, groups_[source]);
  }

  void pull(int own, Group& source) {
    Group& group = groups_[own];
    // Each product keeps an epilogue of its own.
    const bool rivals =
        group.product != nullptr && source.product != nullptr && group.product != source.product;
    if (!source.open || rivals) return;
    std::vector<Node*> members;
    members.reserve(group.members.size() + source.members.size());
    std::ranges::merge(
        source.members, group.members, std::back_inserter(members),
        [&](const Node* a, const Node* b) { return position_[a->id] < position_[b->id]; });
    if (!fits(members)) return;
    for (const Node* member : source.members) group_of_[member->id] = own;
    group.members = std::move(members);
    if (group.product == nullptr) group.product = source.product;
    source = {.open = false};
  }

  bool fits(const std::vector<Node*>& members) {
    ++round_;
    size_t instructions = members.size();
    size_t ports = 0;
    for (const Node* member : members) {
      for (const Value* input : member->inputs) {
        Tally& tally = tallies_[input->id];
        if (tally.round != round_) {
          tally = {round_, 0};
          ++(is_literal(*input) ? instructions : ports);
        }
        ++tally.uses;
      }
      tallies_[member->output()->id] = {round_, 0};
    }
    for (const Node* member : members) {
      const Value& result = *member->output();
      if (result.is_output || tallies_[result.id].uses < result.users.size()) ++ports;
    }
    return instructions <= kMaxInstructions && ports <= kMaxPorts;
  }

  std::vector<int> position_;   // By node id.
  std::vector<int> group_of_;   // By node id: the position of the group's last member.
  std::vector<Tally> tallies_;  // By value id.
  std::vector<Group> groups_;   // By the position of the last member.
  int64_t round_ = 0;
};

}  // namespace

void group_elementwise(Editor& editor) {
  if (editor.at_limit()) return;
  Graph& graph = editor.graph();
  const std::vector<Node*> order = eager_order(graph);
  graph.reorder(order);
  for (const std::vector<Node*>& members : Partition(graph, order).take_groups()) {
    if (editor.at_limit()) return;
    GroupProgram group = program_of(members);
    Builder builder(graph, *members.back());
    const auto program = std::make_shared<const Program>(std::move(group.program));
    const Node* node = builder.add_node(ops::kElementwise, group.inputs, {{"program", program}});
    std::vector<Replacement> replacements;
    replacements.reserve(group.outputs.size());
    for (size_t i = 0; i < group.outputs.size(); ++i) {
      replacements.push_back({group.outputs[i], node->outputs[i]});
    }
    editor.commit("group_elementwise", *members.back(), replacements);
  }
}

}  // namespace ridgeline::rewriting
