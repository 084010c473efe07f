// The accuracy of the vector functions over all floats, and of long sums.
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/composite.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "support/planned.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

using Limits = std::numeric_limits<float>;

// Every exponent at many fractions, and the special values. Subnormals are flushed, so none is
// here.
Tensor sweep() {
  std::vector<float> values{0,
                            -0.0F,
                            1,
                            -1,
                            2,
                            -2,
                            3,
                            -3,
                            0.5F,
                            -1.5F,
                            2.5F,
                            Limits::infinity(),
                            -Limits::infinity(),
                            Limits::quiet_NaN(),
                            Limits::max(),
                            Limits::lowest(),
                            88.7F,
                            88.8F};
  for (uint32_t bits = 0x00800000; bits < 0x7f800000; bits += 40'009) {
    values.insert(values.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
  }
  return Tensor::of<float>({std::ssize(values)}, values);
}

struct Bound {
  double relative;  // In units of 2^-23.
  double absolute = 2 * Limits::min();
};

void expect_within(const Drawing& draw, Bound bound) {
  const Planned reference = Planned::from(draw, find_device("cpu"), {.optimize = false});
  const Tensor expected = reference.run()[0];
  const std::span<const float> want = expected.values<float>();
  for (const Device& device : std::span(host_devices()).subspan(1)) {
    const Tensor actual = Planned::from(draw, device).run()[0];
    const std::span<const float> got = actual.values<float>();
    for (size_t i = 0; i < want.size(); ++i) {
      if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
      const double allowed =
          bound.relative * Limits::epsilon() * std::abs(want[i]) + bound.absolute;
      ASSERT_TRUE(std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= allowed)
          << device.name << " gives " << got[i] << " for " << want[i] << ", off by "
          << got[i] - want[i] << " at " << reference.feed[0].values<float>()[i];
    }
  }
}

TEST(CpuNumerics, FunctionsAreAccurateOverTheWholeRange) {
  // The GELUs' negative tails are accurate in absolute terms only.
  const std::array<std::pair<const Op*, Bound>, 16> table{{{&ops::kSqrt, {0}},
                                                           {&ops::kSign, {0}},
                                                           {&ops::kFloor, {0}},
                                                           {&ops::kCeil, {0}},
                                                           {&ops::kRound, {0}},
                                                           {&ops::kSin, {2}},
                                                           {&ops::kCos, {2}},
                                                           {&ops::kAtan, {2}},
                                                           {&ops::kExp, {2}},
                                                           {&ops::kLog, {2}},
                                                           {&ops::kTanh, {3}},
                                                           {&ops::kErf, {2}},
                                                           {&ops::kSigmoid, {3}},
                                                           {&ops::kSilu, {4, 1e-35}},
                                                           {&ops::kGelu, {3, 1.2e-7}},
                                                           {&ops::kGeluTanh, {3, 1.2e-7}}}};
  for (const auto& [op, bound] : table) {
    SCOPED_TRACE(op->name);
    expect_within([op = op](Sketch& s) { return s.add(*op, {s.input(sweep())}); }, bound);
  }
}

TEST(CpuNumerics, SineAndCosineAreAccurateNextToTheirZeros) {
  std::vector<float> angles(33'000);
  for (size_t i = 0; i < angles.size(); ++i) {
    angles[i] = static_cast<float>(static_cast<double>(i) * std::numbers::pi / 2);
  }
  const Tensor input = Tensor::of<float>({std::ssize(angles)}, angles);
  for (const Op* op : {&ops::kSin, &ops::kCos}) {
    expect_within([&](Sketch& s) { return s.add(*op, {s.input(input)}); }, {2, 1e-12});
  }
  const Tensor zero = Tensor::of<float>({1}, {0});
  expect_within([&](Sketch& s) { return s.add(ops::kCos, {s.input(zero)}); }, {0});
}

TEST(CpuNumerics, PowIsAccurateAndKeepsTheSpecialCases) {
  for (const float y : {0.0F, 0.4545F, 2.2F, -1.5F, 3.0F, -2.0F, 7.9F, 31.0F, Limits::infinity(),
                        Limits::quiet_NaN()}) {
    SCOPED_TRACE(y);
    const auto draw = [=](Sketch& s) {
      Value* x = s.input(sweep());
      return s.add(ops::kPow, {x, s.input(Tensor::of<float>({}, {y}))});
    };
    expect_within(draw, {6});
  }
}

TEST(CpuNumerics, ALongSumDoesNotDrift) {
  // One running float sum of these 16 M terms would be off by a percent or more.
  const Planned planned = Planned::from(
      [](Sketch& s) {
        Value* x = ops::broadcast(s, s.input(Tensor::of<float>({1}, {0.3F})), {4096, 4096});
        return ops::reduce(s, ops::kReduceMean, x, {0, 1});
      },
      find_device("cpu"));
  EXPECT_NEAR(planned.run(2)[0].values<float>()[0], 0.3F, 1e-6);
}

TEST(CpuNumerics, LayerNormOfAConstantRowIsItsBias) {
  const auto draw = [](Sketch& s) {
    const auto filled = [](float value) {
      return Tensor::of<float>({768}, std::vector(768, value));
    };
    return s.add(ops::kLayerNorm,
                 {s.input(filled(1000.1F)), s.constant(filled(1)), s.constant(filled(2))},
                 {{"epsilon", 1e-12}});
  };
  expect_within(draw, {0});
}

TEST(CpuNumerics, ASumsBitsDependOnNeitherItsLayoutNorTrailingZeros) {
  const Tensor terms = random_floats({5000, 3}, 1);
  const auto sum = [](const Tensor& tensor, int64_t axis) {
    const auto draw = [&](Sketch& s) {
      return ops::reduce(s, ops::kReduceSum, s.input(tensor), {axis});
    };
    return Planned::from(draw, find_device("cpu")).run()[0].reshaped({3});
  };
  std::vector<float> padded(size_t{3} * 7000);
  for (size_t i = 0; i < 15000; ++i) padded[i % 3 * 7000 + i / 3] = terms.values<float>()[i];
  EXPECT_TRUE(has_same_bits(sum(terms, 0), sum(Tensor::of<float>({3, 7000}, padded), 1)));
}

}  // namespace
}  // namespace ridgeline::testing
