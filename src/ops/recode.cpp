#include "ops/recode.h"

#include <cstring>

#include "base/elements.h"
#include "ops/rules.h"
#include "ops/wide.h"

namespace ridgeline::ops {
namespace {

std::vector<Type> infer_recode(const Node& node, Assumptions& /*assumptions*/) {
  const DType from = node.inputs[0]->dtype();
  const DType to = node.attributes.dtype("to");
  const bool possible =
      node.is(kBitCast) ? dtype_bits(from) == dtype_bits(to) : is_narrow(from) || is_narrow(to);
  if (!is_storable(to) || !possible) {
    fail<ModelError>("expected {}, but got {} and {}",
                     node.is(kBitCast) ? "types of one width" : "a narrow type", dtype_name(from),
                     dtype_name(to));
  }
  return {{to, node.inputs[0]->shape()}};
}

// A narrow type has so few values that each is converted once, into a table.
void widen_by_table(const Tensor& from, const Tensor& to) {
  constexpr int kCodes = 256;
  std::vector<double> values(kCodes);
  for (int code = 0; code < kCodes; ++code) {
    values[code] = decode_narrow(from.dtype(), static_cast<uint8_t>(code));
  }
  const DType wide = is_float(from.dtype()) ? DType::kFloat64 : DType::kInt64;
  const Tensor table = converted(from_doubles(wide, {kCodes}, values), to.dtype());
  const size_t width = dtype_size(to.dtype());
  const auto* codes = static_cast<const uint8_t*>(from.data());
  for (int64_t i = 0; i < to.size(); ++i) {
    std::memcpy(static_cast<std::byte*>(to.mutable_data()) + i * width,
                static_cast<const std::byte*>(table.data()) + codes[i] * width, width);
  }
}

void evaluate_narrow_cast(const Evaluation& call) {
  const Tensor& from = call.inputs[0];
  const Tensor& to = call.outputs[0];
  if (!is_narrow(to.dtype())) return widen_by_table(from, to);
  auto* codes = static_cast<uint8_t*>(to.mutable_data());
  if (is_integer(to.dtype()) && is_integer(from.dtype())) {  // They wrap, as between wider types.
    const int64_t mask = (1 << dtype_bits(to.dtype())) - 1;
    for (const int64_t value : to_integers(from)) *codes++ = static_cast<uint8_t>(value & mask);
    return;
  }
  const NarrowRounding rounding{
      call.attributes.integer("saturate") != 0,
      static_cast<NarrowRounding::Direction>(call.attributes.integer("direction"))};
  for (const double value : to_doubles(from)) *codes++ = encode_narrow(to.dtype(), value, rounding);
}

void evaluate_bit_cast(const Evaluation& call) {
  const Tensor& out = call.outputs[0];
  if (out.dtype() == DType::kBool) {
    return convert(DType::kUint8, call.inputs[0].data(), out.dtype(), out.mutable_data(),
                   out.size());
  }
  std::memcpy(out.mutable_data(), call.inputs[0].data(), out.byte_size());
}

}  // namespace

constinit const Op kNarrowCast{
    .name = "NarrowCast", .infer = infer_recode, .evaluate = evaluate_narrow_cast};
constinit const Op kBitCast{
    .name = "BitCast", .infer = infer_recode, .evaluate = evaluate_bit_cast};

Value* narrow_cast(Builder& builder, Value* x, DType to, NarrowRounding rounding) {
  if (x->dtype() == to) return x;
  return builder.add(kNarrowCast, {x},
                     {{"to", to},
                      {"saturate", int64_t{rounding.saturate}},
                      {"direction", static_cast<int64_t>(rounding.direction)}});
}

}  // namespace ridgeline::ops
