#include "ridgeline/resolved.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/names.h"
#include "device/units.h"

namespace ridgeline {
namespace {

constexpr size_t kMaxNamedNodes = 3;

// "'a', 'b', 'c' and 9 more"
std::string some_of(const std::vector<std::string>& names) {
  const size_t shown = std::min(names.size(), kMaxNamedNodes);
  std::string text = quote_names({names.begin(), names.begin() + static_cast<ptrdiff_t>(shown)});
  if (names.size() > shown) text += fmt::format(" and {} more", names.size() - shown);
  return text;
}

std::string path_taken(const Exec& exec) {
  const std::string_view unit = to_string(exec.unit);
  if (exec.verdict == Verdict::kNoPath) return fmt::format("no path, costed at {}", unit);
  if (exec.verdict == Verdict::kNoKernel) return fmt::format("no FP4 kernel, run on {}", unit);
  return fmt::format("widened to {}", unit);
}

}  // namespace

std::string_view to_string(ComputeUnit unit) {
  constexpr std::array kNames{"fp4", "fp8", "int8", "bf16", "fp16", "tf32", "fp32", "fp64"};
  return kNames[static_cast<size_t>(unit)];
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"native", "no-kernel", "widened", "no-path"};
  return kNames[static_cast<size_t>(verdict)];
}

NodeRoofline Resolved::roofline_of(std::string_view node) const {
  const auto entry = std::ranges::find(exec, node, &Node::name);
  if (entry == exec.end()) {
    std::vector<std::string> names(exec.size());
    std::ranges::transform(exec, names.begin(), &Node::name);
    throw InputError(unknown_name_message("node", node, names));
  }
  return {roofline, entry->unit, peak_of(roofline, entry->unit)};
}

std::string Resolved::fp4_costing() const {
  size_t total = 0;
  std::map<std::string, std::vector<std::string>> others;  // By the path that they take.
  for (const Node& node : exec) {
    if (!node.fp4_activations || !node.exec) continue;
    ++total;
    if (node.exec->verdict != Verdict::kNative) others[path_taken(*node.exec)].push_back(node.name);
  }
  if (total == 0) return "no node has FP4 activations";
  if (others.empty()) return "native: every node with FP4 activations runs on the FP4 unit";

  std::string paths;
  size_t count = 0;
  for (const auto& [path, names] : others) {
    paths += fmt::format("{}{} ({})", paths.empty() ? "" : "; ", path, some_of(names));
    count += names.size();
  }
  if (!has_unit(roofline, ComputeUnit::kFp4)) {
    return fmt::format("{} has no FP4 unit: {}", device, paths);
  }
  return fmt::format("{} of {} nodes with FP4 activations miss the FP4 unit: {}", count, total,
                     paths);
}

}  // namespace ridgeline
