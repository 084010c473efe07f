#include "base/dtype.h"

#include <array>

namespace ridgeline {
namespace {

enum class Kind : uint8_t { kFloat, kInteger, kOther };

struct Facts {
  std::string_view name;
  int bits;
  Kind kind;
};

// Indexed by DType.
constexpr auto kFacts = std::to_array<Facts>({
    {"undefined", 0, Kind::kOther},       {"float32", 32, Kind::kFloat},
    {"uint8", 8, Kind::kInteger},         {"int8", 8, Kind::kInteger},
    {"uint16", 16, Kind::kInteger},       {"int16", 16, Kind::kInteger},
    {"int32", 32, Kind::kInteger},        {"int64", 64, Kind::kInteger},
    {"string", 0, Kind::kOther},          {"bool", 8, Kind::kOther},
    {"float16", 16, Kind::kFloat},        {"float64", 64, Kind::kFloat},
    {"uint32", 32, Kind::kInteger},       {"uint64", 64, Kind::kInteger},
    {"complex64", 64, Kind::kOther},      {"complex128", 128, Kind::kOther},
    {"bfloat16", 16, Kind::kFloat},       {"float8_e4m3fn", 8, Kind::kFloat},
    {"float8_e4m3fnuz", 8, Kind::kFloat}, {"float8_e5m2", 8, Kind::kFloat},
    {"float8_e5m2fnuz", 8, Kind::kFloat}, {"uint4", 4, Kind::kInteger},
    {"int4", 4, Kind::kInteger},          {"float4_e2m1fn", 4, Kind::kFloat},
    {"float8_e8m0fnu", 8, Kind::kFloat},  {"uint2", 2, Kind::kInteger},
    {"int2", 2, Kind::kInteger},          {"float6_e2m3fn", 6, Kind::kFloat},
    {"float6_e3m2fn", 6, Kind::kFloat},
});

const Facts& facts(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return kFacts[index < kFacts.size() ? index : 0];
}

}  // namespace

std::string_view dtype_name(DType dtype) { return facts(dtype).name; }

std::optional<DType> dtype_from_name(std::string_view name) {
  for (size_t i = 1; i < kFacts.size(); ++i) {
    if (kFacts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int dtype_bits(DType dtype) { return facts(dtype).bits; }
bool is_float(DType dtype) { return facts(dtype).kind == Kind::kFloat; }
bool is_integer(DType dtype) { return facts(dtype).kind == Kind::kInteger; }

bool is_computable(DType dtype) {
  return dtype == DType::kBool || (is_integer(dtype) && dtype_bits(dtype) >= 8) ||
         (is_float(dtype) && dtype_bits(dtype) >= 16);
}

bool is_narrow(DType dtype) { return facts(dtype).kind != Kind::kOther && !is_computable(dtype); }
bool is_storable(DType dtype) { return is_computable(dtype) || is_narrow(dtype); }

}  // namespace ridgeline
