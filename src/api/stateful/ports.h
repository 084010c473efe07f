// Which of a model's inputs and outputs a State stands in for. ONNX does not say, so this goes by
// the operators that they meet and by the names that exporters have settled on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/onnx/model.h"

namespace ridgeline::stateful {

// An input whose next value is an output.
struct Pair {
  size_t input;  // Among the model's.
  std::string input_name;
  std::string output_name;
  DType dtype;

  Sizes first_shape;  // Before any run: with no positions, and a batch of 1 if that is open.
  std::optional<int> batch_axis;
  std::optional<int> length_axis;

  // Whether it gains a position with each token. An encoder's keys and a recurrent state do not.
  bool grows = false;

  Sizes shape(int64_t batch, int64_t length) const;
};

// Inputs are given by their index among the model's.
struct Ports {
  std::vector<Pair> pairs;

  size_t tokens = 0;  // The input whose shape tells the batch and the number of new tokens.
  std::string tokens_name;
  int token_axis = 1;  // Only where a pair grows. Otherwise, each run is one position.
  std::string logits;  // The output that is no pair's and is so named, or else the first.

  // Those that a state works out if a call leaves them out.
  std::optional<size_t> mask;        // [batch, past + tokens], with 0 for padding.
  std::optional<size_t> positions;   // [batch, tokens], which skip padding.
  std::optional<size_t> slots;       // [tokens], which do not.
  std::optional<size_t> last_slots;  // [batch], of GroupQueryAttention.
  std::optional<size_t> total;       // past + tokens, of the same.
  std::optional<size_t> has_past;    // The switch of a decoder that holds two graphs.

  // Whether a sample's keys lie together from slot 0, whatever padding came between them. So it is
  // where GroupQueryAttention gets its lengths by counting the mask.
  bool packs_samples = false;

  std::optional<int64_t> fixed_length;  // Of a cache whose size the file states.

  bool grows() const;
  bool is_derived(size_t input) const;
  const Pair* pair_of(size_t input) const;
};

// `named` gives the pairs, or is empty to have them found. Throws InputError if there are none.
Ports find_ports(const onnx::Model& model, const std::map<std::string, std::string>& named);

}  // namespace ridgeline::stateful
