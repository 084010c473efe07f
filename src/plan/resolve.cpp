#include "plan/resolve.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "plan/eligibility.h"
#include "plan/registry.h"
#include "plan/verdict.h"

namespace ridgeline {
namespace {

std::vector<std::string> sources_of(const Plan& plan) {
  std::set<std::string> sources;
  for (const Step& step : plan.steps) sources.insert(step.descriptor.source);
  sources.erase("");
  return {sources.begin(), sources.end()};
}

std::vector<Resolved::Availability> availability_of(const Plan& plan) {
  std::set<std::string_view> used;
  std::set<std::vector<std::string>> without_path;
  for (const Step& step : plan.steps) {
    std::vector<std::string> operators;
    operators.reserve(step.chain.nodes.size());
    for (const Node* node : step.chain.nodes) {
      operators.emplace_back(*used.insert(node->op->name).first);
    }
    if (!step.has_path && !operators.empty()) without_path.insert(std::move(operators));
  }
  std::vector<Resolved::Availability> list;
  list.reserve(without_path.size());
  for (const std::vector<std::string>& operators : without_path) {
    list.push_back({"", operators,
                    fmt::format("the {} provider has no kernel for it", plan.device.providers[0])});
  }
  if (plan.registry == nullptr) return list;
  const auto is_used = [&](const std::string& name) { return used.contains(name); };
  for (const std::string_view name : used) {
    for (const Kernel* kernel : plan.registry->starting_with(name)) {
      const KernelDescriptor& descriptor = kernel->descriptor;
      if (!std::ranges::all_of(descriptor.implements, is_used)) continue;
      list.push_back({descriptor.id, descriptor.implements, why_unavailable(*kernel, plan.device)});
    }
  }
  return list;
}

// A node of the file can become several steps. The one that multiplies speaks for it.
int precedence(const Resolved::Node& node) {
  if (!node.exec) return 0;
  if (!node.fp4_activations) return 1;
  return node.exec->verdict == Verdict::kNative ? 2 : 3;
}

std::vector<Resolved::Node> nodes_of(const Plan& plan) {
  std::vector<Resolved::Node> nodes;
  std::unordered_map<std::string, size_t> places;
  const auto add = [&](Resolved::Node node) {
    const auto [place, is_new] = places.try_emplace(node.name, nodes.size());
    if (is_new) {
      nodes.push_back(std::move(node));
    } else if (precedence(node) > precedence(nodes[place->second])) {
      nodes[place->second] = std::move(node);
    }
  };
  for (const Step& step : plan.steps) {
    const StepVerdict verdict = verdict_of(step, plan.device);
    for (const std::string& name : step.origins) add({name, verdict.exec, verdict.unit});
    const ChainFormats formats = formats_of(step.chain);
    if (formats.reader == nullptr || formats.activations != DType::kFloat4E2M1) continue;
    for (const std::string& name : formats.reader->origins) {
      add({name, verdict.exec, verdict.unit, true});
    }
    // A graph that was built in code may leave it nameless, and it must still be counted.
    if (formats.reader->origins.empty()) {
      add({formats.reader->output()->label(), verdict.exec, verdict.unit, true});
    }
  }
  return nodes;
}

}  // namespace

Resolved resolve_plan(const Plan& plan) {
  const DeviceClass& given = plan.device.device_class;
  Resolved resolved{.device = plan.device.name,
                    .chain = given.chain,
                    .planning = given.planning,
                    .rules = given.rules,
                    .routes = given.routes,
                    .sources = sources_of(plan),
                    .availability = availability_of(plan),
                    .families = given.families,
                    .roofline = plan.device.roofline,
                    .exec = nodes_of(plan)};
  for (const Resolved::Node& node : resolved.exec) {
    if (node.fp4_activations && node.exec && node.exec->verdict != Verdict::kNative) {
      resolved.without_fp4.push_back(node.name);
    }
  }
  return resolved;
}

}  // namespace ridgeline
