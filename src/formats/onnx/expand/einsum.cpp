// Einsum, as transposes and one matrix product for each operand after the first.
#include <algorithm>
#include <array>
#include <map>

#include "base/dtype.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/rules.h"
#include "ops/sources.h"

namespace ridgeline::onnx {
namespace {

// One character for each axis. Those of an ellipsis count down to 1, below every letter.
using Labels = std::string;

struct Term {
  Value* value;
  Labels labels;
};

bool is_letter(char label) {
  return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
}

// Those of `labels` that are in `set`, or that are not.
Labels filtered(Labels labels, const Labels& set, bool inside = true) {
  std::erase_if(labels, [&](char label) { return (set.find(label) != Labels::npos) != inside; });
  return labels;
}

// `ellipsis_axes` says how many axes an ellipsis has beside so many letters.
template <class Count>
Labels parse_term(std::string text, const Count& ellipsis_axes) {
  const size_t ellipsis = text.find("...");
  if (ellipsis != std::string::npos) text.erase(ellipsis, 3);
  if (!std::ranges::all_of(text, is_letter)) {
    fail<ModelError>("a term of its equation is not letters with at most one '...'");
  }
  for (int64_t i = 1; ellipsis != std::string::npos && i <= ellipsis_axes(text.size() - (i - 1));
       ++i) {
    text.insert(ellipsis, 1, static_cast<char>(i));
  }
  return text;
}

class Contraction {
 public:
  explicit Contraction(Expansion& node) : node_(node) {
    std::string equation = node.text("equation");
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    std::string rest = equation.substr(0, arrow) + ',';
    const std::vector<Value*> inputs = node.all_inputs();
    if (std::ranges::count(rest, ',') != std::ssize(inputs)) {
      fail<ModelError>("its equation '{}' does not have {} terms", equation, inputs.size());
    }
    size_t start = 0;
    for (Value* input : inputs) {
      const size_t end = rest.find(',', start);
      add_term(input, rest.substr(start, end - start));
      start = end + 1;
    }
    read_result(arrow == std::string::npos ? implicit_result() : equation.substr(arrow + 2));
  }

  Value* expand() {
    for (const Term& term : terms_) release(term.labels, -1);
    Term total = terms_[0];
    release(total.labels, 1);
    for (const Term& term : std::span(terms_).subspan(1)) {
      release(term.labels, 1);
      total = multiply(total, term);
    }
    total = sum_unless(total, "");
    return node_.reshape(arranged(total, filtered(result_, total.labels)), shape_of(result_));
  }

 private:
  void add_term(Value* x, const std::string& text) {
    const Labels labels =
        parse_term(text, [&](size_t letters) { return x->rank() - static_cast<int64_t>(letters); });
    if (std::ssize(labels) != x->rank()) {
      fail<ModelError>("the term '{}' does not fit an operand of rank {}", text, x->rank());
    }
    Term term{is_float(x->dtype()) ? node_.widen(x) : x};
    Shape shape;
    for (int axis = 0; axis < x->rank(); ++axis) {
      const Dim& size = x->shape()[axis];
      Dim& known = sizes_.try_emplace(labels[axis], 1).first->second;
      ++mentions_[labels[axis]];
      if (size == 1) continue;  // Leaving the axis out is what broadcasts it.
      known = known == 1 ? size
                         : ops::same_size(known, size, "the axes of one label",
                                          node_.builder().assumptions());
      term.labels += labels[axis];
      shape.push_back(size);
    }
    term.value = node_.reshape(term.value, std::move(shape));
    terms_.push_back(diagonal(std::move(term)));
  }

  std::string implicit_result() const {
    std::string text = "...";
    for (const auto& [label, count] : mentions_) {
      if (is_letter(label) && count == 1) text += label;
    }
    return text;
  }

  void read_result(const std::string& text) {
    const auto hidden =
        std::ranges::count_if(sizes_, [](auto& entry) { return !is_letter(entry.first); });
    result_ = parse_term(text, [&](size_t) { return hidden; });
    for (const char label : result_) {
      if (!sizes_.contains(label) || result_.find(label) != result_.rfind(label)) {
        fail<ModelError>("its result has the label '{}' twice, or no operand has it", label);
      }
    }
  }

