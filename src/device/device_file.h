// Reads a device's file: its figures, and through `class` what the planner may draw on.
#pragma once

#include <filesystem>

#include "device/device.h"
#include "device/source.h"

namespace ridgeline {

// Of one core, where neither the processor nor the file says.
inline constexpr int64_t kUsualL1Bytes = 32 << 10;
inline constexpr int64_t kUsualL2Bytes = 512 << 10;

// Throws InputError with the file, the key and the cause.
Device read_device_file(const std::filesystem::path& path);

// The same for a file that is already parsed, with those that it names as its `base`.
Device read_device(Source source);

// Overrides what the file states. What `device` has no value for yet, the file must state.
void apply_device_file(const Source& source, Device& device);

}  // namespace ridgeline
