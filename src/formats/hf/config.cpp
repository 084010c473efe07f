// From a config's keys to the shape of its decoder.
#include "formats/hf/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/elementwise.h"

namespace ridgeline::hf {
namespace {

using Names = std::initializer_list<std::string_view>;

// Other families' names for what matters here. Taking the default instead would mislead.
constexpr auto kForeignKeys = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"d_model", "hidden_size"},
    {"hidden_dim", "hidden_size"},
    {"n_embd", "hidden_size"},
    {"ffn_dim", "intermediate_size"},
    {"n_layer", "num_hidden_layers"},
    {"n_layers", "num_hidden_layers"},
    {"num_layers", "num_hidden_layers"},
    {"n_head", "num_attention_heads"},
    {"n_heads", "num_attention_heads"},
    {"num_heads", "num_attention_heads"},
    {"n_kv_heads", "num_key_value_heads"},
    {"num_kv_heads", "num_key_value_heads"},
    {"head_size", "head_dim"},
    {"tie_embeddings", "tie_word_embeddings"},
});

// Those whose default a reader of the report would want to know of.
constexpr auto kSizes = std::to_array<std::string_view>(
    {"vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads",
     "num_key_value_heads", "head_dim", "num_experts", "num_experts_per_tok",
     "moe_intermediate_size", "shared_expert_intermediate_size", "sliding_window"});

// A config's keys over its architecture's defaults. A key that the architecture does not read is
// not set, whatever the file says: Llama has no sliding window.
class Settings {
 public:
  Settings(Field given, const Architecture& architecture)
      : given_(std::move(given)),
        own_(parse_json(architecture.defaults)),
        common_(parse_json(common_defaults())) {
    std::vector<std::string_view> keys{"dtype", "torch_dtype", "num_local_experts",
                                       "_sliding_window_pattern"};
    for (const Json* defaults : {&own_, &common_}) {
      for (const Json& entry : defaults->children) keys.emplace_back(entry.key);
    }
    given_.refuse_misspellings(keys);
    for (const auto& [foreign, key] : kForeignKeys) {
      if (given_[foreign].is_present() && !given_[key].is_present()) {
        given_[foreign].refuse(fmt::format("is not a known key; did you mean '{}'?", key));
      }
    }
  }

  Field operator[](std::string_view key) {
    Field fallback = Field(own_)[key];
    if (!fallback.is_present()) fallback = Field(common_)[key];
    if (!fallback.is_present()) return fallback;
    // `transformers` takes both names for the experts of any family.
    for (const std::string_view name : {key, key == "num_experts" ? "num_local_experts" : key}) {
      if (given_[name].is_present()) return given_[name];
    }
    if (fallback.is_set() && std::ranges::find(kSizes, key) != kSizes.end()) {
      defaulted_.emplace(key, fallback.integer(0, kMaxContext));
    }
    return fallback;
  }

  int64_t size(std::string_view key, int64_t most, std::optional<int64_t> if_unset = {}) {
    const Field field = (*this)[key];
    return !field.is_set() && if_unset ? *if_unset : field.integer(1, most);
  }

  double positive_or(std::string_view key, double if_unset) {
    const Field field = (*this)[key];
    return field.is_set() ? field.positive() : if_unset;
  }

  const Field& given() const { return given_; }

  // "head_dim = 256, vocab_size = 262208"
  std::string defaulted() const {
    std::string text;
    for (const auto& [key, value] : defaulted_) {
      text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", key, value);
    }
    return text;
  }

 private:
  Field given_;
  Json own_;
  Json common_;
  std::map<std::string, int64_t, std::less<>> defaulted_;
};

const Op* activation_of(Settings& settings) {
  const Field gemma = settings["hidden_activation"];
  const Field field = gemma.is_present() ? gemma : settings["hidden_act"];
  constexpr std::array kOps{&ops::kSilu,     &ops::kSilu,     &ops::kGelu,
                            &ops::kGeluTanh, &ops::kGeluTanh, &ops::kGeluTanh};
  return kOps[field.choice(
      "activation", Names{"silu", "swish", "gelu", "gelu_pytorch_tanh", "gelu_new", "gelu_fast"})];
}

void read_dtype(const Field& file, const Field& decoder, Config& config) {
  for (const Field& field :
       {file["dtype"], file["torch_dtype"], decoder["dtype"], decoder["torch_dtype"]}) {
    if (!field.is_set()) continue;
    constexpr std::array kTypes{DType::kBFloat16, DType::kFloat16, DType::kFloat32};
    config.dtype = kTypes[field.choice("type", Names{"bfloat16", "float16", "float32"})];
    return;
  }
  config.notes.emplace_back("The config names no type, so bfloat16 is assumed.");
}

