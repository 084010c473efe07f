// Quantisation and the integer products, all of which must match the reference bit for bit.
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/quantize.h"
#include "ops/window.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

using namespace ops;
using enum DType;

// Codes within `reach` of their type's middle. Small weights make long groups, large ones wide
// steps, and those between a mixture.
Tensor random_codes(DType dtype, Sizes shape, uint32_t seed, double reach = 128) {
  const double middle = dtype == kUint8 ? 128 : 0;
  return random_tensor(dtype, std::move(shape), seed, middle - reach, middle + reach);
}

struct CodedProduct {
  std::string kernel;
  Sizes left;
  Sizes right;
  DType left_type = kUint8;
  DType right_type = kInt8;
  double reach = 128;
  int64_t groups = 0;  // Of a convolution.
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  int64_t columns() const { return groups > 0 ? right[0] : right.back(); }

  Sizes by_column() const {
    Sizes shape(groups > 0 ? right.size() - 1 : 1, 1);
    shape[0] = columns();
    return shape;
  }

  Value* sums(Sketch& s, bool has_right_zero) const {
    const Tensor weights = random_codes(right_type, right, 2, reach);
    const bool is_given = kernel == "int8_matmul" || kernel == "int8_conv_unpacked";
    const std::vector inputs{s.input(random_codes(left_type, left, 1)),
                             is_given ? s.input(weights) : s.constant(weights),
                             s.input(random_codes(left_type, {}, 3)),
                             has_right_zero ? s.constant(random_codes(right_type, {columns()}, 4))
                                            : s.scalar(right_type, right_type == kUint8 ? 128 : 0)};
    if (groups == 0) return s.add(kIntegerMatMul, inputs);
    const size_t rank = right.size() - 2;
    Attributes attributes = Window{{right.begin() + 2, right.end()},
                                   Sizes(rank, stride),
                                   Sizes(rank, dilation),
                                   Shape(rank, padding),
                                   Shape(rank, padding)}
                                .to_attributes();
    attributes.set("groups", groups);
    return s.add(kIntegerConv, inputs, attributes);
  }

  Value* scaled(Sketch& s) const {
    Value* scales = s.constant(random_tensor(kFloat32, by_column(), 5, 1e-4, 1e-3));
    Value* product = s.add(kMul, {cast(s, sums(s, false), kFloat32), scales});
    return s.add(kAdd, {product, s.weight(by_column())});
  }
};

void add_coded_product(std::vector<KernelCase>& cases, const CodedProduct& p) {
  const auto add = [&](const char* suffix, const char* what, Drawing draw) {
    cases.push_back({p.kernel + suffix, format_sizes(p.left) + format_sizes(p.right) + what,
                     std::move(draw), 0});
  };
  add("", " with zero points", [=](Sketch& s) { return p.sums(s, true); });
  add("_epilogue", " as floats", [=](Sketch& s) {
    Value* y = p.scaled(s);
    return s.add(kAbs, {s.add(kAdd, {y, s.input(evaluate(y->shape()))})});
  });
  add("_epilogue", " requantised", [=](Sketch& s) {
    Value* bias = s.constant(random_tensor(kInt32, p.by_column(), 6, -5000, 5000));
    Value* sums = cast(s, s.add(kAdd, {p.sums(s, false), bias}), kFloat32);
    return s.add(kRequantize, {sums, s.number(0x1p-9), s.scalar(p.left_type, 3)});
  });
  add("_epilogue", " with a quantised residual", [=](Sketch& s) {
    const auto code = [&](const Op& op, Value* x, double scale, double zero) {
      return s.add(op, {x, s.number(scale), s.scalar(p.left_type, zero)});
    };
    Value* own = code(kDequantizeByte, code(kQuantize, p.scaled(s), 0.3, 9), 0.3, 9);
    Value* other = s.input(random_codes(p.left_type, evaluate(own->shape()), 7));
    Value* sum = s.add(kAdd, {own, code(kDequantizeByte, other, 0.1, 100)});
    return code(kQuantize, s.add(kMax, {sum, s.number(-2)}), 0.2, 20);
  });
}

Value* dynamically_quantized(Sketch& s, Value* x) {
  const Node* node = s.add_node(kDynamicQuantize, {x});
  s.output(node->outputs[1]);
  s.output(node->outputs[2]);
  return node->output();
}

