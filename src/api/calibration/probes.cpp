#include "api/calibration/probes.h"

#include <array>
#include <cmath>
#include <random>

#include "base/sizes.h"
#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/window.h"

namespace ridgeline {
namespace {

using namespace ops;

constexpr int64_t kMaxFloats = int64_t{12} << 20;  // In one input or weight.

// One point of a Kronecker sequence, whose coordinates are handed out in turn. Unlike random
// points, a few of these leave no large gap.
class Point {
 public:
  explicit Point(int index) : index_(index) {}

  // Even on a logarithmic scale.
  int64_t size(double least, double most, int64_t multiple = 1) {
    const double size = least * std::pow(most / least, next());
    return std::max<int64_t>(std::llround(size / static_cast<double>(multiple)), 1) * multiple;
  }

  int64_t choice(int64_t count) {
    return static_cast<int64_t>(next() * static_cast<double>(count));
  }

 private:
  double next() {
    constexpr std::array kPrimes{2, 3, 7, 11, 13, 19, 23, 29, 31, 43};
    return std::fmod(0.5 + index_ * std::sqrt(kPrimes.at(axis_++)), 1.0);
  }

  int index_;
  size_t axis_ = 0;
};

// Draws one probe. Every input and weight is a window on the same noise.
class Sketch : public Builder {
 public:
  Sketch(Probe& probe, const Tensor& noise) : Builder(probe.graph), probe_(probe), noise_(noise) {}

  Value* input(Tensor tensor) {
    Value* value = graph().add_input("x" + std::to_string(probe_.inputs.size()),
                                     {tensor.dtype(), to_shape(tensor.shape())});
    probe_.inputs.push_back(std::move(tensor));
    return value;
  }
  Value* input(Sizes shape) { return input(window(std::move(shape))); }

  Value* weight(const Sizes& shape) {
    return constant(Constant::lazy(DType::kFloat32, shape, ++weights_,
                                   [tensor = window(shape)] { return tensor; }));
  }

  Value* number(double value) { return scalar(DType::kFloat32, value); }

  Value* activation(Value* x, int64_t kind) {
    if (kind == 0) return add(kGelu, {x});
    if (kind == 1) return add(kSilu, {x});
    Value* positive = add(kMax, {x, number(0)});
    return kind == 2 ? add(kMin, {positive, number(4)}) : positive;
  }

  Value* normalize(Value* x, bool centred) {
    const Sizes width{x->shape().back().constant()};
    std::vector inputs{x, weight(width)};
    if (centred) inputs.push_back(weight(width));
    return add(centred ? kLayerNorm : kRmsNorm, inputs, {{"epsilon", 1e-5}});
  }

  Value* dense(Value* x, int64_t columns) {
    Value* product = add(kMatMul, {x, weight({x->shape().back().constant(), columns})});
    return add(kAdd, {product, weight({columns})});
  }

  Value* convolve(Value* x, int64_t outputs, int64_t size, int64_t stride = 1, int64_t groups = 1) {
    Attributes attributes = square(size, stride);
    attributes.set("groups", groups);
    Value* filters = weight({outputs, x->shape()[1].constant() / groups, size, size});
    return add(kAdd, {add(kConv, {x, filters}, attributes), weight({outputs, 1, 1})});
  }

  static Attributes square(int64_t size, int64_t stride) {
    const Shape pads(2, size / 2);
    return Window{{size, size}, {stride, stride}, {1, 1}, pads, pads}.to_attributes();
  }

 private:
  Tensor window(Sizes shape) const {
    return Tensor::borrow(DType::kFloat32, std::move(shape), noise_.data(),
                          std::make_shared<Tensor>(noise_));
  }

