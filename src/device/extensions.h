// Instructions that some processors add to an instruction set. Each is one of a device's units, so
// a device file says that it has an extension by stating that unit's peak.
#pragma once

#include <span>
#include <string_view>

#include "device/device.h"

namespace ridgeline {

inline constexpr std::string_view kAvx512Bf16 = "avx512_bf16";
inline constexpr std::string_view kAvx512Vnni = "avx512_vnni";
inline constexpr std::string_view kAvxVnni = "avx_vnni";

struct Extension {
  std::string_view name;
  std::string_view instructions;  // The set that it extends.
  ComputeUnit unit;
  double speedup;  // Its nominal peak over that of fp32.
  bool present;    // On this processor.
};

// Those for which this build has routines. The tests link a table of their own in its place, with
// emulations of the instructions.
std::span<const Extension> extensions();

// Null if this build has none of that name.
const Extension* find_extension(std::string_view name);

bool has_extension(const Device& device, std::string_view name);

// Whether this processor has the device's instruction set and each of its extensions.
bool runs_all_kernels(const Device& device);

}  // namespace ridgeline
