// Elementwise groups, reductions, softmax and normalisations, at lengths around each vector, block
// and chunk.
#include <array>
#include <cmath>

#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

using namespace ops;

constexpr std::array<int64_t, 16> kLengths{1,  3,  4,  7,  8,  9,    15,   16,
                                           17, 33, 63, 64, 67, 1025, 2048, 4500};

void add_elementwise_cases(std::vector<KernelCase>& cases) {
  for (const int64_t n : kLengths) {
    cases.push_back({"elementwise", std::to_string(n), [=](Sketch& s) {
                       Value* x = s.input({5, n});
                       Value* sum = s.add(kAdd, {s.add(kMul, {x, s.weight({n})}), s.input({5, 1})});
                       Value* less = s.add(kLess, {sum, x});
                       s.output(sum);
                       s.output(less);
                       return s.add(kWhere,
                                    {less, s.add(kSub, {s.number(2), sum}), s.add(kAbs, {x})});
                     }});
  }
  for (const Op* op : {&kAdd, &kSub, &kMul, &kDiv, &kMin, &kMax, &kEqual, &kLessOrEqual, &kFmod}) {
    cases.push_back({"elementwise", std::string(op->name), [=](Sketch& s) {
                       // Square roots of negative numbers put NaN in either operand.
                       return s.add(*op,
                                    {s.add(kSqrt, {s.input({67})}), s.add(kSqrt, {s.input({67})})});
                     }});
  }
  cases.push_back({"elementwise", "mixed types", [](Sketch& s) {
                     Value* ids = s.input(random_tensor(DType::kInt64, {3, 700}, 1, -9, 9));
                     Value* odd = s.add(kEqual, {s.add(kMod, {ids, s.scalar(DType::kInt64, 2)}),
                                                 s.scalar(DType::kInt64, 1)});
                     Value* chosen =
                         s.add(kWhere, {s.input(random_tensor(DType::kBool, {3, 1}, 2, 0, 2)),
                                        cast(s, odd, DType::kFloat32), s.input({3, 700})});
                     return cast(s, chosen, DType::kFloat16);
                   }});
  cases.push_back({"elementwise", "streamed past the caches", [](Sketch& s) {
                     Value* sum = s.add(kAdd, {s.input({2049, 1}), s.input({2051})});
                     s.output(s.add(kLess, {sum, s.number(0)}));
                     return s.add(kAbs, {sum});
                   }});
  cases.push_back({"elementwise", "strided views", [](Sketch& s) {
                     return s.add(kAdd, {transpose(s, s.input({40, 3, 50}), {2, 1, 0}),
                                         slice(s, s.input({100, 3, 40}), {99, 0, 39}, {50, 3, 40},
                                               {-2, 1, -1})});
                   }});
}

// Rows of two blocks and a tail, against a repeated element. The integers are large enough to wrap.
void add_exact_cases(std::vector<KernelCase>& cases) {
  for (const DType dtype :
       {DType::kBool, DType::kUint8, DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64}) {
    const auto draw = [=](Sketch& s) {
      const double bound = std::ldexp(1, dtype_bits(dtype) - 2);
      const bool is_bool = dtype == DType::kBool;
      const double low = is_bool || dtype == DType::kUint8 ? 0 : -bound;
      Value* a = s.input(random_tensor(dtype, {5, 70}, 1, low, is_bool ? 2 : bound));
      Value* b = s.input(random_tensor(dtype, {5, 1}, 2, low, is_bool ? 2 : bound));
      if (is_bool) {
        s.output(s.add(kOr, {s.add(kAnd, {a, b}), s.add(kNot, {s.add(kOr, {a, b})})}));
      } else {
        Value* least = s.add(kMin, {a, b});
        for (const Op* op : {&kAdd, &kSub, &kMul, &kMax, &kEqual, &kLess, &kLessOrEqual}) {
          s.output(s.add(*op, {least, a}));
        }
        s.output(s.add(kWhere, {s.add(kLess, {a, b}), b, a}));
      }
      return cast(s, a, DType::kFloat32);
    };
    cases.push_back({"elementwise", std::string(dtype_name(dtype)), draw, 0});
  }
}

void add_reduce_cases(std::vector<KernelCase>& cases) {
  std::vector<std::pair<Sizes, Sizes>> table{
      {{3, 40, 130}, {1}},    {{4500, 3}, {0}},         {{5, 6, 7, 20}, {1, 3}},
      {{5, 6, 7, 3}, {0, 2}}, {{9, 50, 30}, {0, 1, 2}}, {{3, 0, 4}, {1}},
      {{130, 70}, {1}},       {{3, 300, 5}, {2}},       {{4, 0}, {1}}};
  for (const int64_t n : kLengths) table.push_back({{3, n + 1}, {1}});
  for (const auto& [name, op] : {std::pair{"sum", &kReduceSum},
                                 {"mean", &kReduceMean},
                                 {"min", &kReduceMin},
                                 {"max", &kReduceMax}}) {
    for (const auto& [shape, axes] : table) {
      const std::string label = format_sizes(shape) + format_sizes(axes);
      cases.push_back({name, label, [op = op, shape = shape, axes = axes](Sketch& s) {
                         return reduce(s, *op,
                                       s.input(random_tensor(DType::kFloat32, shape, 1, -0.5, 1)),
                                       axes);
                       }});
      cases.push_back({std::string("elementwise_") + name, label,
                       [op = op, shape = shape, axes = axes](Sketch& s) {
                         Value* shifted = s.add(kAdd, {s.input(shape), s.weight({shape.back()})});
                         s.output(shifted);
                         return reduce(s, *op, s.add(kMul, {shifted, shifted}), axes);
                       }});
    }
    for (const int64_t axis : {0, 1}) {
      cases.push_back(
          {std::string("elementwise_") + name, "NaN", [op = op, axis](Sketch& s) {
             return reduce(s, *op, s.add(kSqrt, {s.add(kAdd, {s.input({37, 41}), s.number(0.97)})}),
                           {axis});
           }});
    }
  }
}

void add_normalization_cases(std::vector<KernelCase>& cases) {
  for (const int64_t n : kLengths) {
    for (const int64_t axis : {0, 1}) {
      cases.push_back({"softmax", std::to_string(n), [=](Sketch& s) {
                         return s.add(
                             kSoftmax,
                             {s.input(random_tensor(DType::kFloat32, {5, n}, 1, -120, -100))},
                             {{"axis", axis}});
                       }});
    }
    for (const bool centred : {true, false}) {
      const std::string kernel = centred ? "layer_norm" : "rms_norm";
      const auto normalize = [=](Sketch& s, Value* x) {
        std::vector inputs{x, s.weight({n})};
        if (centred) inputs.push_back(s.weight({n}));
        return s.add(centred ? kLayerNorm : kRmsNorm, inputs, {{"epsilon", 1e-5}});
      };
      cases.push_back(
          {kernel, std::to_string(n), [=](Sketch& s) { return normalize(s, s.input({2, 3, n})); }});
      cases.push_back({"elementwise_" + kernel, std::to_string(n), [=](Sketch& s) {
                         return normalize(s, s.add(kAdd, {s.input({2, 3, n}), s.input({3, n})}));
                       }});
    }
  }
}

}  // namespace

void add_row_cases(std::vector<KernelCase>& cases) {
  add_elementwise_cases(cases);
  add_exact_cases(cases);
  add_reduce_cases(cases);
  add_normalization_cases(cases);
}

}  // namespace ridgeline::testing
