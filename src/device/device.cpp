#include "device/device.h"

#include <cpuinfo.h>

#include <algorithm>
#include <array>

#include "base/cores.h"
#include "base/fail.h"
#include "base/os/memory.h"

namespace ridgeline {
namespace {

struct InstructionSet {
  std::string_view name;
  bool (*present)();
};

// Each test covers everything that Highway's target of that name may emit.
bool has_avx2() {
  return cpuinfo_has_x86_avx2() && cpuinfo_has_x86_fma3() && cpuinfo_has_x86_f16c() &&
         cpuinfo_has_x86_bmi() && cpuinfo_has_x86_bmi2();
}

bool has_avx512() {
  return has_avx2() && cpuinfo_has_x86_avx512f() && cpuinfo_has_x86_avx512vl() &&
         cpuinfo_has_x86_avx512dq() && cpuinfo_has_x86_avx512bw();
}

// The best first.
constexpr std::array kInstructionSets{
    InstructionSet{"avx512", has_avx512},
    InstructionSet{"avx2", has_avx2},
    InstructionSet{"baseline", cpuinfo_has_x86_ssse3},
    InstructionSet{"neon", cpuinfo_has_arm_neon},
};

int64_t cache_size(const cpuinfo_cache* cache, int64_t usual) {
  return cache != nullptr && cache->size > 0 ? cache->size : usual;
}

std::vector<Device> detect() {
  if (!cpuinfo_initialize()) {
    fail<UnsupportedError>("cannot identify this processor; mount /proc and /sys");
  }
  Device host{.name = "cpu",
              .description = cpuinfo_get_package(0)->name,
              .providers = {"cpu", "reference"},
              .cores = usable_cores(),
              .l1_bytes = cache_size(cpuinfo_get_l1d_cache(0), 32 << 10),
              .l2_bytes = cache_size(cpuinfo_get_l2_cache(0), 512 << 10),
              .memory_bytes = os::physical_memory_bytes()};
  std::vector<Device> devices{host};
  for (const InstructionSet& set : kInstructionSets) {
    if (!set.present()) continue;
    host.name = "cpu-" + std::string(set.name);
    host.instructions = set.name;
    devices.push_back(host);
  }
  if (devices.size() > 1) devices[0].instructions = devices[1].instructions;
  return devices;
}

}  // namespace

const std::vector<Device>& host_devices() {
  static const std::vector<Device> devices = detect();
  return devices;
}

Device find_device(std::string_view name) {
  std::string usable;
  for (const Device& device : host_devices()) {
    if (device.name == name) return device;
    usable += (usable.empty() ? "" : ", ") + device.name;
  }
  if (name == "cuda" || name.starts_with("cuda:")) {
    fail<UnsupportedError>("device '{}': this build has no CUDA provider; use one of {}", name,
                           usable);
  }
  if (name.starts_with("cpu-") &&
      std::ranges::count(kInstructionSets, name.substr(4), &InstructionSet::name) > 0) {
    fail<UnsupportedError>("device '{}': this processor lacks those instructions; use one of {}",
                           name, usable);
  }
  fail<InputError>("there is no device '{}'; use one of {}", name, usable);
}

}  // namespace ridgeline