  // Counts the terms that are still to come for each label.
  void release(const Labels& labels, int count) {
    for (const char label : labels) pending_[label] -= count;
  }

  Labels needed() const {
    Labels labels = result_;
    for (const auto& [label, count] : pending_) {
      if (count > 0) labels += label;
    }
    return labels;
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  Value* arranged(const Term& term, const Labels& order) const {
    Sizes perm;
    for (const char label : order) perm.push_back(static_cast<int64_t>(term.labels.find(label)));
    return permute(node_, term.value, std::move(perm));
  }

  // Leaves one axis of each label.
  Term diagonal(Term term) const {
    for (int axis = 0; axis < std::ssize(term.labels); ++axis) {
      const Dim size = term.value->shape()[axis];
      for (size_t twin = 0;
           (twin = term.labels.find(term.labels[axis], axis + 1)) != Labels::npos;) {
        Value* pairs =
            join_axes(node_, move_axis(node_, term.value, static_cast<int>(twin), axis), axis);
        term.value = pick(node_, pairs, axis, ops::iota(node_.builder(), 0, size + 1, size));
        term.labels.erase(twin, 1);
      }
    }
    return term;
  }

  // Sums the axes that neither `other`, a later term nor the result has.
  Term sum_unless(const Term& term, const Labels& other) const {
    const Labels kept = filtered(term.labels, needed() + other);
    Sizes axes;
    for (const char label : filtered(term.labels, kept, false)) {
      axes.push_back(static_cast<int64_t>(term.labels.find(label)));
    }
    return {node_.reshape(reduce_over(node_, ops::kReduceSum, term.value, axes), shape_of(kept)),
            kept};
  }

  Term multiply(Term a, Term b) const {
    a = sum_unless(a, b.labels);
    b = sum_unless(b, a.labels);
    const Labels shared = filtered(a.labels, b.labels);
    const Labels batch = filtered(shared, needed());
    const Labels depth = filtered(shared, batch, false);
    const Labels rows = filtered(a.labels, shared, false);
    const Labels columns = filtered(b.labels, shared, false);
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      Shape shape = shape_of(batch);
      shape.insert(shape.end(), {product(shape_of(down)), product(shape_of(across))});
      return node_.reshape(arranged(term, batch + down + across), std::move(shape));
    };
    Value* result = node_.builder().add(depth.empty() ? ops::kMul : ops::kMatMul,
                                        {matrices(a, rows, depth), matrices(b, depth, columns)});
    const Labels labels = batch + rows + columns;
    return {node_.reshape(result, shape_of(labels)), labels};
  }

  const Expansion& node_;
  std::vector<Term> terms_;
  Labels result_;
  std::map<char, Dim> sizes_;
  std::map<char, int> mentions_;
  std::map<char, int> pending_;
};

Outputs einsum(Expansion& node) {
  return {node.cast(Contraction(node).expand(), node.input(0)->dtype())};
}

// Every group multiplies every row, on weights that are packed once, and the chosen results are
// picked. Gathering a matrix for each row instead would take rows · choices copies of one.
Outputs grouped_matmul(Expansion& node) {
  Value* x = node.input(0);
  Value* weights = node.input(1);
  expect_rank(x, 2, 2);
  expect_rank(weights, 3, 3);
  expect_rank(node.input(2), 2, 2);
  if (node.flag("transB")) weights = permute(node, weights, {0, 2, 1});
  Value* all = node.builder().add(ops::kMatMul, {node.widen(x), node.widen(weights)});
  if (Value* bias = node.optional_input(3)) {
    node.expect_shape(bias, {weights->shape()[0], weights->shape()[2]});
    all = node.apply(ops::kAdd, {all, insert_axis(node, node.widen(bias), 1)});
  }
  Value* groups = node.cast(node.input(2), DType::kInt64);
  node.expect_shape(groups, {x->shape()[0], groups->shape()[1]});
  Value* places = stack(node, {groups, positions(node, x->shape()[0], 1)}, groups->shape());
  return {node.cast(node.call("GatherND", {all, places}), x->dtype())};
}

constexpr auto kEinsumTable = std::to_array<Operator>({
    {"Einsum", 12, einsum},
    {"GroupedMatMul", 29, grouped_matmul},
});

}  // namespace

std::span<const Operator> einsum_operators() { return kEinsumTable; }

}  // namespace ridgeline::onnx