// Every pair of weights is at the edge of what 16 bits hold, or one past it.
Value* extreme_product(Sketch& s) {
  constexpr int64_t kDepth = 96;
  constexpr int64_t kColumns = 384;
  const std::vector<std::pair<int8_t, int8_t>> pairs{
      {64, 64},    {65, 64},  {-64, -64}, {-65, -64}, {127, 127}, {-128, -128},
      {127, -128}, {-128, 0}, {32, 32},   {33, 32},   {-32, -32}, {-33, -32}};
  std::vector<int8_t> weights(kDepth * kColumns);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    const auto [first, second] = pairs[i % kColumns / 32];
    weights[i] = i / kColumns % 2 == 0 ? first : second;
  }
  return s.add(kIntegerMatMul,
               {s.input(Tensor::of({7, kDepth}, std::vector<uint8_t>(7 * kDepth, 255))),
                s.constant(Tensor::of({kDepth, kColumns}, weights)), s.scalar(kUint8, 0),
                s.scalar(kInt8, 0)});
}

}  // namespace

void add_integer_cases(std::vector<KernelCase>& cases) {
  for (const CodedProduct& product : std::initializer_list<CodedProduct>{
           {"int8_gemm", {1, 3}, {3, 1}},
           {"int8_gemm", {2, 53, 40}, {40, 130}, kUint8, kInt8, 20},
           {"int8_gemm", {5, 1062}, {1062, 35}, kInt8, kUint8, 72},
           {"int8_matmul", {2, 1, 4, 21}, {3, 21, 17}, kUint8, kUint8},
           {"int8_conv", {2, 8, 9, 7}, {70, 8, 3, 3}, kUint8, kInt8, 70, 1, 1, 1},
           {"int8_conv", {1, 12, 8, 9}, {20, 12, 1, 1}, kUint8, kInt8, 40, 1, 2},
           {"int8_conv", {1, 6, 31}, {10, 3, 5}, kInt8, kUint8, 128, 2, 2, 3, 2},
           {"int8_conv_unpacked", {1, 3, 6, 6}, {5, 3, 2, 2}, kInt8, kInt8, 128, 1},
           {"int8_depthwise", {2, 75, 5, 9}, {75, 1, 3, 3}, kUint8, kInt8, 128, 75, 1, 1},
           {"int8_depthwise", {1, 16, 140}, {16, 1, 4}, kInt8, kUint8, 128, 16, 2, 2}}) {
    add_coded_product(cases, product);
  }
  cases.push_back({"int8_gemm", "at the edge of 16 bits", extreme_product, 0});
  cases.push_back(
      {"int8_gemm", "of depth 0",
       [](Sketch& s) { return CodedProduct{"int8_gemm", {3, 0}, {0, 5}}.sums(s, true); }, 0});
  cases.push_back({"int8_gemm_epilogue_quantize", "",
                   [](Sketch& s) {
                     return dynamically_quantized(
                         s, CodedProduct{"int8_gemm", {101, 24}, {24, 150}}.scaled(s));
                   },
                   0});
  cases.push_back({"dynamic_quantize", "",
                   [](Sketch& s) { return dynamically_quantized(s, s.input({3, 5001})); }, 0});
  cases.push_back({"dynamic_quantize", "of every other column",
                   [](Sketch& s) {
                     return dynamically_quantized(
                         s, slice(s, s.input({2, 3000}), {0, 1}, {2, 1400}, {1, 2}));
                   },
                   0});
  for (const DType dtype : {kUint8, kInt8}) {
    cases.push_back({"elementwise", "codes by column",
                     [=](Sketch& s) {
                       Value* scale = s.constant(random_tensor(kFloat32, {37}, 1, 0.002, 0.02));
                       Value* zero = s.constant(random_codes(dtype, {37}, 2));
                       Value* codes = s.add(kQuantize, {s.input({9, 37}), scale, zero});
                       Value* values = s.add(kDequantizeByte, {codes, scale, zero});
                       return s.add(kRequantize, {values, s.number(300), s.scalar(dtype, 7)});
                     },
                     0});
    for (const int64_t channels : {3, 11, 70}) {
      cases.push_back({"int8_max_pool", std::to_string(channels),
                       [=](Sketch& s) {
                         return s.add(
                             kMaxPool, {s.input(random_codes(dtype, {2, channels, 7, 8}, 1))},
                             Window{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}.to_attributes());
                       },
                       0});
    }
  }
}

}  // namespace ridgeline::testing
