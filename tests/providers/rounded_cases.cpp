// The products with operands that are rounded to bf16, fp16 and tf32.
#include <algorithm>
#include <array>
#include <string_view>

#include "ops/matmul.h"
#include "providers/cases.h"

namespace ridgeline::testing {
namespace {

// The reference rounds the same operands, so a lone product is as close to it as in float32. Not
// so where an operand is computed: a last bit's difference can then round it the other way.
constexpr std::array kLoneProducts{"gemm", "matmul", "conv", "conv_unpacked", "winograd"};
constexpr std::array kChainedProducts{"attention", "separable", "bottleneck"};

template <size_t kCount>
bool runs_one_of(const KernelCase& test, const std::array<const char*, kCount>& kernels) {
  return std::ranges::any_of(kernels, [&](const std::string& kernel) {
    return test.kernel == kernel || test.kernel == kernel + "_epilogue";
  });
}

KernelCase with_precision(KernelCase test, Precision precision) {
  test.label += " in " + std::string(to_string(precision));
  test.precision = precision;
  if (runs_one_of(test, kChainedProducts)) {
    test.tolerance = precision == Precision::kBf16 ? 0x1p-8 : 0x1p-11;  // One rounding.
  }
  return test;
}

}  // namespace

void add_rounded_cases(std::vector<KernelCase>& cases) {
  std::vector<KernelCase> products;
  std::ranges::copy_if(cases, std::back_inserter(products), [](const KernelCase& test) {
    return runs_one_of(test, kLoneProducts) || runs_one_of(test, kChainedProducts);
  });
  products.push_back(
      {"gemm", "more rows than a member's copy holds",
       [](Sketch& s) { return s.add(ops::kMatMul, {s.input({100, 6001}), s.weight({6001, 3})}); },
       1e-5});
  for (size_t i = 0; i < products.size(); ++i) {
    cases.push_back(with_precision(products[i], Precision::kBf16));
    if (i % 5 == 0) cases.push_back(with_precision(products[i], Precision::kFp16));
    if (i % 11 == 0) cases.push_back(with_precision(products[i], Precision::kTf32));
  }
}

}  // namespace ridgeline::testing
