// Planning is three passes, each linear in the graph: cover the nodes with chains, carry layout
// demands backwards, then place every value going forwards. This file is the last of them.
#include "plan/planner.h"

#include <algorithm>
#include <unordered_set>

#include "base/fail.h"
#include "ops/movement.h"
#include "plan/identity.h"
#include "plan/selection.h"

namespace ridgeline {
namespace {

void move_append(std::vector<std::string>& from, std::vector<std::string>& to) {
  if (to.empty()) {
    to.swap(from);
    return;
  }
  std::ranges::move(from, std::back_inserter(to));
  from.clear();
}

void drop_repeats(std::vector<std::string>& names) {
  if (names.size() < 2) return;
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
}

class Placer {
 public:
  Placer(Plan& plan, const KernelRegistry& registry, const PlanOptions& options)
      : plan_(plan),
        registry_(registry),
        options_(options),
        slots_(plan.graph.value_id_limit()),
        unclaimed_(plan.graph.value_id_limit()) {}

  void place_all() {
    const Graph& graph = plan_.graph;
    for (int i = 0; i < std::ssize(graph.inputs()); ++i) {
      const Value& input = *graph.inputs()[i];
      const int slot = add_dense(input, input.state ? Buffer::Kind::kState : Buffer::Kind::kInput);
      buffer_of(slot).index = i;
    }
    std::vector<Unit> units = cover(graph, plan_.device, registry_, options_);
    const Selector selector(graph, wanted_orders(graph, units), [&](const Value& value) {
      std::vector<const Strides*> placements;
      if (value.is_constant()) return placements;
      for (const int slot : slots_[value.id]) placements.push_back(&plan_.slots[slot].strides);
      return placements;
    });
    for (Unit& unit : units) {
      if (unit.is_view()) {
        place_view(*unit.chain.nodes[0]);
      } else {
        const Selection selection = selector.select(unit);
        place_step(std::move(unit), selection);
      }
    }
    for (const Graph::Output& output : graph.outputs()) place_output(*output.value);
    for (Step& step : plan_.steps) drop_repeats(step.origins);
  }

 private:
  int next_step() const { return static_cast<int>(plan_.steps.size()); }
  Buffer& buffer_of(int slot) { return plan_.buffers[plan_.slots[slot].buffer]; }

  int add_slot(const Value& value, int buffer, Strides strides) {
    const int slot = static_cast<int>(plan_.slots.size());
    plan_.slots.push_back({&value, buffer, std::move(strides)});
    if (plan_.buffers[buffer].kind != Buffer::Kind::kPacked) slots_[value.id].push_back(slot);
    return slot;
  }

  int add_dense(const Value& value, Buffer::Kind kind, const AxisOrder& order = {}) {
    const int buffer = static_cast<int>(plan_.buffers.size());
    plan_.buffers.push_back({kind, &value, 0, next_step(), next_step()});
    return add_slot(value, buffer, ops::dense_strides(value.shape(), order));
  }

  const std::vector<int>& slots_of(const Value& value) {
    if (slots_[value.id].empty()) add_dense(value, Buffer::Kind::kConstant);
    return slots_[value.id];
  }

  // A slot in which a port of this layout can read the value, converting it if there is none.
  int slot_for(const Value& value, Layout layout) {
    if (layout == Layout::kPacked) return add_dense(value, Buffer::Kind::kPacked);
    for (const int slot : slots_of(value)) {
      if (satisfies(value.shape(), plan_.slots[slot].strides, layout)) return slot;
    }
    return convert(value, layout == Layout::kRows ? Layout::kRowMajor : layout);
  }

  const Kernel& conversion_to(Layout layout, const Chain& chain) const {
    for (const std::string& provider : allowed_providers(plan_.device, options_)) {
      for (const Kernel* kernel : registry_.starting_with("")) {
        const auto& conversion = kernel->descriptor.conversion;
        if (runs_on(*kernel, provider, plan_.device) && conversion && conversion->to == layout &&
            kernel->accepts(chain)) {
          return *kernel;
        }
      }
    }
    fail<UnsupportedError>("no kernel lays out '{}' ({}) as {} on {}", chain.inputs[0]->label(),
                           chain.inputs[0]->type.to_string(), to_string(layout), plan_.device.name);
  }

  int convert(const Value& value, Layout layout) {
    Step step{.chain = {.inputs = {&value}, .outputs = {&value}}, .inputs = {slots_of(value)[0]}};
    step.kernel = &conversion_to(layout, step.chain);
    step.descriptor = step.kernel->descriptor;
    step.descriptor.conversion = {Layout::kStrided, layout};
    for (const Layout from : {Layout::kChannelsLast, Layout::kRowMajor}) {
      if (satisfies(value.shape(), plan_.slots[step.inputs[0]].strides, from)) {
        step.descriptor.conversion = {from, layout};
      }
    }
    const AxisOrder order = order_of(layout, value.rank()).value_or(AxisOrder{});
    const int slot = add_dense(value, Buffer::Kind::kArena, order);
    step.outputs = {slot};
    append(std::move(step));
    return slot;
  }

