#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "base/elements.h"
#include "base/float16.h"
#include "base/os/memory.h"
#include "base/view.h"
#include "ridgeline/error.h"

namespace ridgeline {
namespace {

template <class Narrow>
void expect_every_value_rounds_to_nearest_even(uint16_t infinity) {
  const auto value_of = [](int bits) {
    Narrow narrow;
    narrow.bits = static_cast<uint16_t>(bits);
    return static_cast<double>(static_cast<float>(narrow));
  };
  for (int bits = 0; bits + 1 < infinity; ++bits) {
    const double middle = (value_of(bits) + value_of(bits + 1)) / 2;
    ASSERT_EQ(Narrow(value_of(bits)).bits, bits);
    ASSERT_EQ(Narrow(-value_of(bits)).bits, bits | 0x8000);
    ASSERT_EQ(Narrow(middle).bits, bits + bits % 2);
    ASSERT_EQ(Narrow(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(Narrow(std::nextafter(middle, 1e300)).bits, bits + 1);
  }
  EXPECT_EQ(Narrow(1e300).bits, infinity);
  EXPECT_EQ(Narrow(1e-300).bits, 0);
  EXPECT_TRUE(std::isnan(static_cast<float>(Narrow(std::numeric_limits<double>::quiet_NaN()))));
}

TEST(Float16, RoundsToNearestEven) {
  expect_every_value_rounds_to_nearest_even<Float16>(0x7c00);
  expect_every_value_rounds_to_nearest_even<BFloat16>(0x7f80);
  EXPECT_EQ(static_cast<float>(Float16(65519.0)), 65504);
  EXPECT_EQ(Float16(65520.0).bits, 0x7c00);
}

TEST(Tensor, RefusesWhatCannotExist) {
  EXPECT_THROW(Tensor::empty(DType::kFloat32, {2, -1}), InputError);
  EXPECT_THROW(Tensor::empty(DType::kFloat32, {int64_t{1} << 40, int64_t{1} << 40, 0}),
               ResourceError);
  EXPECT_THROW(Tensor::empty(DType::kFloat32, {int64_t{1} << 46}), ResourceError);
  EXPECT_THROW(Tensor::of<float>({3}, {1, 2}), InputError);
  EXPECT_THROW(Tensor::of<float>({1}, {1}).values<int32_t>(), InputError);
}

TEST(Tensor, AnyNonzeroByteIsTrue) {
  const std::vector<uint8_t> bytes{0, 1, 2, 255};
  EXPECT_EQ(to_integers(Tensor::borrow(DType::kBool, {4}, bytes.data())), (Sizes{0, 1, 1, 1}));
}

TEST(Memory, IsAligned) {
  EXPECT_EQ(reinterpret_cast<uintptr_t>(os::allocate(1).get()) % os::kCacheLine, 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(os::allocate(os::kHugePage).get()) % os::kHugePage, 0);
}

TEST(LoopNest, MergesOnlyWhatEveryOperandAllows) {
  const std::vector<Sizes> strides{{60, 20, 9, 5, 1}, {0, 20, 9, 5, 1}};
  const LoopNest nest = LoopNest::merged(Sizes{2, 3, 1, 4, 5}, strides);
  EXPECT_EQ(nest.shape, (Sizes{2, 60}));
  EXPECT_EQ(nest.offset(0, 67), 67);
  EXPECT_EQ(nest.offset(1, 67), 7);
  EXPECT_EQ(LoopNest::in_memory_order(Sizes{3, 4}, std::vector<Sizes>{{1, 3}}).shape, Sizes{12});
}

TEST(View, CopiesThroughNegativeAndZeroStrides) {
  std::vector<int32_t> data{1, 2, 3};
  EXPECT_EQ(to_integers(to_tensor({DType::kInt32, &data[2], {3, 2}, {-1, 0}})),
            (Sizes{3, 3, 2, 2, 1, 1}));
}

}  // namespace
}  // namespace ridgeline
