// ONNX Runtime's attention operators.
#include <array>

#include "base/fail.h"
#include "formats/onnx/expand/attention.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/decoder.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

void refuse(bool asked, std::string_view feature) {
  if (asked) fail<UnsupportedError>("{} is not supported; export the model without it", feature);
}

// Q, K and V, which lie side by side on an axis.
std::array<Value*, 3> cut_in_three(const Expansion& node, Value* x, int axis, const Shape& sizes) {
  if (sizes.size() != 3 ||
      !node.builder().assumptions().equal(sizes[0] + sizes[1] + sizes[2], x->shape()[axis])) {
    fail<ModelError>("{} columns are not Q, K and V of the sizes {}", x->shape()[axis].to_string(),
                     format_shape(sizes));
  }
  return {part_of(node, x, axis, 0, sizes[0]), part_of(node, x, axis, sizes[0], sizes[1]),
          part_of(node, x, axis, sizes[0] + sizes[1], sizes[2])};
}

// The keys that a mask shows. It is a flag for each, or each sample's end, or its end and its
// start.
Value* shown_keys(const Expansion& node, Value* mask, const Dim& batch, const Dim& keys) {
  expect_rank(mask, 1, 3);
  mask = node.cast(mask, DType::kInt64);
  if (mask->rank() > 1) {
    return replace_axes(node, node.apply(kLess, {0.0, mask}), 1, 1, Shape(4 - mask->rank(), 1));
  }
  Value* key = positions(node, keys, 0);
  if (mask->shape()[0] != batch * 2)
    return node.apply(kLess, {key, along(node, mask, batch, 0, 4)});
  const auto half = [&](const Dim& start) {
    return along(node, part_of(node, mask, 0, start, batch), batch, 0, 4);
  };
  return node.apply(
      kAnd, {node.apply(kLess, {key, half(0)}), node.apply(kLessOrEqual, {half(batch), key})});
}

// The part that Attention and MultiHeadAttention share. The mask adds a finite value.
Value* attend(Expansion& node, const std::array<Value*, 3>& qkv, const Value* past, Value* mask) {
  Attention attention(node, qkv[0], qkv[1], qkv[2]);
  const double hidden = node.real("mask_filter_value", -10000);
  if (mask != nullptr) {
    Value* shown = shown_keys(node, mask, qkv[0]->shape()[0], attention.keys());
    attention.add_bias(node.apply(kWhere, {shown, 0.0, node.scalar(DType::kFloat32, hidden)}));
  }
  if (Value* bias = node.optional_input(5)) attention.add_bias(bias);
  if (node.flag("unidirectional")) {
    attention.limit_reach(size_value(node, past != nullptr ? past->shape()[2] : 0), -1, 0);
  }
  return merge_heads(node, attention.expand()[0]);
}

Outputs packed_attention(Expansion& node) {
  refuse(node.flag("past_present_share_buffer"), "a shared buffer for past and present");
  refuse(node.flag("do_rotary"), "do_rotary");
  node.ignore("rotary_embedding_dim");
  expect_rank(node.input(0), 3, 3);
  expect_rank(node.input(1), 2, 2);
  Value* all = node.call("MatMul", {node.input(0), node.input(1)});
  if (Value* bias = node.optional_input(2)) {
    all = node.apply(kAdd, {all, along(node, bias, all->shape()[2], 2, 3)});
  }
  const std::optional<Sizes> listed = node.integers("qkv_hidden_sizes");
  auto qkv = cut_in_three(node, all, 2,
                          listed ? to_shape(*listed) : Shape(3, floor_div(all->shape()[2], 3)));
  for (Value*& part : qkv) part = split_heads(node, part, node.positive("num_heads"));
  Value* past = nullptr;
  if (Value* both = node.optional_input(4)) {
    expect_rank(both, 5, 5);
    for (const int i : {0, 1}) {
      past = join_axes(node, part_of(node, both, 0, i, 1), 0);
      qkv[1 + i] = after_past(node, past, qkv[1 + i]);
    }
  }
  Value* result = attend(node, qkv, past, node.optional_input(3));
  if (!node.wants_output(1)) return {result};
  return {result,
          concat(node.builder(), {insert_axis(node, qkv[1], 0), insert_axis(node, qkv[2], 0)}, 0)};
}

