#include "graph/number_format.h"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace ridgeline {
namespace {

using enum DType;

constexpr std::array<std::pair<std::string_view, NumberFormat>, 8> kNamed{{
    {"fp32", {kFloat32}},
    {"bf16", {kBFloat16}},
    {"fp16", {kFloat16}},
    {"fp8", {.element = kFloat8E4M3FN, .tensor_scale = true}},
    {"int8", {kInt8, kFloat16}},
    {"int4", {kInt4, kFloat16, 128}},
    {"nvfp4", {.element = kFloat4E2M1, .scale = kFloat8E4M3FN, .block = 16, .tensor_scale = true}},
    {"mxfp4", {kFloat4E2M1, kFloat8E8M0, 32}},
}};

double blocks_in(int64_t count, int64_t block) {
  const int64_t blocks = block == NumberFormat::kWhole ? 1 : (count + block - 1) / block;
  return static_cast<double>(blocks);
}

}  // namespace

double NumberFormat::bytes(int64_t rows, int64_t length) const {
  double bits = static_cast<double>(rows) * static_cast<double>(length) * dtype_bits(element);
  if (scale != kUndefined) {
    const int each = dtype_bits(scale) + (zero_point != kUndefined ? dtype_bits(zero_point) : 0);
    bits += blocks_in(rows, block_rows) * blocks_in(length, block) * each;
  }
  return bits / 8 + (tensor_scale ? sizeof(float) : 0);
}

std::string NumberFormat::name() const {
  for (const auto& [text, format] : kNamed) {
    if (format == *this && element != kInt4) return std::string(text);
  }
  std::string text(dtype_name(element));
  if (element == kFloat8E4M3FN) text = "fp8";
  if (element == kFloat4E2M1) text = "fp4";
  if (block_rows > 1) return fmt::format("{}-b{}x{}", text, block_rows, block);
  return block == kWhole ? text : fmt::format("{}-g{}", text, block);
}

std::optional<NumberFormat> NumberFormat::named(std::string_view name) {
  for (const auto& [text, format] : kNamed) {
    if (text == name) return format;
  }
  return std::nullopt;
}

std::vector<std::string> named_formats() {
  std::vector<std::string> names;
  names.reserve(kNamed.size());
  for (const auto& entry : kNamed) names.emplace_back(entry.first);
  return names;
}

}  // namespace ridgeline
