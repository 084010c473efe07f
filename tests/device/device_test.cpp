#include "device/device.h"

#include <gmock/gmock.h>

#include "ridgeline/error.h"

namespace ridgeline {
namespace {

TEST(Device, TheHostUsesItsBestInstructionSet) {
  ASSERT_GE(host_devices().size(), 2);
  const Device& host = find_device("cpu");
  EXPECT_EQ("cpu-" + host.instructions, host_devices()[1].name);
  EXPECT_GE(host.cores, 1);
  EXPECT_GT(host.l2_bytes, host.l1_bytes);
}

TEST(Device, OneThatCannotBeUsedIsAnErrorThatListsTheOthers) {
  EXPECT_THAT([] { find_device("gpu"); },
              ::testing::ThrowsMessage<InputError>(::testing::HasSubstr("use one of cpu, cpu-")));
  EXPECT_THROW(find_device("cuda:1"), UnsupportedError);
  EXPECT_THROW(find_device(find_device("cpu").instructions == "neon" ? "cpu-avx2" : "cpu-neon"),
               UnsupportedError);
}

}  // namespace
}  // namespace ridgeline