  void append(Step step) {
    for (const int slot : step.inputs) buffer_of(slot).last_step = next_step();
    plan_.determinism = std::min(plan_.determinism, step.descriptor.determinism);
    plan_.steps.push_back(std::move(step));
  }

  void place_view(const Node& node) {
    const Value& input = *node.inputs[0];
    const auto place_on = [&](int slot) {
      std::optional<Strides> strides = node.op->view(node, plan_.slots[slot].strides);
      if (strides) add_slot(*node.output(), plan_.slots[slot].buffer, std::move(*strides));
      return strides.has_value();
    };
    if (std::ranges::none_of(slots_of(input), place_on) &&
        !place_on(convert(input, Layout::kRowMajor))) {
      fail<Error>("{} has no view of a dense input; this is a bug in Ridgeline", node.describe());
    }
    std::vector<std::string>& origins = unclaimed_[node.output()->id];
    move_append(unclaimed_[input.id], origins);
    origins.insert(origins.end(), node.origins.begin(), node.origins.end());
  }

  // State is updated where it lies, unless another node needs it as it was.
  int place_result(const Step& step, size_t port, const AxisOrder& order) {
    const Value& result = *step.chain.outputs[port];
    const Node& node = *step.chain.nodes[0];
    if (node.op->updated_input != nullptr && step.chain.nodes.size() == 1) {
      const std::optional<int> input = node.op->updated_input(static_cast<int>(port));
      if (input && node.inputs[*input]->state && node.inputs[*input]->only_user() == &node) {
        const Slot before = plan_.slots[step.inputs[*input]];
        return add_slot(result, before.buffer, before.strides);
      }
    }
    return add_dense(result, Buffer::Kind::kArena, order);
  }

  void place_step(Unit unit, const Selection& selection) {
    Step step{.kernel = selection.kernel,
              .descriptor = descriptor_for(*selection.kernel, unit.chain),
              .chain = std::move(unit.chain),
              .fallback_reason = std::move(unit.fallback_reason)};
    for (size_t port = 0; port < step.chain.inputs.size(); ++port) {
      const Value& input = *step.chain.inputs[port];
      step.inputs.push_back(slot_for(input, layout_of(step.descriptor.input_layouts, port)));
      move_append(unclaimed_[input.id], step.origins);
    }
    for (size_t port = 0; port < step.chain.outputs.size(); ++port) {
      step.outputs.push_back(place_result(step, port, selection.orders[port]));
    }
    for (const Node* node : step.chain.nodes) {
      step.origins.insert(step.origins.end(), node->origins.begin(), node->origins.end());
    }
    append(std::move(step));
  }

  // A step writes straight into the caller's memory if its buffer is exactly the output.
  void place_output(const Value& value) {
    const std::vector<int>& slots = slots_of(value);
    if (buffer_of(slots[0]).kind == Buffer::Kind::kArena) {
      Step& writer = plan_.steps[buffer_of(slots[0]).first_step];
      if (!writer.descriptor.conversion) move_append(unclaimed_[value.id], writer.origins);
    }
    const auto whole = std::ranges::find_if(slots, [&](int slot) {
      const Strides& strides = plan_.slots[slot].strides;
      return buffer_of(slot).kind == Buffer::Kind::kArena && strides.offset == 0 &&
             satisfies(value.shape(), strides, Layout::kRowMajor) &&
             product(value.shape()) == product(buffer_of(slot).value->shape());
    });
    const int slot = whole != slots.end() ? *whole : convert(value, Layout::kRowMajor);
    buffer_of(slot).kind = Buffer::Kind::kOutput;
    buffer_of(slot).index = static_cast<int>(plan_.outputs.size());
    plan_.outputs.push_back(slot);
  }

  Plan& plan_;
  const KernelRegistry& registry_;
  const PlanOptions& options_;
  std::vector<std::vector<int>> slots_;  // For each value id, the original first.

  // For each value id, the file's nodes that became its strides. Its first reader covers them.
  std::vector<std::vector<std::string>> unclaimed_;
};

}  // namespace

std::shared_ptr<const Plan> make_plan(Graph graph, const Device& device,
                                      const KernelRegistry& registry, const PlanOptions& options) {
  auto plan = std::make_shared<Plan>();
  plan->graph = std::move(graph);
  plan->graph.remove_dead_nodes();
  plan->device = device;
  plan->optimized = options.optimize;
  Placer(*plan, registry, options).place_all();
  plan->id = identity_of(*plan);
  return plan;
}

}  // namespace ridgeline
