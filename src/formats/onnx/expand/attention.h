// What ONNX's attention operators and ONNX Runtime's share.
#pragma once

#include "formats/onnx/expansion.h"

namespace ridgeline::onnx {

// Between [batch, tokens, heads · depth] and [batch, heads, tokens, depth].
Value* split_heads(const Expansion& node, Value* x, const Dim& heads);
Value* merge_heads(const Expansion& node, Value* x);

// `fresh` after `past`, if there is any, along the tokens.
Value* after_past(const Expansion& node, Value* past, Value* fresh);

// Turns x [batch, heads, tokens, depth] by tables of [batch, tokens, pairs], or of [positions,
// pairs] if there are `places` [batch, tokens].
Value* rotate(const Expansion& node, Value* x, Value* cosines, Value* sines, Value* places,
              bool interleaved);

// Gathers what an operator asks for, and uses the core's fused attention if that can do it.
class Attention {
 public:
  // The scores after each step.
  enum class Stage : uint8_t { kScaled, kCapped, kMasked, kWeights };

  // Of [batch, heads, tokens, depth]. Reads the attribute "scale".
  Attention(Expansion& node, Value* q, Value* k, Value* v);

  const Dim& queries() const { return q_->shape()[2]; }
  const Dim& keys() const { return k_->shape()[2]; }

  // Each of these broadcasts to [batch, heads, queries, keys].
  void add_bias(Value* bias);
  void show_only(Value* visible);

  // Query i stands at key `first` + i, and sees so many keys to either side; all if negative.
  void limit_reach(Value* first, int64_t before, int64_t after);

  void cap_scores(double cap) { cap_ = cap; }

  // Scores for each head, of a further key that takes weight but has no value.
  void add_sink(Value* scores) { sink_ = scores; }

  // The result, and the scores at `stage` if one is given.
  Outputs expand(std::optional<Stage> stage = {});

 private:
  Value* as_mask(Value* mask) const;
  Value* fused() const;
  Outputs step_by_step(Stage stage) const;

  const Expansion& node_;
  DType dtype_;
  Value* q_;
  Value* k_;
  Value* v_;
  double scale_;
  double cap_ = 0;
  bool causal_ = false;
  Value* bias_ = nullptr;
  Value* visible_ = nullptr;
  Value* sink_ = nullptr;
};

}  // namespace ridgeline::onnx
