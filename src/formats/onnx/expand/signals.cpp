// Fourier transforms, and the windows and filters that go with them.
#include <array>
#include <numbers>

#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/expand/axes.h"
#include "formats/onnx/expand/formulas.h"
#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/sources.h"
#include "ops/transforms.h"

namespace ridgeline::onnx {
namespace {

using namespace ops;

constexpr DType kAngleType = DType::kFloat64;

// A signal with both parts on its last axis.
Value* as_complex(const Expansion& node, Value* x) {
  if (!node.builder().assumptions().at_most(x->shape().back(), 2)) {
    fail<ModelError>("its last axis must hold a real number, or both parts of a complex one");
  }
  return fit_axis(node, node.widen(x), x->rank() - 1, 2);
}

Value* conjugate(const Expansion& node, Value* x) {
  return node.apply(kMul, {x, node.cast(iota(node.builder(), 1, -2, 2), x->dtype())});
}

// Along the last axis but one.
Value* forward(const Expansion& node, Value* x, bool one_sided) {
  const int axis = x->rank() - 2;
  const Dim length = x->shape()[axis];
  x = node.builder().add(kFourier, {x});
  return one_sided ? part_of(node, x, axis, 0, floor_div(length, 2) + 1) : x;
}

Value* inverse(const Expansion& node, Value* x, const Dim& length, bool one_sided) {
  const int axis = x->rank() - 2;
  if (one_sided) {  // The spectrum of a real signal mirrors its first half.
    x = fit_axis(node, x, axis, floor_div(length, 2) + 1);
    Value* mirrored = reversed(node, part_of(node, x, axis, 1, floor_div(length - 1, 2)), axis);
    x = concat(node.builder(), {x, conjugate(node, mirrored)}, axis);
  }
  x = conjugate(node, forward(node, conjugate(node, fit_axis(node, x, axis, length)), false));
  x = node.apply(kDiv, {x, size_value(node, length, x->dtype())});
  return one_sided ? part_of(node, x, axis + 1, 0, 1) : x;
}

Outputs fourier_transform(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 2, kMaxRank);
  const Value* length_input = node.optional_input(1);
  const Value* axis_input = node.opset() >= 20 ? node.optional_input(2) : nullptr;
  const int64_t listed = axis_input != nullptr
                             ? fixed_sizes({size_in(node, axis_input, -kMaxRank)})[0]
                         : node.opset() >= 20 ? -2
                                              : node.integer("axis", 1);
  const int axis = checked_axis(listed, x->rank());
  const int inner = x->rank() - 2;
  if (axis > inner) fail<ModelError>("its axis is that of the real and imaginary parts");
  const bool inverts = node.flag("inverse");
  const bool one_sided = node.flag("onesided");
  const Dim& size = x->shape()[axis];
  const Dim length = length_input != nullptr ? size_in(node, length_input, 1)
                     : inverts && one_sided  ? (size - 1) * 2
                                             : size;
  Value* signal = move_axis(node, as_complex(node, x), axis, inner);
  Value* result = inverts ? inverse(node, signal, length, one_sided)
                          : forward(node, fit_axis(node, signal, inner, length), one_sided);
  return {node.cast(move_axis(node, result, inner, axis), x->dtype())};
}

Outputs short_time_transform(Expansion& node) {
  Value* x = node.input(0);
  expect_rank(x, 2, 3);
  if (x->rank() == 2) x = insert_axis(node, x, 2);  // As PyTorch exports a real signal.
  const Dim step = size_in(node, node.input(1), 1);
  Value* window = node.optional_input(2);
  const Value* given = node.optional_input(3);
  const Dim length = given != nullptr    ? size_in(node, given, 1)
                     : window != nullptr ? product(window->shape())
                                         : x->shape()[1];
  Value* starts = iota(node.builder(), 0, step, floor_div(x->shape()[1] - length, step) + 1);
  Value* places = node.apply(kAdd, {insert_axis(node, starts, 1), positions(node, length, 0)});
  Value* frames = pick(node, as_complex(node, x), 1, places);
  if (window != nullptr)
    frames = node.apply(kMul, {frames, along(node, node.widen(window), length, 2, 4)});
  return {node.cast(forward(node, frames, node.flag("onesided", true)), x->dtype())};
}

// The sum of terms[k] · cos(2πkn / period).
Outputs cosine_window(Expansion& node, std::initializer_list<double> terms) {
  const Dim size = size_in(node, node.input(0), 0);
  Value* period = size_value(node, node.flag("periodic", true) ? size : size - 1, kAngleType);
  Value* turns = node.apply(kDiv, {node.cast(positions(node, size, 0), kAngleType), period});
  Value* sum = node.scalar(kAngleType, 0);
  double frequency = 0;
  for (const double term : terms) {
    Value* wave = node.apply(kCos, {node.apply(kMul, {turns, 2 * std::numbers::pi * frequency++})});
    sum = node.apply(kAdd, {sum, node.apply(kMul, {wave, term})});
  }
  return {node.cast(sum, node.dtype("output_datatype", DType::kFloat32))};
}

Outputs hann(Expansion& node) { return cosine_window(node, {0.5, -0.5}); }
Outputs blackman(Expansion& node) { return cosine_window(node, {0.42, -0.5, 0.08}); }

Outputs hamming(Expansion& node) {
  if (node.opset() < 29) return cosine_window(node, {25.0 / 46, -21.0 / 46});
  return cosine_window(node, {node.real("alpha", 0.54), -node.real("beta", 0.46)});
}

// Triangles between corners that are evenly spaced in mels, and rounded down to whole bins.
Outputs mel_weights(Expansion& node) {
  constexpr double kKneeHertz = 700;
  const Dim count = size_in(node, node.input(0), 0);
  const Dim length = size_in(node, node.input(1), 1);
  const auto number = [&](size_t index) {
    return node.reshape(node.cast(node.input(index), kAngleType), {});
  };
  const auto pitch = [&](size_t index) {
    return log_one_plus(node, node.apply(kDiv, {number(index), kKneeHertz}));
  };
  Value* lowest = pitch(3);
  Value* step = node.apply(
      kDiv, {node.apply(kSub, {pitch(4), lowest}), size_value(node, count + 2, kAngleType)});
  Value* pitches = node.apply(
      kAdd,
      {node.apply(kMul, {node.cast(positions(node, count + 2, 0), kAngleType), step}), lowest});
  Value* hertz = node.apply(kMul, {node.call("Expm1", {pitches}), kKneeHertz});
  Value* corners = node.apply(kMul, {hertz, size_value(node, length + 1, kAngleType)});
  corners = node.apply(kFloor, {node.apply(kDiv, {corners, number(2)})});

  Value* bins = node.cast(positions(node, floor_div(length, 2) + 1, 1), kAngleType);
  Value* peaks = part_of(node, corners, 0, 1, count);
  const auto slope = [&](int64_t first) {  // Infinite where a side has no width.
    Value* feet = part_of(node, corners, 0, first, count);
    Value* rise = node.apply(kSub, {first == 0 ? bins : feet, first == 0 ? feet : bins});
    return node.apply(kDiv, {rise, node.apply(kAbs, {node.apply(kSub, {peaks, feet})})});
  };
  Value* sides = node.apply(kMax, {node.apply(kMin, {slope(0), slope(2)}), 0.0});
  Value* weights = node.apply(kWhere, {node.apply(kEqual, {bins, peaks}), 1.0, sides});
  return {node.cast(weights, node.dtype("output_datatype", DType::kFloat32))};
}

constexpr auto kSignalsTable = std::to_array<Operator>({
    {"BlackmanWindow", 17, blackman},
    {"DFT", 17, fourier_transform},
    {"HammingWindow", 17, hamming},
    {"HannWindow", 17, hann},
    {"MelWeightMatrix", 17, mel_weights},
    {"STFT", 17, short_time_transform},
});

}  // namespace

std::span<const Operator> signal_operators() { return kSignalsTable; }

}  // namespace ridgeline::onnx
