#include "formats/hf/decoder.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "graph/formats.h"
#include "ops/composite.h"
#include "ops/decoder.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/sources.h"

namespace ridgeline::hf {
namespace {

using namespace ops;
using Role = Module::Role;

Attributes declaring(const std::optional<NumberFormat>& activations, Attributes attributes = {}) {
  if (activations) set_activation_format(attributes, *activations);
  return attributes;
}

class DecoderBuilder {
 public:
  DecoderBuilder(const Config& config, int devices, Graph& graph)
      : config_(config),
        style_(*config.architecture),
        devices_(devices),
        builder_(graph),
        weights_(config, builder_) {}

  Inventory build() {
    Value* ids = builder_.graph().add_input("input_ids", {DType::kInt64, {batch_, tokens_}});
    const Weight table = weights_.matrix({{"model.embed_tokens"}, Role::kEmbedding}, config_.width,
                                         share(config_.vocabulary));
    Value* x = as("model.embed_tokens").add(kGather, {table.value, ids}, {{"axis", int64_t{0}}});
    if (style_.gemma) x = builder_.add(kMul, {x, number(std::sqrt(config_.width))});
    add_angles();
    for (size_t i = 0; i < config_.layers.size(); ++i) x = layer(i, x);
    builder_.graph().add_output("logits", logits(x, table.value));
    return weights_.inventory();
  }

 private:
  // The builder, for nodes that stand for this module.
  Builder& as(const std::string& name) {
    builder_.set_origins({name});
    return builder_;
  }

  int64_t share(int64_t size) const { return (size + devices_ - 1) / devices_; }
  Value* number(double value) { return builder_.scalar(config_.dtype, value); }

  Value* norm(const std::string& name, Value* x) {
    Value* scale = weights_.vector(name + ".weight", x->shape().back().constant());
    return as(name).add(kRmsNorm, {x, scale}, {{"epsilon", config_.epsilon}});
  }

  Value* linear(const Module& module, Value* x, int64_t outputs, bool bias = false) {
    const Weight weight = weights_.matrix(module, x->shape().back().constant(), outputs);
    const std::string& name = module.names[0];
    Value* y = as(name).add(kMatMul, {x, weight.value}, declaring(weight.activations));
    return bias ? builder_.add(kAdd, {y, weights_.vector(name + ".bias", outputs)}) : y;
  }

  // One weight each, or slices of the result of one that is called `fused`.
  std::vector<Value*> projections(const std::string& prefix, const std::string& fused,
                                  const std::vector<std::pair<std::string, int64_t>>& parts,
                                  Value* x, bool bias) {
    int64_t total = 0;
    for (const auto& part : parts) total += part.second;
    Value* all = style_.fused_projections ? linear({{prefix + fused}}, x, total, bias) : nullptr;
    std::vector<Value*> results;
    int64_t start = 0;
    for (const auto& [name, size] : parts) {
      results.push_back(all != nullptr ? slice_axis(builder_, all, 2, start, size)
                                       : linear({{prefix + name}}, x, size, bias));
      start += size;
    }
    return results;
  }

  // However a config scales its frequencies, they are one short table.
  void add_angles() {
    Value* frequencies =
        weights_.table("model.rotary_emb.inv_freq", DType::kFloat32, {config_.rotary_pairs});
    Value* positions = iota(as("model.rotary_emb"), context_ - tokens_, 1, tokens_);
    positions = cast(builder_, reshape(builder_, positions, {tokens_, 1, 1}), DType::kFloat32);
    Value* angles = builder_.add(kMul, {positions, frequencies});
    cos_ = cast(builder_, builder_.add(kCos, {angles}), config_.dtype);
    sin_ = cast(builder_, builder_.add(kSin, {angles}), config_.dtype);
  }

  Value* cache(size_t layer, std::string_view kind) {
    const int64_t window = config_.layers[layer].window;
    const Dim slots = window == 0 ? context_ : min(context_, window);
    Value* value = builder_.graph().add_input(
        fmt::format("past_key_values.{}.{}", layer, kind),
        {config_.dtype, {batch_, share(config_.key_heads), slots, config_.head_depth}});
    value->state = config_.quantization.cache.value_or(NumberFormat{config_.dtype});
    return value;
  }

  Value* attention(size_t layer, const std::string& name, Value* x) {
    const int64_t depth = config_.head_depth;
    const int64_t query_width = share(config_.heads) * depth;
    const int64_t key_width = share(config_.key_heads) * depth;
    std::vector<Value*> inputs =
        projections(name, ".qkv_proj",
                    {{".q_proj", query_width}, {".k_proj", key_width}, {".v_proj", key_width}}, x,
                    config_.qkv_bias);
    for (Value*& input : inputs) {
      const int64_t heads = input->shape().back().constant() / depth;
      builder_.set_origins({});  // Or the projection's name would pass to the next step.
      input = reshape(builder_, input, {batch_, tokens_, heads, depth});
    }
    for (const int i : {0, 1}) {
      const std::string part = name + (i == 0 ? ".q" : ".k");
      if (style_.head_norms) inputs[i] = norm(part + "_norm", inputs[i]);
      inputs[i] =
          as(part + "_rotary")
              .add(kRotaryEmbedding, {inputs[i], cos_, sin_}, {{"interleaved", int64_t{0}}});
    }
    inputs.insert(inputs.end(), {cache(layer, "key"), cache(layer, "value")});
    Value* y = as(name).add(kCachedAttention, std::move(inputs),
                            {{"past", Shape{context_ - tokens_}},
                             {"window", config_.layers[layer].window},
                             {"scale", config_.score_scale},
                             {"softcap", config_.score_softcap}});
    builder_.set_origins({});
    y = reshape(builder_, y, {batch_, tokens_, query_width});
    return linear({{name + ".o_proj"}}, y, config_.width, config_.output_bias);
  }

