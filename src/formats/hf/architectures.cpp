#include "formats/hf/architectures.h"

#include <array>
#include <vector>

#include "base/fail.h"

namespace ridgeline::hf {
namespace {

constexpr std::string_view kGemma3Defaults = R"({
  "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
  "max_position_embeddings": 131072, "tie_word_embeddings": true, "attention_bias": false,
  "hidden_activation": "gelu_pytorch_tanh", "query_pre_attn_scalar": 256, "sliding_window": 4096,
  "sliding_window_pattern": 6, "attn_logit_softcapping": null, "final_logit_softcapping": null,
  "use_bidirectional_attention": false})";

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"llama", "LlamaForCausalLM", R"({
       "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008,
       "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 2048,
       "attention_bias": false, "mlp_bias": false})"},
    {"mistral", "MistralForCausalLM", R"({
       "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
       "max_position_embeddings": 131072, "sliding_window": 4096})"},
    {.model_type = "mixtral",
     .name = "MixtralForCausalLM",
     .defaults = R"({
       "vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 14336,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 8,
       "max_position_embeddings": 131072, "rms_norm_eps": 1e-5, "sliding_window": null,
       "num_experts": 8, "num_experts_per_tok": 2})",
     .mixtral = true},
    {.model_type = "qwen2",
     .name = "Qwen2ForCausalLM",
     .defaults = R"({
       "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
       "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28})",
     .windows = Windows::kFromLayer,
     .qkv_bias = true},
    {.model_type = "qwen3",
     .name = "Qwen3ForCausalLM",
     .defaults = R"({
       "vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016,
       "num_hidden_layers": 32, "num_attention_heads": 32, "num_key_value_heads": 32,
       "head_dim": 128, "attention_bias": false,
       "use_sliding_window": false, "sliding_window": 4096, "max_window_layers": 28})",
     .windows = Windows::kFromLayer,
     .head_norms = true},
    {.model_type = "qwen2_moe",
     .name = "Qwen2MoeForCausalLM",
     .defaults = R"({
       "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 5632,
       "num_hidden_layers": 24, "num_attention_heads": 16, "num_key_value_heads": 16,
       "qkv_bias": true, "use_sliding_window": false, "sliding_window": 4096,
       "max_window_layers": 28, "num_experts": 60, "num_experts_per_tok": 4,
       "moe_intermediate_size": 1408, "shared_expert_intermediate_size": 5632,
       "norm_topk_prob": false, "decoder_sparse_step": 1, "mlp_only_layers": null})",
     .windows = Windows::kEvenUpToLayer},
    {.model_type = "qwen3_moe",
     .name = "Qwen3MoeForCausalLM",
     .defaults = R"({
       "vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 6144,
       "num_hidden_layers": 24, "num_attention_heads": 32, "num_key_value_heads": 4,
       "attention_bias": false, "use_sliding_window": false, "sliding_window": 4096,
       "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 768,
       "norm_topk_prob": false, "decoder_sparse_step": 1, "mlp_only_layers": null})",
     .head_norms = true},
    {.model_type = "phi3",
     .name = "Phi3ForCausalLM",
     .defaults = R"({
       "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192,
       "num_hidden_layers": 32, "num_attention_heads": 32, "max_position_embeddings": 4096,
       "rms_norm_eps": 1e-5, "sliding_window": null, "partial_rotary_factor": 1})",
     .fused_projections = true},
    {.model_type = "gemma2",
     .name = "Gemma2ForCausalLM",
     .defaults = R"({
       "vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216,
       "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
       "head_dim": 256, "max_position_embeddings": 8192, "tie_word_embeddings": true,
       "attention_bias": false, "hidden_activation": "gelu_pytorch_tanh",
       "query_pre_attn_scalar": 256, "sliding_window": 4096, "attn_logit_softcapping": 50,
       "final_logit_softcapping": 30, "use_bidirectional_attention": false})",
     .windows = Windows::kEven,
     .gemma = true},
    {.model_type = "gemma3_text",
     .name = "Gemma3ForCausalLM",
     .defaults = kGemma3Defaults,
     .windows = Windows::kAllButEveryNth,
     .head_norms = true,
     .gemma = true},
    {.model_type = "gemma3",
     .name = "Gemma3ForConditionalGeneration",
     .defaults = kGemma3Defaults,
     .windows = Windows::kAllButEveryNth,
     .head_norms = true,
     .gemma = true,
     .nested = true},
});

const Architecture& named(const Field& field, std::string_view Architecture::* key) {
  std::vector<std::string_view> names;
  names.reserve(kArchitectures.size());
  for (const Architecture& architecture : kArchitectures) names.push_back(architecture.*key);
  return kArchitectures[field.choice("architecture", names)];
}

}  // namespace

std::string_view common_defaults() {
  return R"({"num_key_value_heads": null, "head_dim": null, "max_position_embeddings": 32768,
             "tie_word_embeddings": false, "hidden_act": "silu", "rms_norm_eps": 1e-6,
             "layer_types": null, "rope_theta": null})";
}

const Architecture& architecture_of(const Field& config) {
  const Field type = config["model_type"];
  const std::vector<Field> classes = config["architectures"].items();
  if (classes.empty() && !type.is_set()) {
    fail<ModelError>(
        "it has neither 'model_type' nor 'architectures'; name a model's config.json or its "
        "folder");
  }
  if (!type.is_set()) return named(classes[0], &Architecture::name);
  try {
    const Architecture& found = named(type, &Architecture::model_type);
    // The class decides the head: a classifier on a known decoder is still another model.
    if (!classes.empty() && &named(classes[0], &Architecture::name) != &found) {
      classes[0].refuse(fmt::format("is '{}', but 'model_type' is '{}'; make them agree",
                                    classes[0].text(), type.text()));
    }
    return found;
  } catch (UnsupportedError& error) {
    if (!classes.empty()) error.add_context(abridged(classes[0].text()));
    throw;
  }
}

}  // namespace ridgeline::hf
