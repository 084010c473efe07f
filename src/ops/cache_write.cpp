#include "ops/cache_write.h"

#include <cstring>

#include "base/dtype.h"
#include "base/fail.h"
#include "ops/decoder.h"
#include "ops/rules.h"

namespace ridgeline::ops {
namespace {

std::vector<Type> infer_cache_write(const Node& node, Assumptions& assumptions) {
  const Value& cache = *node.inputs[0];
  const Value& rows = *node.inputs[1];
  const Value& starts = *node.inputs[2];
  if (cache.rank() != 4 || rows.rank() != 4 || !is_float(cache.dtype()) ||
      cache.dtype() != rows.dtype()) {
    fail<ModelError>(
        "expected a cache and new rows of rank 4 and one float type, but got {} and {}",
        cache.type.to_string(), rows.type.to_string());
  }
  const Shape& shape = cache.shape();
  expect_shape(rows, {shape[0], shape[1], rows.shape()[2], shape[3]}, "new rows", assumptions);
  if (starts.dtype() != DType::kInt64 || starts.rank() != 1) {
    fail<ModelError>("expected a vector of int64 slots, but got {}", starts.type.to_string());
  }
  expect_broadcast(starts.shape(), {shape[0]}, assumptions);
  return {cache.type};
}

void evaluate_cache_write(const Evaluation& evaluation) {
  const Tensor& cache = evaluation.inputs[0];
  const Tensor& rows = evaluation.inputs[1];
  const std::span<const int64_t> starts = evaluation.inputs[2].values<int64_t>();
  auto* out = static_cast<std::byte*>(evaluation.outputs[0].mutable_data());
  if (out != cache.data()) std::memcpy(out, cache.data(), cache.byte_size());
  if (rows.size() == 0) return;
  const Sizes& shape = cache.shape();
  const int64_t tokens = rows.shape()[2];
  const size_t row_bytes = shape[3] * dtype_size(cache.dtype());
  for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
    const int64_t start = starts[starts.size() == 1 ? 0 : head / shape[1]];
    expect_slots(start, tokens, shape[2]);
    std::memcpy(out + (head * shape[2] + start) * row_bytes,
                static_cast<const std::byte*>(rows.data()) + head * tokens * row_bytes,
                tokens * row_bytes);
  }
}

double new_cache_elements(const ConcreteShapes& shapes, int /*output*/) {
  return static_cast<double>(element_count(shapes.inputs[1]));
}

}  // namespace

void expect_slots(int64_t start, int64_t tokens, int64_t slots) {
  if (start >= 0 && start <= slots - tokens) return;
  fail<InputError>(
      "{} new tokens from position {} do not fit a cache of {}; pass lengths that agree with the "
      "past and the mask",
      tokens, start, slots);
}

// Where it cannot work in place it copies the cache, which its output then counts.
constinit const Op kCacheWrite{
    .name = "CacheWrite",
    .min_inputs = 3,
    .max_inputs = 3,
    .infer = infer_cache_write,
    .evaluate = evaluate_cache_write,
    .elements_read =
        [](const ConcreteShapes& shapes, int input) {
          return input == 0 ? 0 : static_cast<double>(element_count(shapes.inputs[input]));
        },
    .updated_input = [](int /*output*/) { return std::optional(0); },
    .elements_updated = new_cache_elements,
};

}  // namespace ridgeline::ops