  Value* feed_forward(const std::string& name, Value* x, int64_t inner) {
    const std::vector<Value*> parts = projections(
        name, ".gate_up_proj", {{".gate_proj", share(inner)}, {".up_proj", share(inner)}}, x,
        config_.mlp_bias);
    Value* gate = as(name + ".act_fn").add(*config_.activation, {parts[0]});
    Value* y = builder_.add(kMul, {gate, parts[1]});
    return linear({{name + ".down_proj"}}, y, config_.width, config_.mlp_bias);
  }

  Value* experts(const std::string& prefix, Value* x) {
    const Config::Experts& experts = config_.experts;
    const std::string name = prefix + ".mlp";
    const auto spellings = [&](const std::string& part, const std::string& in_mixtral) {
      std::vector<std::string> names{name + part};
      if (style_.mixtral) names.push_back(prefix + ".block_sparse_moe" + in_mixtral);
      return names;
    };
    const auto stack = [&](const std::string& part, const std::string& in_mixtral, int64_t inputs,
                           int64_t outputs) {
      return weights_.matrix({spellings(".experts.#." + part, ".experts.#." + in_mixtral),
                              Role::kProjection, experts.count},
                             inputs, outputs);
    };
    Value* router = linear({spellings(".gate", ".gate"), Role::kRouter}, x, experts.count);
    const Weight gate = stack("gate_proj", "w1", config_.width, share(experts.inner));
    const Weight up = stack("up_proj", "w3", config_.width, share(experts.inner));
    const Weight down = stack("down_proj", "w2", share(experts.inner), config_.width);
    if (up.activations != gate.activations || down.activations != gate.activations) {
      fail<UnsupportedError>(
          "the projections of '{}.experts' take activations in different formats, and are costed "
          "on one unit; pass `weights` to choose it",
          name);
    }
    const Attributes routing{{"chosen", experts.chosen},
                             {"normalize", int64_t{experts.normalize}},
                             {"activation", std::string(config_.activation->name)}};
    Value* y = as(name + ".experts")
                   .add(kMixtureOfExperts, {x, router, gate.value, up.value, down.value},
                        declaring(gate.activations, routing));
    if (experts.shared_inner == 0) return y;
    Value* shared = feed_forward(name + ".shared_expert", x, experts.shared_inner);
    Value* weight = linear({{name + ".shared_expert_gate"}, Role::kRouter}, x, 1);
    weight = builder_.add(kSigmoid, {weight});
    return as(name).add(kAdd, {y, builder_.add(kMul, {shared, weight})});
  }

  Value* layer(size_t index, Value* x) {
    const std::string name = fmt::format("model.layers.{}", index);
    Value* y = attention(index, name + ".self_attn", norm(name + ".input_layernorm", x));
    if (style_.gemma) y = norm(name + ".post_attention_layernorm", y);
    x = as(name + ".attention_residual").add(kAdd, {x, y});

    y = norm(name + (style_.gemma ? ".pre_feedforward_layernorm" : ".post_attention_layernorm"), x);
    y = config_.layers[index].has_experts ? experts(name, y)
                                          : feed_forward(name + ".mlp", y, config_.inner);
    if (style_.gemma) y = norm(name + ".post_feedforward_layernorm", y);
    return as(name + ".mlp_residual").add(kAdd, {x, y});
  }

  Value* logits(Value* x, Value* table) {
    x = norm("model.norm", slice_axis(as("model.norm"), x, 1, tokens_ - 1, 1));
    if (config_.tied) {
      Value* head = transpose(as("lm_head"), table, {1, 0});
      x = builder_.add(kMatMul, {x, builder_.constant(head->constant)});
    } else {
      x = linear({{"lm_head"}, Role::kHead}, x, share(config_.vocabulary));
    }
    if (config_.logit_softcap == 0) return x;
    Value* cap = number(config_.logit_softcap);
    as("final_logit_softcapping");
    return builder_.add(kMul, {builder_.add(kTanh, {builder_.add(kDiv, {x, cap})}), cap});
  }

  const Config& config_;
  const Architecture& style_;
  int devices_;
  Builder builder_;
  WeightMaker weights_;
  const Dim batch_ = Dim::symbol("batch");
  const Dim tokens_ = Dim::symbol("tokens");
  const Dim context_ = Dim::symbol("context");
  Value* cos_ = nullptr;
  Value* sin_ = nullptr;
};

}  // namespace

std::vector<int> possible_splits(const Config& config) {
  std::vector<int> counts;
  for (int count = 1; count <= config.heads; ++count) {
    const bool keys_divide = config.key_heads % count == 0 || count % config.key_heads == 0;
    if (config.heads % count == 0 && keys_divide) counts.push_back(count);
  }
  return counts;
}

Decoder build_decoder(const Config& config, int devices) {
  const std::vector<int> splits = possible_splits(config);
  if (!std::ranges::binary_search(splits, devices)) {
    std::string choices;
    for (const int count : splits) choices += fmt::format("{}{}", count == 1 ? "" : ", ", count);
    fail<InputError>(
        "device_count cannot be {}: the {} heads and {} key heads must divide evenly; use one of "
        "{}",
        devices, config.heads, config.key_heads, choices);
  }
  Decoder decoder;
  decoder.inventory = DecoderBuilder(config, devices, decoder.graph).build();
  if (config.quantization.has_targets() && !decoder.inventory.has_quantised) {
    fail<ModelError>(
        "its quantisation reaches none of its modules; mend the targets and exceptions, which name "
        "modules such as 'model.layers.0.mlp.down_proj', or pass `weights`");
  }
  return decoder;
}

}  // namespace ridgeline::hf
