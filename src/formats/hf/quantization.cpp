#include "formats/hf/quantization.h"

#include <algorithm>

#include "base/fail.h"

namespace ridgeline::hf {
namespace {

std::string numbered(std::string name, int64_t expert) {
  const size_t place = name.find('#');
  if (place != std::string::npos) name.replace(place, 1, std::to_string(expert));
  return name;
}

}  // namespace

Quantization Quantization::uniform(const Scheme& scheme) {
  Quantization quantization;
  quantization.targets(scheme).add("Linear", {});
  quantization.projections_only = true;
  return quantization;
}

ModuleSet& Quantization::targets(const Scheme& scheme) {
  const auto rule = std::ranges::find(rules_, scheme, &Rule::scheme);
  if (rule != rules_.end()) return rule->targets;
  if (rules_.size() == kMaxSchemes) {
    fail<ModelError>("it declares more than {} different formats, which is the limit", kMaxSchemes);
  }
  return rules_.emplace_back(Rule{scheme}).targets;
}

std::optional<Scheme> Quantization::look_up(const Module& module, int64_t expert) const {
  const bool is_embedding = module.role == Module::Role::kEmbedding;
  std::optional<Scheme> scheme;
  auto closest = ModuleSet::Match::kNone;
  for (const std::string& spelling : module.names) {
    const std::string name = numbered(spelling, expert);
    if (ignored.match(name, is_embedding) != ModuleSet::Match::kNone) return std::nullopt;
    for (const Rule& rule : rules_) {
      const ModuleSet::Match match = rule.targets.match(name, is_embedding);
      if (match <= closest) continue;
      closest = match;
      scheme = rule.scheme;
    }
  }
  return scheme;
}

std::optional<Scheme> Quantization::scheme_of(const Module& module) const {
  if (rules_.empty() || (projections_only && module.role != Module::Role::kProjection)) return {};
  if (const auto known = known_.find(module.names[0]); known != known_.end()) return known->second;
  const std::optional<Scheme> scheme = look_up(module, 0);
  if (ignored.numbers_experts() ||
      std::ranges::any_of(rules_, &ModuleSet::numbers_experts, &Rule::targets)) {
    for (int64_t expert = 1; expert < module.experts; ++expert) {
      if (look_up(module, expert) == scheme) continue;
      fail<UnsupportedError>(
          "'{}' and '{}' are quantised differently, and the experts of a layer are costed in one "
          "format; pass `weights` to choose it",
          numbered(module.names[0], 0), numbered(module.names[0], expert));
    }
  }
  return known_[module.names[0]] = scheme;
}

}  // namespace ridgeline::hf
