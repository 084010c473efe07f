#include "base/os/allowance.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/os/memory.h"
#include "base/os/truncation.h"
#include "base/thread_pool.h"
#include "ridgeline/error.h"

namespace ridgeline::os {
namespace {

// A folder that stands for the root of the file system.
class MockRoot {
 public:
  explicit MockRoot(const std::map<std::string, std::string>& files) {
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories((path / name).parent_path());
      std::ofstream(path / name) << text;
    }
  }
  ~MockRoot() { std::filesystem::remove_all(path); }

  const std::filesystem::path path =
      std::filesystem::path(testing::TempDir()) / ("root" + std::to_string(getpid()));
};

std::optional<int> quota_under(const std::map<std::string, std::string>& files) {
  return cpu_quota(MockRoot(files).path);
}

uint64_t memory_under(std::map<std::string, std::string> files) {
  files["proc/meminfo"] = "MemTotal: 9000 kB\nMemAvailable:   900 kB\nSwapFree: 100 kB\n";
  return available_memory_bytes(MockRoot(files).path);
}

TEST(Allowance, TheTightestQuotaOfNestedGroupsCounts) {
  EXPECT_EQ(quota_under({{"proc/self/cgroup", "0::/a/b:c/d\n"},
                         {"sys/fs/cgroup/a/cpu.max", "800000 100000\n"},
                         {"sys/fs/cgroup/a/b:c/cpu.max", "250000 100000\n"},
                         {"sys/fs/cgroup/a/b:c/d/cpu.max", "max 100000\n"}}),
            3);
  EXPECT_EQ(quota_under({{"proc/self/cgroup", "3:cpuset:/x\n2:cpu,cpuacct:/a/b\n0::/\n"},
                         {"sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "5000\n"},
                         {"sys/fs/cgroup/cpu/a/cpu.cfs_period_us", "100000\n"},
                         {"sys/fs/cgroup/cpu/a/b/cpu.cfs_quota_us", "-1\n"},
                         {"sys/fs/cgroup/cpu/a/b/cpu.cfs_period_us", "100000\n"}}),
            1);
}

TEST(Allowance, AContainerSeesItsGroupAtTheTop) {
  EXPECT_EQ(quota_under({{"proc/self/cgroup", "4:cpu,cpuacct:/docker/0123\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                         {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
}

TEST(Allowance, NoQuotaIsNothing) {
  EXPECT_EQ(quota_under({}), std::nullopt);
  for (const char* text : {"max 100000", "", "5 0", "garbage"}) {
    EXPECT_EQ(quota_under({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", text}}),
              std::nullopt);
  }
}

TEST(Allowance, MemoryIsTheLeastOfTheMachinesAndEachGroups) {
  EXPECT_EQ(memory_under({}), 1000 * 1024);
  EXPECT_EQ(memory_under({{"proc/self/cgroup", "0::/a/b\n"},
                          {"sys/fs/cgroup/a/memory.max", "5000\n"},
                          {"sys/fs/cgroup/a/memory.current", "4000\n"},
                          {"sys/fs/cgroup/a/memory.stat",
                           "anon 3000\nfile 900\ninactive_file 500\nactive_file 200\n"},
                          {"sys/fs/cgroup/a/b/memory.max", "max\n"}}),
            1700);
  EXPECT_EQ(memory_under({{"proc/self/cgroup", "4:memory:/a\n"},
                          {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
                          {"sys/fs/cgroup/memory/a/memory.limit_in_bytes", "5000\n"},
                          {"sys/fs/cgroup/memory/a/memory.usage_in_bytes", "5200\n"},
                          {"sys/fs/cgroup/memory/a/memory.stat",
                           "inactive_file 1\ntotal_inactive_file 300\n"}}),
            100);
}

// None of it is touched, so the system would grant any amount.
TEST(Allowance, BlocksThatFitOnlyOneAtATimeAreRefusedTogether) {
  const size_t bytes = available_memory_bytes() / 4;
  std::vector<std::shared_ptr<std::byte>> blocks;
  const auto take_many = [&] {
    while (blocks.size() < 64) blocks.push_back(allocate(bytes));
  };
  EXPECT_THROW(take_many(), ResourceError);
  blocks.clear();
  EXPECT_NE(allocate(bytes), nullptr);
}

TEST(Truncation, IsAnErrorOnAnyThread) {
  constexpr int64_t kPart = 1 << 16;
  const MockRoot root({{"file", std::string(4 * kPart, 'x')}});
  const auto read_after_truncating = [&] {
    const MappedFile file(root.path / "file");
    std::filesystem::resize_file(file.path(), kPart);
    Team(4).for_each(
        4, [&](int64_t part, int) { EXPECT_EQ(file.bytes()[part * kPart], part == 0 ? 'x' : 0); });
  };
  EXPECT_THROW(surviving_truncation(read_after_truncating), ModelError);
}

}  // namespace
}  // namespace ridgeline::os
