// Matmul and attention, at sizes on both sides of every tile, panel and block.
#include <limits>

#include "base/elements.h"
#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

using namespace ops;

void add_gemm_cases(std::vector<KernelCase>& cases) {
  std::vector<Sizes> sizes{
      {4, 0, 4}, {130, 1100, 70}, {400, 33, 200}, {800, 500, 17}, {1, 700, 1000}};
  for (int64_t rows = 1; rows <= 13; ++rows) sizes.push_back({rows, rows % 6 + 1, 80});
  for (const int64_t columns : {1, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65}) {
    sizes.push_back({7, 9, columns});
  }
  for (const Sizes& size : sizes) {
    const int64_t m = size[0];
    const int64_t k = size[1];
    const int64_t n = size[2];
    cases.push_back({"gemm", format_sizes(size), [=](Sketch& s) {
                       return s.add(kMatMul, {s.input({m, k}), s.weight({k, n})});
                     }});
    cases.push_back({"matmul_epilogue", format_sizes(size), [=](Sketch& s) {
                       Value* y = s.add(kMatMul, {s.input({m, k}), s.input({k, n})});
                       y = s.add(kAdd, {s.add(kAdd, {y, s.weight({n})}), s.input({m, n})});
                       return s.add(kMin, {s.add(kMax, {y, s.number(-0.5)}), s.number(20)});
                     }});
  }
}

void add_batch_cases(std::vector<KernelCase>& cases) {
  for (const auto& [left, right] :
       std::vector<std::pair<Sizes, Sizes>>{{{2, 3, 5, 7}, {2, 3, 7, 9}},
                                            {{2, 1, 5, 7}, {3, 7, 9}},
                                            {{5, 7}, {4, 7, 9}},
                                            {{4, 1, 7}, {4, 7, 1}}}) {
    const std::string label = format_sizes(left) + format_sizes(right);
    cases.push_back({"matmul", label, [a = left, b = right](Sketch& s) {
                       return s.add(kMatMul, {s.input(a), s.input(b)});
                     }});
    cases.push_back({"gemm", label, [a = left, b = right](Sketch& s) {
                       return s.add(kMatMul, {s.input(a), s.weight(b)});
                     }});
  }
  cases.push_back({"gemm", "a transposed weight", [](Sketch& s) {
                     return s.add(kMatMul,
                                  {s.input({9, 70}), transpose(s, s.weight({37, 70}), {1, 0})});
                   }});
  cases.push_back({"gemm", "a sliced weight", [](Sketch& s) {
                     return s.add(kMatMul, {s.input({9, 70}), slice(s, s.weight({70, 90}), {69, 5},
                                                                    {70, 40}, {-1, 2})});
                   }});
  cases.push_back({"matmul", "transposed views", [](Sketch& s) {
                     return s.add(kMatMul, {transpose(s, s.input({9, 2, 70}), {1, 0, 2}),
                                            transpose(s, s.input({21, 2, 70}), {1, 2, 0})});
                   }});
  cases.push_back(
      {"matmul", "no contiguous axis", [](Sketch& s) {
         return s.add(kMatMul, {s.input({2, 3, 5}), transpose(s, s.input({5, 6, 2}), {2, 0, 1})});
       }});
}

void add_epilogue_cases(std::vector<KernelCase>& cases) {
  const auto add = [&](const char* label, Value* (*epilogue)(Sketch&, Value*)) {
    cases.push_back({"gemm_epilogue", label, [=](Sketch& s) {
                       return epilogue(s,
                                       s.add(kMatMul, {s.input({3, 11, 20}), s.weight({20, 37})}));
                     }});
  };
  add("activation",
      [](Sketch& s, Value* y) { return s.add(kGelu, {s.add(kAdd, {y, s.weight({37})})}); });
  add("unevenly spaced rows",
      [](Sketch& s, Value* y) { return s.add(kAdd, {y, s.input({11, 37})}); });
  add("a value for each row",
      [](Sketch& s, Value* y) { return s.add(kAdd, {y, s.input({3, 11, 1})}); });
  add("transposed operand", [](Sketch& s, Value* y) {
    return s.add(kAdd, {y, transpose(s, s.input({3, 37, 11}), {0, 2, 1})});
  });
  add("product read twice",
      [](Sketch& s, Value* y) { return s.add(kSub, {s.add(kTanh, {y}), y}); });
  add("clamps in the other order", [](Sketch& s, Value* y) {
    return s.add(kMax, {s.add(kMin, {y, s.number(-1)}), s.number(1)});
  });
  add("stored intermediates", [](Sketch& s, Value* y) {
    Value* biased = s.add(kAdd, {y, s.weight({37})});
    Value* negative = s.add(kLess, {biased, s.number(0)});
    s.output(biased);
    s.output(negative);
    return s.add(kWhere, {negative, s.number(0), biased});
  });
  add("NaN through a clamp", [](Sketch& s, Value* y) {
    y = s.add(kAdd,
              {y, s.constant(from_doubles(DType::kFloat32, {37},
                                          std::vector{std::numeric_limits<double>::quiet_NaN()}))});
    return s.add(kMin, {s.add(kMax, {y, s.number(0)}), s.number(6)});
  });
}