// Q, K and V of MultiHeadAttention, each of rank 3 or already split into heads.
std::array<Value*, 3> read_unpacked(Expansion& node) {
  std::array qkv{node.input(0), node.optional_input(1), node.optional_input(2)};
  const size_t first = qkv[0]->rank() == 5 ? 0 : 1;
  if (Value* packed = node.input(first); packed->rank() == 5) {
    for (size_t i = first; i < qkv.size(); ++i) {
      qkv[i] = merge_from(node, part_of(node, packed, 3, static_cast<int64_t>(i - first), 1), 2);
    }
  } else {
    qkv[2] = node.input(2);
  }
  for (const Value* part : qkv) expect_rank(part, 3, 4);
  return qkv;
}

Outputs multi_head_attention(Expansion& node) {
  refuse(node.optional_input(8) != nullptr || node.optional_input(9) != nullptr,
         "a shared buffer for past and present");
  refuse(node.wants_output(3), "the output qk");
  std::array qkv = read_unpacked(node);
  Value* bias = node.optional_input(3);
  if (bias != nullptr) expect_rank(bias, 1, 1);
  const Dim width = qkv[0]->shape()[2];
  for (int i = 0; i < 3; ++i) {
    if (qkv[i]->rank() == 4) continue;  // A cache of cross attention, which has its bias.
    if (bias != nullptr)
      qkv[i] = node.apply(kAdd, {qkv[i], part_of(node, bias, 0, width * i, qkv[i]->shape()[2])});
    qkv[i] = split_heads(node, qkv[i], node.positive("num_heads"));
  }
  for (const int i : {1, 2}) qkv[i] = after_past(node, node.optional_input(5 + i), qkv[i]);
  return {attend(node, qkv, node.optional_input(6), node.optional_input(4)), qkv[1], qkv[2]};
}

// Each sample's positions, from its first on.
Value* positions_from(const Expansion& node, Value* first, const Dim& tokens) {
  return node.apply(
      kAdd, {node.reshape(first, {product(first->shape()), 1}), positions(node, tokens, 0)});
}

Outputs microsoft_rotary(Expansion& node) {
  refuse(node.flag("is_packed_batching"), "packed batching");
  refuse(node.real("scale", 1) != 1, "a scale");
  Value* x = node.input(0);
  Value* cosines = node.input(2);
  Value* sines = node.input(3);
  expect_rank(x, 3, 4);
  for (const Value* table : {cosines, sines}) expect_rank(table, 2, 2);
  if (const int64_t turned = node.integer("rotary_embedding_dim", 0); turned != 0) {
    for (Value** table : {&cosines, &sines}) *table = part_of(node, *table, 1, 0, turned / 2);
  }
  const int64_t heads = node.integer("num_heads", 0);
  if (x->rank() == 3) {
    x = split_heads(node, x,
                    heads > 0 ? heads : floor_div(x->shape()[2], max(cosines->shape()[1] * 2, 1)));
  }
  Value* places = node.input(1);
  if (places->rank() < 2) places = positions_from(node, node.reshape(places, {1}), x->shape()[2]);
  x = rotate(node, x, cosines, sines, places, node.flag("interleaved"));
  return {node.input(0)->rank() == 3 ? merge_heads(node, x) : x};
}

std::array<Value*, 3> read_grouped(Expansion& node) {
  const std::array<Dim, 3> heads{node.positive("num_heads"), node.positive("kv_num_heads"),
                                 node.positive("kv_num_heads")};
  if (node.optional_input(1) == nullptr) {
    Value* all = split_heads(node, node.input(0), heads[0] + heads[1] + heads[2]);
    return cut_in_three(node, all, 1, {heads.begin(), heads.end()});
  }
  return {split_heads(node, node.input(0), heads[0]), split_heads(node, node.input(1), heads[1]),
          split_heads(node, node.input(2), heads[2])};
}

