// Instructions that some processors add to an instruction set. One that brings a unit of its own
// is there if the device has that unit. But every processor can multiply bytes, so a device must
// name its VNNI among its extensions.
#pragma once

#include <span>
#include <string_view>

#include "device/device.h"

namespace ridgeline {

inline constexpr std::string_view kAvx512Bf16 = "avx512_bf16";
inline constexpr std::string_view kAvx512Vnni = "avx512_vnni";
inline constexpr std::string_view kAvxVnni = "avx_vnni";

// A bound on a processor's int8 peak over that of fp32, with or without VNNI.
inline constexpr double kInt8Speedup = 4;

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