struct AttentionCase {
  int64_t queries;
  int64_t keys;
  int64_t depth = 8;
  int64_t key_heads = 4;
  Sizes mask;
  int64_t causal = 0;
  int64_t nan_to_zero = 0;
  Sizes keep;  // A selection after the mask.
  bool second_mask = false;
};

// About a third of the keys are masked out, and so are some whole rows where there are few keys.
Tensor random_mask(const Sizes& shape) {
  Tensor mask = random_floats(shape, 99);
  for (float& value : mask.mutable_values<float>()) {
    if (value < -0.3F) value = -std::numeric_limits<float>::infinity();
  }
  return mask;
}

void add_attention_cases(std::vector<KernelCase>& cases) {
  const std::vector<AttentionCase> table{{1, 1},
                                         {5, 15},
                                         {25, 16, 33},
                                         {50, 17, 64, 2},
                                         {3, 0},
                                         {2, 2100, 4, 1},
                                         {30, 70, 8, 4, {2, 1, 1, 70}},
                                         {30, 2, 8, 4, {2, 4, 30, 2}},
                                         {30, 2, 8, 4, {1, 1, 30, 2}, 0, 1},
                                         {7, 9, 8, 4, {2, 1, 7, 1}},
                                         {50, 50, 8, 4, {}, 1},
                                         {3, 40, 8, 2, {2, 1, 1, 40}, 1},
                                         {30, 4, 8, 4, {}, 1},
                                         {30, 4, 8, 4, {}, 1, 1},
                                         {30, 37, 8, 4, {}, 0, 0, {2, 1, 1, 37}},
                                         {7, 9, 8, 4, {1, 4, 7, 9}, 0, 1, {2, 1, 7, 1}},
                                         {30, 70, 8, 2, {2, 1, 1, 70}, 1, 1, {1, 1, 30, 70}, true}};
  for (size_t i = 0; i < table.size(); ++i) {
    cases.push_back({"attention", std::to_string(i),
                     [c = table[i]](Sketch& s) {
                       const auto heads = [&](int64_t length, int64_t count, int64_t depth) {
                         return transpose(s, s.input({2, length, count, depth}), {0, 2, 1, 3});
                       };
                       std::vector inputs{heads(c.queries, 4, c.depth),
                                          heads(c.keys, c.key_heads, c.depth),
                                          heads(c.keys, c.key_heads, c.depth + 3)};
                       if (!c.mask.empty()) inputs.push_back(s.input(random_mask(c.mask)));
                       if (!c.keep.empty()) {
                         inputs.push_back(s.input(random_tensor(DType::kBool, c.keep, 98, 0.5, 2)));
                       }
                       if (c.second_mask) inputs.push_back(s.input({1, 1, c.queries, c.keys}));
                       const Attributes attributes{{"hidden", -1.5},
                                                   {"scale", 0.7},
                                                   {"causal", c.causal},
                                                   {"nan_to_zero", c.nan_to_zero}};
                       return transpose(s, s.add(kAttention, inputs, attributes), {0, 2, 1, 3});
                     },
                     4e-6});
  }
}

}  // namespace

void add_product_cases(std::vector<KernelCase>& cases) {
  add_gemm_cases(cases);
  add_batch_cases(cases);
  add_epilogue_cases(cases);
  add_attention_cases(cases);
}

}  // namespace ridgeline::testing