// Normalises and turns the heads of Q or K, where the node asks for it.
Value* prepare_heads(Expansion& node, Value* x, bool is_key, Value* places) {
  const double epsilon =
      node.real(is_key ? "k_norm_epsilon" : "q_norm_epsilon", node.real("qk_norm_epsilon", 1e-6));
  if (Value* scale = node.optional_input(is_key ? 15 : 14)) {
    x = node.call("RMSNormalization", {x, scale}, {attribute("epsilon", epsilon)});
  }
  const bool interleaved = node.flag("rotary_interleaved");
  return node.flag("do_rotary") ? rotate(node, x, node.input(7), node.input(8), places, interleaved)
                                : x;
}

Outputs group_query_attention(Expansion& node) {
  refuse(node.optional_input(12) != nullptr || node.optional_input(13) != nullptr,
         "a quantised cache");
  refuse(node.flag("sliding_window_cache"), "sliding_window_cache");
  refuse(node.optional_input(16) != nullptr, "query_seqlens");
  refuse(node.flag("qk_output"), "qk_output");
  for (const char* name : {"k_quant_type", "v_quant_type"}) node.choice(name, {"NONE"});
  auto [q, k, v] = read_grouped(node);
  const Dim batch = q->shape()[0];
  const Dim tokens = q->shape()[2];
  Value* last = node.reshape(node.cast(node.input(5), DType::kInt64), {batch});
  // A first prompt starts at 0, however much of it is padding.
  Value* first = node.apply(kMax, {node.apply(kSub, {last, size_value(node, tokens - 1)}), 0.0});
  Value* given = node.optional_input(9);
  Value* places = given != nullptr ? given : positions_from(node, first, tokens);
  q = prepare_heads(node, q, false, places);
  k = prepare_heads(node, k, true, places);

  const Dim total = size_in(node, node.input(6), 0);
  const auto cached = [&](Value* past, Value* fresh) {
    if (past == nullptr) return fresh;
    expect_rank(past, 4, 4);
    Value* longer = pad_axis(node, past, 2, 0, max(total - past->shape()[2], 0));
    return node.builder().add(kCacheWrite, {longer, fresh, first});
  };
  k = cached(node.optional_input(3), k);
  v = cached(node.optional_input(4), v);

  const Dim keys = min(total, k->shape()[2]);
  Attention attention(node, q, part_of(node, k, 2, 0, keys), part_of(node, v, 2, 0, keys));
  const int64_t window = node.integer("local_window_size", -1);
  attention.limit_reach(along(node, first, batch, 0, 4), window > 0 ? window - 1 : -1,
                        node.flag("causal", true) ? 0 : -1);
  attention.show_only(
      node.apply(kLessOrEqual, {positions(node, keys, 0), along(node, last, batch, 0, 4)}));
  if (Value* bias = node.optional_input(10)) attention.add_bias(bias);
  attention.cap_scores(node.real("softcap", 0));
  if (node.integer("smooth_softmax", 0) == 1) attention.add_sink(node.scalar(q->dtype(), 0));
  if (Value* sink = node.optional_input(11))
    attention.add_sink(along(node, sink, q->shape()[1], 1, 4));
  return {merge_heads(node, attention.expand()[0]), k, v};
}

constexpr auto kMicrosoftAttentionTable = std::to_array<Operator>({
    {"Attention", 1, packed_attention},
    {"GroupQueryAttention", 1, group_query_attention},
    {"MultiHeadAttention", 1, multi_head_attention},
    {"RotaryEmbedding", 1, microsoft_rotary},
});

}  // namespace

std::span<const Operator> microsoft_attention_operators() { return kMicrosoftAttentionTable; }

}  // namespace ridgeline::onnx
