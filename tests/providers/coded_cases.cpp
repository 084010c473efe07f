// Products and lookups with weights that stay in their codes, in every format and on both routes.
#include <fmt/core.h>

#include <cmath>
#include <random>
#include <utility>
#include <vector>

#include "base/dtype.h"
#include "base/narrow.h"
#include "graph/formats.h"
#include "ops/dequantize.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

struct Coding {
  DType codes;
  Sizes blocks;  // Of the codes [rows, length].
  DType scales = DType::kFloat32;
  DType zero_points = DType::kUndefined;
  DType rounded_to = DType::kFloat32;

  std::string label() const {
    return fmt::format("{} in {} by {} less {} as {}", dtype_name(codes), format_sizes(blocks),
                       dtype_name(scales), dtype_name(zero_points), dtype_name(rounded_to));
  }
};

// Any codes of a byte or less but those of NaN and infinity; else numbers around 1.
Value* random_codes(Sketch& s, DType dtype, const Sizes& shape, uint32_t seed) {
  if (dtype_bits(dtype) > 8) return s.constant(random_tensor(dtype, shape, seed, 0.5, 3));
  Tensor codes = Tensor::empty(dtype, shape);
  std::mt19937 random(seed);
  for (int64_t i = 0; i < codes.size();) {
    auto code = static_cast<uint8_t>(random() % (1U << dtype_bits(dtype)));
    if (dtype == DType::kFloat8E8M0) code = 120 + code % 8;
    static_cast<uint8_t*>(codes.mutable_data())[i] = code;
    if (std::isfinite(decode_narrow(dtype, code))) ++i;
  }
  return s.constant(std::move(codes));
}

Value* coded_rows(Sketch& s, const Coding& coding, int64_t rows, int64_t length) {
  Value* x = random_codes(s, coding.codes, {rows, length}, 1);
  if (!coding.blocks.empty()) {
    const Sizes counts{coding.blocks[0] == 0 ? 1 : ceil_div(rows, coding.blocks[0]),
                       coding.blocks[1] == 0 ? 1 : ceil_div(length, coding.blocks[1])};
    Value* zeros = coding.zero_points == DType::kUndefined
                       ? nullptr
                       : random_codes(s, coding.zero_points, counts, 2);
    x = ops::dequantize(s, x, random_codes(s, coding.scales, counts, 3), zeros, coding.blocks,
                        coding.rounded_to);
  }
  return ops::cast(s, x, DType::kFloat32);
}

Drawing coded_product(const Coding& coding, const Sizes& size, bool epilogue, int64_t int8_block) {
  return [=](Sketch& s) {
    Attributes attributes;
    if (int8_block != 0) {
      attributes.set("int8_block", int8_block);
      set_activation_format(attributes, {DType::kInt8, DType::kFloat32, int8_block});
    }
    Value* weight = ops::transpose(s, coded_rows(s, coding, size[2], size[1]), {1, 0});
    Value* y = s.add(ops::kMatMul, {s.input({2, size[0], size[1]}), weight}, attributes);
    if (!epilogue) return y;
    // The second operand breaks the rows into two runs.
    y = s.add(ops::kAdd, {s.add(ops::kAdd, {y, s.weight({size[2]})}), s.input({2, 1, size[2]})});
    return s.add(ops::kMul, {s.add(ops::kMax, {y, s.number(-0.5)}), s.input({size[0], size[2]})});
  };
}

void add_coded_products(std::vector<KernelCase>& cases, const std::string& kernel,
                        const Coding& coding, int64_t int8_block = 0) {
  for (const Sizes& size : {Sizes{1, 320, 70}, Sizes{7, 275, 33}}) {
    for (const bool epilogue : {false, true}) {
      cases.push_back({epilogue ? kernel + "_epilogue" : kernel,
                       coding.label() + format_sizes(size),
                       coded_product(coding, size, epilogue, int8_block)});
    }
  }
}

}  // namespace

void add_coded_cases(std::vector<KernelCase>& cases) {
  using enum DType;
  const std::vector<Coding> unsigned_blocks{
      {kUint2, {1, 16}, kFloat32, kUint2},    {kUint2, {1, 64}},
      {kUint4, {1, 16}, kBFloat16, kFloat32}, {kUint4, {1, 32}},
      {kUint4, {1, 128}, kFloat16, kUint4},   {kUint8, {1, 16}},
      {kUint8, {1, 512}, kFloat32, kUint8}};
  for (const Coding& coding : unsigned_blocks) {
    add_coded_products(cases, "gemm_coded_int8", coding, coding.blocks[1] == 16 ? 16 : 32);
  }
  std::vector<Coding> codings{{kInt2, {1, 48}},
                              {kInt4, {1, 24}, kFloat16, kInt4, kFloat16},
                              {kInt8, {1, 0}, kFloat32, kInt8},
                              {kInt8, {0, 0}, kBFloat16, kUndefined, kBFloat16},
                              {kFloat4E2M1, {1, 16}, kFloat8E4M3FN},
                              {kFloat4E2M1, {1, 32}, kFloat8E8M0},
                              {kFloat8E4M3FN, {0, 0}},
                              {kFloat8E4M3FNUZ, {1, 0}},
                              {kFloat8E5M2, {1, 32}},
                              {kFloat8E5M2FNUZ},
                              {kFloat16},
                              {kBFloat16},
                              // No vector decodes these.
                              {kInt4, {8, 1}, kFloat32, kInt4},
                              {kUint4, {1, 5}},
                              {kInt16, {0, 1}},
                              {kFloat6E2M3, {1, 32}, kFloat8E8M0}};
  codings.insert(codings.end(), unsigned_blocks.begin(), unsigned_blocks.end());
  for (const Coding& coding : codings) {
    add_coded_products(cases, "gemm_coded", coding);
    cases.push_back({"gather_coded", coding.label(),
                     [=](Sketch& s) {
                       Value* rows = s.input(random_tensor(kInt64, {2, 9}, 4, -37, 37));
                       return s.add(ops::kGather, {coded_rows(s, coding, 37, 75), rows},
                                    {{"axis", int64_t{0}}});
                     },
                     0});
  }
  for (const int64_t block : {0, 32}) {
    cases.push_back({block == 0 ? "gemm_coded" : "gemm_coded_int8", "several blocks of rows",
                     coded_product({kUint4, {1, 32}}, {211, 64, 130}, false, block)});
  }
  for (const DType dtype : {kFloat8E4M3FN, kFloat8E8M0, kFloat4E2M1, kInt4}) {
    cases.push_back({"narrow_cast", std::string(dtype_name(dtype)),
                     [=](Sketch& s) {
                       Value* x = s.input(random_tensor(kFloat32, {9000}, 5, -9, 9));
                       return ops::cast(s, ops::cast(s, x, dtype), kFloat32);
                     },
                     0});
  }
}

}  // namespace ridgeline::testing
