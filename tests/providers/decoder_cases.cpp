// The kernels of a decoder: rotary embedding, the cache, and attention over several blocks of keys.
#include <fmt/core.h>

#include <limits>

#include "ops/composite.h"
#include "ops/decoder.h"
#include "ops/movement.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

void add_rotary_cases(std::vector<KernelCase>& cases) {
  for (const int64_t interleaved : {0, 1}) {
    for (const int64_t pairs : {1, 7, 16, 21}) {
      cases.push_back(
          {"rotary", fmt::format("{} pairs, interleaved {}", pairs, interleaved), [=](Sketch& s) {
             Value* x = ops::transpose(s, s.input({2, 70, 3, 42}), {0, 2, 1, 3});
             return s.add(ops::kRotaryEmbedding,
                          {x, s.input({2, 1, 70, pairs}), s.input({70, pairs})},
                          {{"interleaved", interleaved}});
           }});
    }
  }
}

void add_cache_cases(std::vector<KernelCase>& cases) {
  for (const Sizes& starts : {Sizes{0}, Sizes{9, 4}}) {
    cases.push_back({"cache_write", format_sizes(starts), [=](Sketch& s) {
                       Value* rows = ops::transpose(s, s.input({2, 200, 3, 9}), {0, 2, 1, 3});
                       Value* slots = s.input(Tensor::of({std::ssize(starts)}, starts));
                       return s.add(ops::kCacheWrite, {s.input({2, 3, 209, 9}), rows, slots});
                     }});
  }
}

// Query i sees `reach` keys, which end 5 before the last few. With no reach it sees none.
Tensor window_mask(int64_t queries, int64_t keys, int64_t reach) {
  Tensor mask = Tensor::empty(DType::kBool, {1, 1, queries, keys});
  for (int64_t i = 0; i < queries * keys; ++i) {
    const int64_t age = keys - queries - 5 + i / keys - i % keys;
    static_cast<uint8_t*>(mask.mutable_data())[i] = age >= 0 && age < reach ? 1 : 0;
  }
  return mask;
}

void add_long_attention_cases(std::vector<KernelCase>& cases) {
  // Queries, keys, heads for each of three key heads, depth, reach and soft cap.
  const std::vector<Sizes> table{
      {1, 530, 3, 64, 600, 0}, {1, 530, 4, 32, 9, 0}, {2, 300, 1, 20, 40, 2}, {3, 37, 3, 68, 40, 0},
      {30, 530, 2, 8, 20, 2},  {1, 20, 2, 8, 0, 0},   {9, 20, 1, 8, 0, 0}};
  for (const Sizes& c : table) {
    cases.push_back({"attention", format_sizes(c),
                     [c](Sketch& s) {
                       Attributes attributes{{"hidden", -std::numeric_limits<double>::infinity()},
                                             {"scale", 0.3},
                                             {"causal", int64_t{0}},
                                             {"nan_to_zero", int64_t{1}}};
                       if (c[5] != 0) attributes.set("softcap", static_cast<double>(c[5]));
                       return s.add(
                           ops::kAttention,
                           {s.input({1, 3 * c[2], c[0], c[3]}), s.input({1, 3, c[1], c[3]}),
                            s.input({1, 3, c[1], c[3]}), s.input(window_mask(c[0], c[1], c[4]))},
                           attributes);
                     },
                     4e-6});
  }
}

}  // namespace

void add_decoder_cases(std::vector<KernelCase>& cases) {
  add_rotary_cases(cases);
  add_cache_cases(cases);
  add_long_attention_cases(cases);
}

}  // namespace ridgeline::testing
