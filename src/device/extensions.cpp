#include "device/extensions.h"

#include <cpuinfo.h>

#include <algorithm>
#include <array>

#include "device/units.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ridgeline {

[[gnu::weak]] std::span<const Extension> extensions() {
#if defined(__x86_64__)
  static const std::array table = [] {
    const bool known = cpuinfo_initialize();
    // cpuinfo has no query for AVX-VNNI.
    unsigned int eax = 0;
    unsigned int unused = 0;
    const bool avx_vnni =
        __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
    using enum ComputeUnit;
    return std::array{
        Extension{kAvx512Bf16, "avx512", kBf16, 2, known && cpuinfo_has_x86_avx512bf16()},
        Extension{kAvx512Vnni, "avx512", kInt8, kInt8Speedup,
                  known && cpuinfo_has_x86_avx512vnni()},
        Extension{kAvxVnni, "avx2", kInt8, kInt8Speedup,
                  known && cpuinfo_has_x86_avx2() && avx_vnni}};
  }();
  return table;
#else
  return {};
#endif
}

const Extension* find_extension(std::string_view name) {
  const std::span<const Extension> all = extensions();
  const auto found = std::ranges::find(all, name, &Extension::name);
  return found != all.end() ? &*found : nullptr;
}

bool has_extension(const Device& device, std::string_view name) {
  const Extension* extension = find_extension(name);
  return extension != nullptr && extension->instructions == device.instructions &&
         has_unit(device.roofline, extension->unit) &&
         (extension->unit != ComputeUnit::kInt8 || std::ranges::count(device.extensions, name) > 0);
}

bool runs_all_kernels(const Device& device) {
  return device.absence.empty() && std::ranges::all_of(extensions(), [&](const Extension& each) {
           return each.present || !has_extension(device, each.name);
         });
}

}  // namespace ridgeline
