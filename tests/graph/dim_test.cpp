#include "graph/dim.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "graph/assumptions.h"
#include "ridgeline/error.h"

namespace ridgeline {
namespace {

class Dims : public ::testing::Test {
 protected:
  const Dim a = Dim::symbol("a");
  const Dim b = Dim::symbol("b");
};

TEST_F(Dims, EqualExpressionsAreOneObject) {
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(floor_div(a * b * 768, a * 12), b * 64);
  EXPECT_EQ(floor_div((a + b) * a, a + b), a);
  EXPECT_EQ(floor_div(floor_div(a + 1, 2) + 1, 2), ceil_div(a, 4));
  EXPECT_EQ(min(a, std::numeric_limits<int64_t>::max()), a);
  EXPECT_EQ(min(min(a, 512), a), min(512, a));
  EXPECT_EQ(max(a + b, a), a + b);
  EXPECT_EQ((a * 2 - 3).to_string(), "2*a - 3");
}

TEST_F(Dims, BadArithmeticIsAnError) {
  EXPECT_THROW(floor_div(a, 0), InputError);
  EXPECT_THROW((a * a).evaluate({{"a", int64_t{1} << 40}}), InputError);
  EXPECT_THROW(a.evaluate({}), InputError);
  const auto square_again_and_again = [&] {
    for (Dim sum = a + b + 1;;) sum = min(sum, a) * max(sum, b) + 1;
  };
  EXPECT_THROW(square_again_and_again(), ModelError);
}

TEST_F(Dims, SimplifyingKeepsTheValueAndTheRangeHoldsIt) {
  std::minstd_rand random(1);
  const auto pick = [&](int64_t count) { return static_cast<int64_t>(random()) % count; };
  for (int trial = 0; trial < 400; ++trial) {
    const Bindings bindings{{"a", 1 + pick(20)}, {"b", 1 + pick(20)}};
    std::vector<std::pair<Dim, int64_t>> known{{a, bindings.at("a")}, {b, bindings.at("b")}};
    for (int step = 0; step < 10; ++step) {
      const int64_t constant = pick(13) - 4;
      const auto [x, p] = known[pick(std::ssize(known))];
      const auto [y, q] =
          pick(2) == 0 ? known[pick(std::ssize(known))] : std::pair(Dim(constant), constant);
      if (always_at_most(x, y)) {
        ASSERT_LE(p, q);
      }
      if (std::abs(p) > 10'000 || std::abs(q) > 10'000) continue;
      std::vector<std::pair<Dim, int64_t>> results{{x + y, p + q},
                                                   {x - y, p - q},
                                                   {x * y, p * q},
                                                   {min(x, y), std::min(p, q)},
                                                   {max(x, y), std::max(p, q)}};
      if (q != 0) {
        const double quotient = static_cast<double>(p) / static_cast<double>(q);
        results.emplace_back(floor_div(x, y), static_cast<int64_t>(std::floor(quotient)));
        results.emplace_back(ceil_div(x, y), static_cast<int64_t>(std::ceil(quotient)));
      }
      for (const auto& [dim, value] : results) {
        ASSERT_EQ(dim.evaluate(bindings), value) << dim.to_string();
        ASSERT_TRUE(dim.range().low <= value && value <= dim.range().high) << dim.to_string();
      }
      known.push_back(results[pick(std::ssize(results))]);
    }
  }
}

TEST_F(Dims, AssumptionsAreRefutedOrKept) {
  Assumptions assumptions;
  EXPECT_FALSE(assumptions.equal(2, 3));
  EXPECT_FALSE(assumptions.at_most(a, 0));
  EXPECT_TRUE(assumptions.equal(a, min(a, 512)));
  EXPECT_TRUE(assumptions.hold({{"a", 512}}));
  EXPECT_FALSE(assumptions.hold({{"a", 513}}));
  EXPECT_EQ(Assumptions::simpler(min(a, 512), a), a);
}

}  // namespace
}  // namespace ridgeline
