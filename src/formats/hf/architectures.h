// The decoders that a config can name: what each one's code fixes, and what its config may say.
#pragma once

#include <cstdint>
#include <string_view>

#include "formats/hf/json.h"

namespace ridgeline::hf {

// Which layers have a sliding window, where a config has one but no "layer_types".
enum class Windows : uint8_t {
  kAll,
  kFromLayer,      // From "max_window_layers" on.
  kEvenUpToLayer,  // The even ones before "max_window_layers".
  kEven,
  kAllButEveryNth,  // By "sliding_window_pattern".
};

struct Architecture {
  std::string_view model_type;
  std::string_view name;

  // A JSON object of the keys that it reads beside common_defaults(), with the values that
  // `transformers` takes for those that a config leaves out. Null is none, or one derived.
  std::string_view defaults;

  Windows windows = Windows::kAll;
  bool qkv_bias = false;           // Whatever the config says.
  bool head_norms = false;         // Of each head's query and key.
  bool fused_projections = false;  // One weight for Q, K and V, and one for gate and up.
  bool gemma = false;              // Scaled embeddings, and a norm after each block as well.
  bool mixtral = false;            // Its own names for experts, whose weights always sum to 1.
  bool nested = false;             // The decoder is under "text_config", beside an image encoder.
};

std::string_view common_defaults();

// Throws UnsupportedError for any other than those known.
const Architecture& architecture_of(const Field& config);

}  // namespace ridgeline::hf
