#include "rewrite/rewrite.h"

#include <initializer_list>

#include "rewrite/passes.h"

namespace ridgeline {
namespace {

using rewriting::Rule;

// A sweep visits what it builds, so another finds work only where a value has since lost a user.
// A bound keeps the time linear whatever the graph.
constexpr int kMaxPatternSweeps = 3;

void append(std::vector<Rule>& rules, std::initializer_list<std::span<const Rule>> families) {
  for (const auto family : families) rules.insert(rules.end(), family.begin(), family.end());
}

}  // namespace

std::vector<AppliedRewrite> rewrite(Graph& graph, const RewriteOptions& options) {
  using namespace rewriting;
  Editor editor(graph, options);
  remove_unused(editor);

  // Patterns wait until shape arithmetic and duplicates no longer count as users of their parts.
  std::vector<Rule> rules;
  append(rules, {folding_rules(), movement_rules(), arithmetic_rules(), index_rules()});
  sweep(editor, rules);

  append(rules, {product_rules(), activation_rules(), normalization_rules(), attention_rules()});
  for (int round = 0; round < kMaxPatternSweeps; ++round) {
    const size_t before = editor.applied_count();
    sweep(editor, rules);
    if (editor.applied_count() == before) break;
  }

  const size_t unmerged = editor.applied_count();
  merge_matmuls(editor);
  if (editor.applied_count() != unmerged) sweep(editor, folding_rules());
  group_elementwise(editor);
  return editor.finish();
}

}  // namespace ridgeline