  Probe& probe_;
  const Tensor& noise_;
  uint64_t weights_ = 0;
};

// Each family returns its output, or null if the point would cost more than `flops`. Most end in a
// reduction, so that the steps before write to the arena.

Value* dense_layers(Sketch& s, Point p, double flops) {
  const int64_t rows = p.size(0.7, 5000);
  const int64_t width = p.size(48, 1700, 16);
  const int64_t hidden = p.size(96, 3600, 16);
  if (4.0 * static_cast<double>(rows * width * hidden) > flops) return nullptr;
  const bool centred = p.choice(3) > 0;
  Value* x = s.normalize(s.input({rows, width}), centred);
  Value* y = s.dense(s.activation(s.dense(x, hidden), p.choice(4)), width);
  return reduce(s, kReduceSum, s.normalize(s.add(kAdd, {y, x}), centred), {1});
}

Value* attention(Sketch& s, Point p, double flops) {
  const int64_t length = p.size(6, 900);
  const int64_t depth = p.size(16, 140, 16);
  const int64_t heads = p.size(3, 20);
  const int64_t batch = p.size(0.7, 6);
  if (4.0 * static_cast<double>(batch * heads * length * length * depth) > flops) return nullptr;
  Value* all = s.dense(s.input({batch, length, 24}), 3 * heads * depth);
  all = transpose(s, reshape(s, all, {batch, length, 3 * heads, depth}), {0, 2, 1, 3});
  std::vector<Value*> inputs;
  for (const int64_t part : {0, 1, 2}) inputs.push_back(slice_axis(s, all, 1, part * heads, heads));
  if (p.choice(2) == 0) inputs.push_back(s.input({batch, 1, 1, length}));
  Value* y = s.add(kAttention, inputs,
                   {{"scale", 0.1}, {"causal", int64_t{0}}, {"nan_to_zero", int64_t{0}}});
  return s.dense(reshape(s, transpose(s, y, {0, 2, 1, 3}), {batch, length, heads * depth}), 16);
}

Value* batched_products(Sketch& s, Point p, double flops) {
  const int64_t rows = p.size(4, 600);
  const int64_t depth = p.size(16, 400, 8);
  const int64_t columns = p.size(16, 600, 8);
  const int64_t batch = p.size(1, 24);
  if (4.0 * static_cast<double>(batch * rows * depth * columns) > flops) return nullptr;
  Value* y = s.add(kMatMul, {s.input({batch, rows, depth}), s.input({batch, depth, columns})});
  // The activation keeps it from being fused into attention.
  y = s.activation(s.add(kSoftmax, {y}, {{"axis", int64_t{2}}}), 2);
  return reduce(s, kReduceMax, s.add(kMatMul, {y, s.input({batch, columns, depth})}), {2});
}

// A window between two pointwise convolutions.
Value* convolutions(Sketch& s, Point p, double flops, bool depthwise) {
  const int64_t side = p.size(5, 130);
  const int64_t inner = depthwise ? p.size(24, 1100, 8) : p.size(32, 600, 16);
  const int64_t outer = depthwise ? p.size(12, 300, 8) : p.size(32, 1500, 16);
  const int64_t stride = p.choice(3) == 0 ? 2 : 1;
  const int64_t batch = p.size(0.5, depthwise ? 3 : 7);
  const int64_t size = depthwise && p.choice(4) == 0 ? 5 : 3;
  const int64_t pixels = batch * side * side;
  const int64_t each = 4 * inner * outer + (depthwise ? 200 : 5 * inner) * inner;
  if (static_cast<double>(pixels * each) > flops || pixels * outer > kMaxFloats) return nullptr;
  const int64_t kind = 1 + p.choice(8);
  Value* x = s.activation(transpose(s, s.input({batch, side, side, outer}), {0, 3, 1, 2}), 3);
  Value* y = s.activation(s.convolve(x, inner, 1), kind);
  y = s.activation(s.convolve(y, inner, size, stride, depthwise ? inner : 1), kind);
  y = s.convolve(y, outer, 1);
  if (stride == 1) y = s.activation(s.add(kAdd, {y, x}), 3);
  return reduce(s, kReduceMean, y, {2, 3});
}

Value* full_windows(Sketch& s, Point p, double flops) { return convolutions(s, p, flops, false); }
Value* thin_windows(Sketch& s, Point p, double flops) { return convolutions(s, p, flops, true); }

// A depthwise window on a large image, with a narrow pointwise convolution on one side or both.
Value* separable_layers(Sketch& s, Point p, double flops) {
  const int64_t side = p.size(30, 170);
  const int64_t inner = p.size(32, 320, 8);
  const int64_t outer = p.size(12, 80, 4);
  const int64_t sides = p.choice(4);
  if (static_cast<double>(side * side * inner * (4 * outer + 200)) > flops) return nullptr;
  Value* y = transpose(s, s.input({1, side, side, sides == 0 ? inner : outer}), {0, 3, 1, 2});
  y = s.activation(y, 3);
  if (sides != 0) y = s.activation(s.convolve(y, inner, 1), 1 + p.choice(6));
  y = s.activation(s.convolve(y, inner, 3, 1 + p.choice(2), inner), 2);
  return reduce(s, kReduceMean, sides != 1 ? s.convolve(y, outer, 1) : y, {2, 3});
}

// Few channels, in the order that files have them.
Value* image_layers(Sketch& s, Point p, double flops) {
  const int64_t side = p.size(24, 400);
  const int64_t outputs = p.size(16, 100, 8);
  const int64_t size = 3 + 2 * p.choice(3);
  const int64_t channels = p.size(2, 5);
  if (static_cast<double>(side * side * outputs * size * size * channels) > 2 * flops) {
    return nullptr;
  }
  Value* y = s.activation(s.convolve(s.input({1, channels, side, side}), outputs, size, 2), 3);
  y = s.add(kMaxPool, {y}, Sketch::square(2 + p.choice(2), 2));
  Attributes average = Sketch::square(3, 1);
  average.set("count_padding", int64_t{0});
  return reduce(s, kReduceMean, s.add(kAveragePool, {y}, average), {2, 3});
}

Value* program(Sketch& s, Point p, double least_elements, bool reduces) {
  const int64_t elements = p.size(least_elements, kMaxFloats - 8192);
  const int64_t columns = std::min(p.size(200, 6000, 8), elements);
  Value* x = s.input({elements / columns, columns});
  Value* y = s.add(kMul, {x, s.weight({columns})});
  const std::array cheap{&kAdd, &kMul, &kMax, &kSub};
  for (int64_t i = p.size(1, 12); i > 0; --i) {
    y = s.add(*cheap[i % cheap.size()], {y, i % 3 == 0 ? x : s.number(0.3)});
  }
  const std::array dear{&kAbs, &kTanh, &kAbs, &kExp, &kSigmoid};
  y = s.add(*dear[p.choice(dear.size())], {y});
  return reduces ? reduce(s, p.choice(2) == 0 ? kReduceMean : kReduceSum, y, {1}) : y;
}

Value* mapping(Sketch& s, Point p, double /*flops*/) { return program(s, p, 300, false); }
Value* reduction(Sketch& s, Point p, double /*flops*/) { return program(s, p, 300, true); }

// Beyond the caches, memory works behind the arithmetic, which no small probe can show.
Value* stream(Sketch& s, Point p, double /*flops*/) { return program(s, p, 3e6, false); }

Value* movements(Sketch& s, Point p, double /*flops*/) {
  constexpr int64_t kTableRows = 2000;
  const int64_t rows = p.size(2, 1200);
  const int64_t width = p.size(32, 900, 8);
  Tensor indices = Tensor::empty(DType::kInt64, {rows});
  std::minstd_rand random(rows);
  for (int64_t& index : indices.mutable_values<int64_t>()) index = random() % kTableRows;
  Value* y = s.add(kGather, {s.weight({kTableRows, width}), s.input(std::move(indices))},
                   {{"axis", int64_t{0}}});
  y = s.add(kPad, {concat(s, {y, s.input({rows, width / 2})}, 1), s.number(0)},
            {{"before", Shape{1, 2}}, {"after", Shape{1, 2}}, {"mode", std::string("constant")}});
  return transpose(s, y, {1, 0});
}

struct Family {
  Value* (*draw)(Sketch&, Point, double flops);
  int count;
  double flops = 0;  // The most for one probe.
  bool optimize = true;
};

// Together, under a second on one core. A few large probes show the rate that a kernel
// settles at, and many small ones what it loses on the way there.
constexpr std::array kFamilies{
    Family{dense_layers, 30, 1.2e9},
    Family{dense_layers, 5, 6e9},
    Family{attention, 16, 8e8},
    Family{batched_products, 8, 2e8},
    Family{full_windows, 22, 1.5e9},
    Family{thin_windows, 26, 5e8},
    Family{separable_layers, 16, 6e8},
    Family{image_layers, 6, 3e8},
    Family{mapping, 16},
    Family{reduction, 14},
    Family{stream, 6},
    Family{movements, 8},
    Family{dense_layers, 4, 2e6, false},
    Family{image_layers, 3, 1e6, false},
};

Tensor make_noise() {
  Tensor noise = Tensor::empty(DType::kFloat32, {kMaxFloats});
  std::minstd_rand random(1);
  for (float& value : noise.mutable_values<float>()) {
    value = static_cast<float>(random() % 1024) / 4096 - 0.125F;
  }
  return noise;
}

}  // namespace

std::vector<Probe> make_probes() {
  const Tensor noise = make_noise();
  std::vector<Probe> probes;
  int index = 0;
  for (const Family& family : kFamilies) {
    for (const size_t end = probes.size() + family.count; probes.size() < end;) {
      Probe probe{.optimize = family.optimize};
      Sketch sketch(probe, noise);
      if (Value* output = family.draw(sketch, Point(index++), family.flops)) {
        probe.graph.add_output("y", output);
        probes.push_back(std::move(probe));
      }
    }
  }
  return probes;
}

}  // namespace ridgeline
