// Recognises Gelu and Silu. Each is x times a gate that depends on x, and exporters differ in how
// they bracket the factors, so products are flattened before they are compared.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/dtype.h"
#include "ops/elementwise.h"
#include "rewrite/match.h"
#include "rewrite/rules.h"

namespace ridgeline::rewriting {
namespace {

// Multiplications in one product. 0.044715·x·x·x has three.
constexpr int kMaxMultiplications = 5;

// coefficient · x^degree · rest
struct Product {
  double coefficient = 1;
  int degree = 0;
  const Value* rest = nullptr;
};

// Reads expressions as functions of one value, and notes the nodes that they are made of.
class Reader {
 public:
  explicit Reader(const Value* x) : x_(x) {}

  // The activation that `root` computes of x, or null.
  const Op* activation(const Node& root) {
    const std::optional<Product> whole = product({root.output()});
    if (!whole || whole->degree != 1 || whole->rest == nullptr) return nullptr;
    const Op* op = gate(whole->rest, whole->coefficient);
    return op != nullptr && parts_.are_private_to(root) ? op : nullptr;
  }

 private:
  bool is(double value, double exact) const { return is_about(value, exact, x_->dtype()); }

  std::optional<Product> product(std::vector<const Value*> factors) {
    Product result;
    for (int budget = kMaxMultiplications; !factors.empty();) {
      const Value* factor = factors.back();
      factors.pop_back();
      if (factor == x_) {
        ++result.degree;
      } else if (const std::optional<double> constant = scalar_of(*factor)) {
        result.coefficient *= *constant;
      } else if (const std::optional<Scaled> scaled = as_scaled(factor); scaled && budget-- > 0) {
        parts_.take(factor, *factor->producer->op);
        result.coefficient *= scaled->factor;
        factors.push_back(scaled->x);
      } else if (const Node* mul = parts_.take(factor, ops::kMul); mul != nullptr && budget-- > 0) {
        factors.insert(factors.end(), mul->inputs.begin(), mul->inputs.end());
      } else if (std::exchange(result.rest, factor) != nullptr) {
        return std::nullopt;
      }
    }
    return result;
  }

  bool is_multiple_of_x(const Value* value, double coefficient) {
    const std::optional<Product> p = product({value});
    return p && p->rest == nullptr && p->degree == 1 && is(p->coefficient, coefficient);
  }

  // √(2/π) · (x + 0.044715·x³)
  bool is_tanh_argument(const Value* value) {
    const std::optional<Product> outer = product({value});
    if (!outer || outer->rest == nullptr) return false;
    const Node* sum = parts_.take(outer->rest, ops::kAdd);
    if (sum == nullptr) return false;
    std::optional<Product> low = product({sum->inputs[0]});
    std::optional<Product> high = product({sum->inputs[1]});
    if (!low || !high || low->rest != nullptr || high->rest != nullptr) return false;
    if (low->degree > high->degree) std::swap(low, high);
    const double slope = std::sqrt(2 / std::numbers::pi);
    return outer->degree + low->degree == 1 && outer->degree + high->degree == 3 &&
           is(outer->coefficient * low->coefficient, slope) &&
           is(outer->coefficient * high->coefficient, slope * 0.044715);
  }

  // The activation whose gate is coefficient · value.
  const Op* gate(const Value* value, double coefficient) {
    if (const Node* sigmoid = parts_.take(value, ops::kSigmoid)) {
      return coefficient == 1 && sigmoid->inputs[0] == x_ ? &ops::kSilu : nullptr;
    }
    // 1/2 + curve/2
    const Node* sum = parts_.take(value, ops::kAdd);
    if (sum == nullptr) return nullptr;
    const std::optional<double> offset = scalar_of(*sum->inputs[1]);
    const std::optional<Product> curve = product({sum->inputs[0]});
    if (!offset || !curve || curve->degree != 0 || curve->rest == nullptr ||
        coefficient * *offset != 0.5 || coefficient * curve->coefficient != 0.5) {
      return nullptr;
    }
    if (const Node* erf = parts_.take(curve->rest, ops::kErf)) {
      return is_multiple_of_x(erf->inputs[0], 1 / std::numbers::sqrt2) ? &ops::kGelu : nullptr;
    }
    const Node* tanh = parts_.take(curve->rest, ops::kTanh);
    return tanh != nullptr && is_tanh_argument(tanh->inputs[0]) ? &ops::kGeluTanh : nullptr;
  }

  const Value* x_;
  Parts parts_;
};

bool may_be_gate(const Value* value) {
  return made_by(value, ops::kAdd) != nullptr || made_by(value, ops::kSigmoid) != nullptr;
}

Value* fuse_activation(Builder& builder, const Node& node) {
  if (!(node.is(ops::kMul) || as_scaled(node.output())) || !is_float(node.output()->dtype())) {
    return nullptr;
  }
  // x and the gate are among the operands, or theirs.
  std::vector<Value*> factors = node.inputs;
  for (const Value* input : node.inputs) {
    if (made_by(input, ops::kMul) != nullptr || as_scaled(input)) {
      factors.insert(factors.end(), input->producer->inputs.begin(), input->producer->inputs.end());
    }
  }
  if (std::ranges::none_of(factors, may_be_gate)) return nullptr;
  for (Value* x : factors) {
    if (x->type != node.output()->type) continue;
    if (const Op* op = Reader(x).activation(node)) return builder.add(*op, {x});
  }
  return nullptr;
}

constexpr std::array kActivationsRules{Rule{"fuse_activation", fuse_activation}};

}  // namespace

std::span<const Rule> activation_rules() { return kActivationsRules; }

}  // namespace ridgeline::rewriting
