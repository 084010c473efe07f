// Operators that carry a state along a sequence. Floats only.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/builder.h"

namespace ridgeline::ops {

// The sequential part of ONNX's RNN, GRU and LSTM, whose order of gates it keeps.
//
//   0  gates    [steps, batch, directions, gates · hidden]: the projected input, with its biases
//   1  weights  [directions, gates · hidden, hidden]
//   2  extras   [directions, gates · hidden]: an LSTM's peepholes, or the bias inside a GRU's reset
//   3  state    [batch, directions, states · hidden]: the hidden state, then an LSTM's cell
//   4  lengths  [batch], int64. Steps past a sample's length keep its state and give 0
//
// It gives [steps, batch, directions, hidden], and the last state.
extern const Op kRecurrence;

// Its attributes.
struct Cell {
  enum class Kind : uint8_t { kPlain, kGru, kLstm };

  struct Activation {
    std::string name;  // ONNX's, in lower case.
    double alpha = 0;
    double beta = 0;
  };

  Kind kind = Kind::kPlain;
  bool reverse = false;  // Of the first direction. A second one always runs backwards.
  bool linear_before_reset = false;
  bool peepholes = false;
  bool input_forget = false;
  double clip = 0;                      // None if 0.
  std::vector<Activation> activations;  // Direction after direction.

  static Cell from(const Attributes& attributes);
  Attributes to_attributes() const;

  int64_t gates() const { return kind == Kind::kLstm ? 4 : kind == Kind::kGru ? 3 : 1; }
  int64_t states() const { return kind == Kind::kLstm ? 2 : 1; }
  int64_t functions() const { return static_cast<int64_t>(kind) + 1; }  // For each direction.

  // The activation that ONNX gives the function `index` by default.
  std::string_view usual_activation(size_t index) const {
    return kind != Kind::kPlain && index % functions() == 0 ? "sigmoid" : "tanh";
  }

  // The step that a direction takes `turn`-th.
  int64_t step(int64_t direction, int64_t turn, int64_t steps) const {
    return reverse || direction == 1 ? steps - 1 - turn : turn;
  }
};

// Throws InputError unless each is from 0 to `steps`.
void check_lengths(std::span<const int64_t> lengths, int64_t steps);

// Linear attention. For each step: S = decay ∘ S; S += k (rate · (v - Sᵀk))ᵀ, or k vᵀ unless the
// integer "delta" is set; and the result is q S.
//
//   0  q      [batch, steps, heads, queries, depth]     3  decay  [batch, steps, heads, depth]
//   1  k      [batch, steps, heads, depth]              4  rate   [batch, steps, heads]
//   2  v      [batch, steps, heads, value depth]        5  S      [batch, heads, depth, value
//   depth]
//
// It gives [batch, steps, heads, queries, value depth], the last S, and if the integer "history" is
// set every S, as [batch, steps, heads, depth, value depth].
extern const Op kLinearRecurrence;

}  // namespace ridgeline::ops
