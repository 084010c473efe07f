// Convolutions and pools.
#include "ops/elementwise.h"
#include "ops/window.h"
#include "providers/cases.h"

namespace ridgeline::testing {
namespace {

using namespace ops;

struct Geometry {
  Sizes input;
  Sizes size;
  int64_t stride = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t dilation = 1;

  Attributes attributes(bool ceil_mode = false) const {
    const size_t rank = size.size();
    return Window{size,
                  Sizes(rank, stride),
                  Sizes(rank, dilation),
                  Shape(rank, before),
                  Shape(rank, after),
                  ceil_mode}
        .to_attributes();
  }
  std::string label() const {
    return format_sizes(input) + format_sizes(size) +
           format_sizes(Sizes{stride, before, after, dilation});
  }
};

void add_convolution(std::vector<KernelCase>& cases, const std::string& kernel, const Geometry& g,
                     int64_t outputs, int64_t groups, double tolerance = 2e-6) {
  const auto convolve = [=](Sketch& s) {
    Sizes shape{outputs, g.input[1] / groups};
    shape.insert(shape.end(), g.size.begin(), g.size.end());
    Attributes attributes = g.attributes();
    attributes.set("groups", groups);
    return s.add(kConv,
                 {s.input(g.input), kernel == "conv_unpacked" ? s.input(shape) : s.weight(shape)},
                 attributes);
  };
  Sizes per_channel(g.size.size() + 1, 1);
  per_channel[0] = outputs;
  cases.push_back({kernel, g.label(), convolve, tolerance});
  cases.push_back({kernel + "_epilogue", g.label() + " bias and clamp",
                   [=](Sketch& s) {
                     return s.add(
                         kMax, {s.add(kAdd, {convolve(s), s.weight(per_channel)}), s.number(-1)});
                   },
                   tolerance});
  cases.push_back(
      {kernel + "_epilogue", g.label() + " residual and gate",
       [=](Sketch& s) {
         Value* y = convolve(s);
         Sizes per_image = per_channel;
         per_image.insert(per_image.begin(), g.input[0]);
         return s.add(kMul, {s.add(kAdd, {y, s.input(evaluate(y->shape()))}), s.input(per_image)});
       },
       tolerance});
}

// A depthwise convolution, after a 1×1 one that expands `narrow` channels and before one that
// projects onto `projected`, where those are not 0.
void add_separable(std::vector<KernelCase>& cases, const Geometry& g, int64_t narrow,
                   int64_t projected) {
  const auto conv = [](Sketch& s, Value* x, const Geometry& geometry, const Sizes& filters) {
    Attributes attributes = geometry.attributes();
    attributes.set("groups", x->shape()[1].constant() / filters[1]);
    return s.add(kAdd,
                 {s.add(kConv, {x, s.weight(filters)}, attributes), s.weight({filters[0], 1, 1})});
  };
  const auto draw = [=](Sketch& s) {
    const Geometry point{.size = {1, 1}};
    const int64_t wide = g.input[1];
    Value* x = s.input({g.input[0], narrow == 0 ? wide : narrow, g.input[2], g.input[3]});
    if (narrow != 0) x = s.add(kTanh, {conv(s, x, point, {wide, narrow, 1, 1})});
    x = s.add(kMax, {conv(s, x, g, {wide, 1, g.size[0], g.size[1]}), s.number(0)});
    if (projected != 0) x = conv(s, x, point, {projected, wide, 1, 1});
    const Sizes shape = evaluate(x->shape());
    return s.add(kMul, {s.add(kAdd, {x, s.input(shape)}), s.input({shape[2], 1})});
  };
  cases.push_back({narrow != 0 && projected != 0 ? "bottleneck" : "separable",
                   g.label() + format_sizes(Sizes{narrow, projected}), draw, 4e-6});
}

void add_pools(std::vector<KernelCase>& cases, const Geometry& g, bool ceil_mode) {
  cases.push_back({"max_pool", g.label(), [=](Sketch& s) {
                     // The square root makes NaN of one element in twenty.
                     Value* x = s.add(kSqrt, {s.add(kAdd, {s.input(g.input), s.number(0.9)})});
                     return s.add(kMaxPool, {x}, g.attributes(ceil_mode));
                   }});
  for (const int64_t count_padding : {0, 1}) {
    cases.push_back({"average_pool", g.label(), [=](Sketch& s) {
                       Attributes attributes = g.attributes(ceil_mode);
                       attributes.set("count_padding", count_padding);
                       return s.add(kAveragePool, {s.input(g.input)}, attributes);
                     }});
  }
}

}  // namespace

void add_window_cases(std::vector<KernelCase>& cases) {
  add_convolution(cases, "conv", {{2, 3, 23, 19}, {7, 7}, 2, 3, 3}, 20, 1);
  add_convolution(cases, "conv", {{2, 24, 9, 9}, {1, 1}}, 70, 1);
  add_convolution(cases, "conv", {{1, 16, 9, 8}, {1, 1}, 2}, 16, 1);
  add_convolution(cases, "conv", {{1, 150, 7, 7}, {3, 3}, 2, 1, 1}, 40, 1);
  add_convolution(cases, "conv", {{2, 6, 9, 9}, {3, 2}, 1, 0, 2, 2}, 9, 3);
  add_convolution(cases, "conv", {{1, 4, 6, 6}, {3, 3}, 1, 1, 1}, 8, 4);
  add_convolution(cases, "conv", {{2, 5, 40}, {5}, 3, 2, 1}, 1, 1);
  add_convolution(cases, "conv", {{1, 2, 5, 4, 6}, {2, 3, 2}, 1, 1, 0}, 5, 1);
  // Inputs so large that only their borders are copied for the padding.
  add_convolution(cases, "conv", {{2, 4, 90, 93}, {3, 2}, 1, 2, 1}, 2, 2);
  add_convolution(cases, "conv", {{1, 3, 151, 150}, {3, 3}, 3, 7, 0, 2}, 3, 1);
  add_convolution(cases, "conv", {{1, 3, 151, 150}, {2, 2}, 2, 0, 5}, 1, 1);
  add_convolution(cases, "conv", {{2, 3, 11000}, {3}, 2, 9, 4, 4}, 2, 1);
  add_convolution(cases, "conv_unpacked", {{2, 4, 6, 5}, {3, 3}, 1, 1, 1}, 6, 2);

  // The transforms add a few roundings of intermediates several times larger than the results.
  constexpr double kWinograd = 8e-6;
  add_convolution(cases, "winograd", {{1, 32, 1, 1}, {3, 3}, 1, 1, 1}, 32, 1, kWinograd);
  add_convolution(cases, "winograd", {{1, 16, 9, 7}, {3, 3}, 1, 1, 1}, 17, 1, kWinograd);
  add_convolution(cases, "winograd", {{2, 35, 9, 14}, {3, 3}, 1, 0, 3}, 37, 1, kWinograd);
  add_convolution(cases, "winograd", {{3, 32, 27, 26}, {3, 3}, 1, 1, 1}, 32, 1, kWinograd);
  add_convolution(cases, "winograd", {{1, 370, 3, 4}, {3, 3}, 1, 1, 1}, 361, 1, kWinograd);

  add_separable(cases, {{2, 67, 53, 37}, {3, 3}, 1, 1, 1}, 5, 19);
  add_separable(cases, {{1, 72, 5, 400}, {2, 3}, 3, 4, 1, 2}, 3, 8);
  add_separable(cases, {{1, 96, 38, 37}, {3, 3}, 2, 0, 1}, 8, 0);
  add_separable(cases, {{2, 96, 38, 37}, {3, 2}, 2, 1, 1}, 0, 7);

  for (const int64_t channels : {3, 8, 17, 40, 147}) {
    for (const Geometry& g : std::vector<Geometry>{{{2, channels, 7, 9}, {3, 3}, 1, 1, 1},
                                                   {{1, channels, 8, 12}, {3, 2}, 2, 0, 1}}) {
      add_convolution(cases, "depthwise", g, channels, channels);
      add_pools(cases, g, channels % 2 == 1);
    }
  }
  for (const Geometry& g : std::vector<Geometry>{{{1, 35, 6, 25}, {7, 7}, 1, 3, 3},
                                                 {{2, 16, 4, 21}, {2, 5}, 1, 1, 0},
                                                 {{1, 16, 4, 30}, {5, 5}, 1, 4, 4, 2}}) {
    add_convolution(cases, "depthwise", g, g.input[1], g.input[1]);
  }
  for (const Geometry& g : std::vector<Geometry>{{{1, 16, 600}, {4}, 1, 3, 0, 2},
                                                 {{2, 5, 4, 5, 4}, {2, 3, 2}, 2, 1, 1}}) {
    add_convolution(cases, "depthwise", g, g.input[1], g.input[1]);
    add_pools(cases, g, true);
  }
}

}  // namespace ridgeline::testing
