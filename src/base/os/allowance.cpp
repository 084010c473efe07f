#include "base/os/allowance.h"

#include <algorithm>
#include <fstream>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline::os {
namespace {

struct ControlGroup {
  std::filesystem::path folder;
  bool version_2;
};

// This process's groups for one controller, with all those above them. A container may see its own
// group as the top one while its path is still the host's; the folders between then do not exist.
std::vector<ControlGroup> groups_of(const std::filesystem::path& root, const std::string& name) {
  std::vector<ControlGroup> groups;
  std::ifstream list(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(list, id, ':') &&
                                          std::getline(list, controllers, ':') &&
                                          std::getline(list, path);) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find("," + name + ",") == std::string::npos) {
      continue;
    }
    const std::filesystem::path top = root / "sys/fs/cgroup" / (version_2 ? "" : name);
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      groups.push_back({top / group, version_2});
      if (group.empty()) break;
    }
  }
  return groups;
}

// Nothing for "max", as for a file that is missing.
std::optional<int64_t> number_in(const std::filesystem::path& file) {
  int64_t number = 0;
  return std::ifstream(file) >> number ? std::optional(number) : std::nullopt;
}

// Of a file whose lines start with a name and a number. Nothing if it has none of these.
std::optional<int64_t> sum_of_lines(const std::filesystem::path& file,
                                    std::initializer_list<std::string_view> names) {
  std::optional<int64_t> sum;
  std::ifstream lines(file);
  int64_t number = 0;
  for (std::string name, rest; lines >> name >> number; std::getline(lines, rest)) {
    if (std::ranges::find(names, name) != names.end()) sum = sum.value_or(0) + number;
  }
  return sum;
}

}  // namespace

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  for (const auto& [folder, version_2] : groups_of(root, "cpu")) {
    int64_t quota = 0;  // "max" and -1 both mean none.
    int64_t period = 0;
    if (version_2) {
      std::ifstream(folder / "cpu.max") >> quota >> period;
    } else {
      quota = number_in(folder / "cpu.cfs_quota_us").value_or(0);
      period = number_in(folder / "cpu.cfs_period_us").value_or(0);
    }
    if (quota <= 0 || period <= 0) continue;
    const int most = tightest.value_or(std::numeric_limits<int>::max());
    tightest = static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, most));
  }
  return tightest;
}

uint64_t available_memory_bytes(const std::filesystem::path& root) {
  const std::optional<int64_t> kibibytes =
      sum_of_lines(root / "proc/meminfo", {"MemAvailable:", "SwapFree:"});
  int64_t room = kibibytes ? *kibibytes * 1024 : std::numeric_limits<int64_t>::max();
  for (const auto& [folder, version_2] : groups_of(root, "memory")) {
    const auto limit = number_in(folder / (version_2 ? "memory.max" : "memory.limit_in_bytes"));
    if (!limit) continue;
    const int64_t used =
        number_in(folder / (version_2 ? "memory.current" : "memory.usage_in_bytes")).value_or(0);
    if (*limit - used >= room) continue;
    const std::filesystem::path statistics = folder / "memory.stat";
    const std::optional<int64_t> cached =
        version_2 ? sum_of_lines(statistics, {"active_file", "inactive_file"})
                  : sum_of_lines(statistics, {"total_active_file", "total_inactive_file"});
    room = std::min(room, *limit - std::max<int64_t>(used - cached.value_or(0), 0));
  }
  return static_cast<uint64_t>(std::max<int64_t>(room, 0));
}

}  // namespace ridgeline::os