void read_attention(Settings& settings, Config& config) {
  config.heads = settings.size("num_attention_heads", kMaxHeads);
  config.key_heads = settings.size("num_key_value_heads", kMaxHeads, config.heads);
  if (config.heads % config.key_heads != 0) {
    settings["num_key_value_heads"].refuse(fmt::format(
        "is {}, which does not divide the {} attention heads", config.key_heads, config.heads));
  }
  if (!settings["head_dim"].is_set() && config.width % config.heads != 0) {
    settings["hidden_size"].refuse(
        fmt::format("is {}, which the {} attention heads do not divide; give 'head_dim'",
                    config.width, config.heads));
  }
  config.head_depth = settings.size("head_dim", kMaxHeads, config.width / config.heads);

  Field share = settings["partial_rotary_factor"];
  const Field newer = settings.given()["rope_parameters"]["partial_rotary_factor"];
  if (share.is_present() && newer.is_set()) share = newer;
  const double rotated = share.is_set() ? share.positive() : 1;
  if (rotated > 1) share.refuse("is a share of each head, and cannot be above 1");
  const auto depth = static_cast<double>(config.head_depth);
  config.rotary_pairs = static_cast<int64_t>(depth * rotated) / 2;
  settings.positive_or("rope_theta", 0);  // It costs nothing, but a bad one means a bad file.

  config.score_scale = 1 / std::sqrt(settings.positive_or("query_pre_attn_scalar", depth));
  config.score_softcap = settings.positive_or("attn_logit_softcapping", 0);
  config.output_bias = settings["attention_bias"].flag();
  config.qkv_bias =
      config.output_bias || config.architecture->qkv_bias || settings["qkv_bias"].flag();
  if (const Field both_ways = settings["use_bidirectional_attention"]; both_ways.flag()) {
    both_ways.unsupported("makes it an encoder; explain an ONNX export of it instead");
  }
}

bool has_window(Settings& settings, Windows rule, int64_t layer) {
  const auto boundary = [&] { return settings["max_window_layers"].integer(0, kMaxContext); };
  switch (rule) {
    case Windows::kFromLayer:
      return layer >= boundary();
    case Windows::kEvenUpToLayer:
      return layer % 2 == 0 && layer < boundary();
    case Windows::kEven:
      return layer % 2 == 0;
    case Windows::kAllButEveryNth:
      return (layer + 1) % settings.size("sliding_window_pattern", kMaxContext) != 0;
    default:
      return true;
  }
}

void read_windows(Settings& settings, Config& config) {
  const Field use = settings["use_sliding_window"];
  const int64_t window =
      use.is_present() && !use.flag() ? 0 : settings.size("sliding_window", kMaxContext, 0);
  const Field list = settings["layer_types"];
  const std::vector<Field> types = list.items();
  if (list.is_set() && types.size() != config.layers.size()) {
    list.refuse(fmt::format("has {} entries for {} layers; give one for each", types.size(),
                            config.layers.size()));
  }
  for (int64_t i = 0; i < std::ssize(config.layers); ++i) {
    const bool sliding =
        list.is_set()
            ? types[i].choice("kind of layer", Names{"full_attention", "sliding_attention"}) == 1
            : window != 0 && has_window(settings, config.architecture->windows, i);
    if (sliding && window == 0) types[i].refuse("slides, but no sliding window is in use");
    config.layers[i].window = sliding ? window : 0;
  }
}

void read_experts(Settings& settings, Config& config) {
  const Field count = settings["num_experts"];
  if (!count.is_present()) return;
  Config::Experts& experts = config.experts;
  experts.count = count.integer(config.architecture->mixtral ? 1 : 0, kMaxHeads);
  if (experts.count == 0) return;
  experts.chosen = settings.size("num_experts_per_tok", experts.count);
  experts.inner = settings.size("moe_intermediate_size", kMaxWidth, config.inner);
  experts.shared_inner = settings.size("shared_expert_intermediate_size", kMaxWidth, 0);
  experts.normalize = config.architecture->mixtral || settings["norm_topk_prob"].flag();
  const int64_t step = settings.size("decoder_sparse_step", kMaxLayers, 1);
  const int64_t layers = std::ssize(config.layers);
  for (int64_t i = 0; i < layers; ++i) config.layers[i].has_experts = (i + 1) % step == 0;
  for (const Field& dense : settings["mlp_only_layers"].items()) {
    config.layers[dense.integer(0, layers - 1)].has_experts = false;
  }
}

}  // namespace

Config describe_decoder(const Field& file) {
  file.refuse_misspellings(Names{"model_type", "architectures", "text_config", "dtype",
                                 "torch_dtype", "quantization_config", "compression_config"});
  Config config{&architecture_of(file)};
  const bool nested = config.architecture->nested;
  Settings settings(nested ? file["text_config"] : file, *config.architecture);
  read_dtype(file, settings.given(), config);
  config.vocabulary = settings.size("vocab_size", kMaxWidth);
  config.width = settings.size("hidden_size", kMaxWidth);
  config.inner = settings.size("intermediate_size", kMaxWidth);
  config.layers.resize(settings.size("num_hidden_layers", kMaxLayers));
  config.max_positions = settings.size("max_position_embeddings", kMaxContext);
  config.activation = activation_of(settings);
  config.epsilon = settings["rms_norm_eps"].positive();
  config.logit_softcap = settings.positive_or("final_logit_softcapping", 0);
  config.mlp_bias = settings["mlp_bias"].flag();
  const Field outer_tie = file["tie_word_embeddings"];
  config.tied = (outer_tie.is_present() ? outer_tie : settings["tie_word_embeddings"]).flag();
  read_attention(settings, config);
  read_windows(settings, config);
  read_experts(settings, config);

  if (const std::string defaulted = settings.defaulted(); !defaulted.empty()) {
    config.notes.push_back(fmt::format("Left to the architecture's defaults: {}.", defaulted));
  }
  if (nested) config.notes.emplace_back("Only the language model counts, not the image encoder.");
  return config;
}

}  // namespace ridgeline::hf
