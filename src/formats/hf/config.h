// A Hugging Face config.json, checked and completed with its architecture's defaults.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "formats/hf/architectures.h"
#include "formats/hf/quantization.h"
#include "graph/op.h"

namespace ridgeline::hf {

// Each is far above real use.
inline constexpr int64_t kMaxLayers = 1024;
inline constexpr int64_t kMaxHeads = 4096;  // Also of experts, and of the size of a head.
inline constexpr int64_t kMaxWidth = int64_t{1} << 24;  // Also of the vocabulary and the batch.
inline constexpr int64_t kMaxContext = int64_t{1} << 31;

struct Config {
  struct Layer {
    int64_t window = 0;  // 0 if it attends to everything.
    bool has_experts = false;
  };
  struct Experts {
    int64_t count = 0;
    int64_t chosen = 0;
    int64_t inner = 0;
    int64_t shared_inner = 0;  // Of an expert that every token takes; 0 if there is none.
    bool normalize = false;
  };

  const Architecture* architecture = nullptr;
  DType dtype = DType::kBFloat16;  // Of the activations, and of what is not quantised.
  int64_t vocabulary = 0;
  int64_t width = 0;
  int64_t inner = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_depth = 0;
  int64_t rotary_pairs = 0;
  int64_t max_positions = 0;
  const Op* activation = nullptr;
  double epsilon = 0;
  double score_scale = 0;
  double score_softcap = 0;  // 0 for none.
  double logit_softcap = 0;
  bool tied = false;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  std::vector<Layer> layers;
  Experts experts;
  Quantization quantization;
  std::vector<std::string> notes;  // What had to be assumed, a sentence each.
};

// Formats that replace those declared, as in SessionOptions; empty for none.
struct WhatIf {
  std::string weights;
  std::string kv_cache;
};

// Whether the path is a .json file, or a folder with a config.json.
bool is_config_path(const std::filesystem::path& path);

// Whether the bytes open a JSON object, as no ONNX file does.
bool is_config_text(std::string_view bytes);

// Also reads an hf_quant_config.json beside it. Errors name the file, the key and the cause.
Config read_config(const std::filesystem::path& path, const WhatIf& what_if);
Config parse_config(std::string_view text, const WhatIf& what_if);

// All but its quantisation.
Config describe_decoder(const Field& file);

}  // namespace ridgeline::hf
