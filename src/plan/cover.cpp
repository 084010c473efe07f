#include "plan/cover.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "ops/registry.h"

namespace ridgeline {
namespace {

bool hands_on_all_results(const Chain& chain) {
  return chain.outputs.size() == chain.nodes.back()->outputs.size();
}

// A chain runs where its last node stands, or where its first does if it stores other values that
// nodes in between may need. Then all its inputs must be ready that early.
const Node* anchor_of(const Chain& chain) {
  if (hands_on_all_results(chain)) return chain.nodes.back();
  return chain.inputs.size() == chain.nodes[0]->inputs.size() ? chain.nodes[0] : nullptr;
}

bool has_constants_to_pack(const Kernel& kernel, const Chain& chain) {
  for (size_t port = 0; port < chain.inputs.size(); ++port) {
    const bool packed = layout_of(kernel.descriptor.input_layouts, port) == Layout::kPacked;
    if (packed && !chain.inputs[port]->is_constant()) return false;
  }
  return true;
}

class Coverer {
 public:
  Coverer(const Graph& graph, const Device& device, const KernelRegistry& registry,
          const PlanOptions& options)
      : device_(device),
        registry_(registry),
        options_(options),
        providers_(allowed_providers(device, options)),
        covered_(graph.node_id_limit()) {}

  bool is_covered(const Node& node) const { return covered_[node.id]; }

  Unit claim(const Node& node) {
    if (options_.optimize && node.op->view != nullptr) return {Chain::of({&node})};
    std::string reason;
    for (const std::string& provider : providers_) {
      std::string refusal = fmt::format("the {} provider has no kernel for it", provider);
      Unit unit = best_of(provider, node, refusal);
      if (!unit.candidates.empty()) {
        for (const Node* member : unit.chain.nodes) covered_[member->id] = true;
        if (!reason.empty()) unit.fallback_reason = fmt::format("{}: {}", node.describe(), reason);
        return unit;
      }
      reason += (reason.empty() ? "" : "; ") + refusal;
    }
    fail<UnsupportedError>("{} cannot run on {}: {}", node.describe(), device_.name, reason);
  }

  Unit keep(const Pin& pin) {
    const Kernel& kernel = *pin.kernel;
    const std::vector<std::string>& ops = kernel.descriptor.implements;
    std::optional<Chain> chain;
    if (!ops.empty() && !is_covered(*pin.first) &&
        (pin.first->is(ops::kOpaque) || pin.first->op->name == ops[0])) {
      chain = follow(*pin.first, ops);
    }
    if (!chain || !has_constants_to_pack(kernel, *chain) || !kernel.accepts(*chain)) {
      fail<BrokenPin>("the kernel {} cannot run {}", kernel.descriptor.id, pin.first->describe());
    }
    for (const Node* member : chain->nodes) covered_[member->id] = true;
    Unit unit{std::move(*chain), {&kernel}, pin.fallback_reason};
    unit.orders = pin.orders;
    return unit;
  }

 private:
  Unit best_of(const std::string& provider, const Node& node, std::string& refusal) const {
    Unit unit;
    for (const Kernel* kernel : registry_.starting_with(node.op->name)) {
      const KernelDescriptor& descriptor = kernel->descriptor;
      const size_t length = descriptor.implements.size();
      if (!runs_on(*kernel, provider, device_) || length < unit.chain.nodes.size()) continue;
      std::optional<Chain> chain = follow(node, descriptor.implements);
      if (!chain || !has_constants_to_pack(*kernel, *chain) || !kernel->accepts(*chain)) continue;
      if (descriptor.determinism < options_.determinism) {
        refusal = fmt::format("the determinism of {} is '{}', so ask for no more than that",
                              descriptor.id, to_string(descriptor.determinism));
        continue;
      }
      if (length > unit.chain.nodes.size()) unit = {std::move(*chain)};
      unit.candidates.push_back(kernel);
    }
    return unit;
  }

  std::optional<Chain> follow(const Node& first, const std::vector<std::string>& ops) const {
    std::vector<const Node*> nodes{&first};
    for (size_t i = 1; i < ops.size(); ++i) {
      const Node* next = nodes.back()->output()->only_user();
      if (next == nullptr || is_covered(*next) || next->op->name != ops[i]) return std::nullopt;
      nodes.push_back(next);
    }
    Chain chain = Chain::of(std::move(nodes));
    if (anchor_of(chain) == nullptr) return std::nullopt;
    return chain;
  }

  const Device& device_;
  const KernelRegistry& registry_;
  const PlanOptions& options_;
  std::vector<std::string> providers_;
  std::vector<bool> covered_;
};

}  // namespace

std::vector<std::string> allowed_providers(const Device& device, const PlanOptions& options) {
  return options.optimize ? device.providers : std::vector<std::string>{"reference"};
}

bool runs_on(const Kernel& kernel, const std::string& provider, const Device& device) {
  const KernelDescriptor::Target& target = kernel.descriptor.target;
  return target.provider == provider &&
         (target.instructions.empty() || target.instructions == device.instructions);
}

std::vector<Unit> cover(const Graph& graph, const Device& device, const KernelRegistry& registry,
                        const PlanOptions& options) {
  Coverer coverer(graph, device, registry, options);
  std::vector<std::optional<Unit>> anchored(graph.node_id_limit());
  for (const Pin& pin : options.pins) {
    if (pin.first->removed) continue;
    Unit unit = coverer.keep(pin);
    const int anchor = anchor_of(unit.chain)->id;
    anchored[anchor] = std::move(unit);
  }
  std::vector<Unit> units;
  for (const Node* node = graph.first_node(); node != nullptr; node = node->next) {
    if (!coverer.is_covered(*node)) {
      Unit unit = coverer.claim(*node);
      const int anchor = anchor_of(unit.chain)->id;
      anchored[anchor] = std::move(unit);
    }
    if (std::optional<Unit>& unit = anchored[node->id]) units.push_back(std::move(*unit));
  }
  return units;
}

}  // namespace ridgeline
