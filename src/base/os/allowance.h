// What the machine and this process's control groups, of either version, let it use. `root` is
// where /proc and /sys are found.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace ridgeline::os {

// The tightest CPU quota, in cores, rounded up.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

// The bytes that it can still fill without being killed. File caches count as free.
uint64_t available_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace ridgeline::os
