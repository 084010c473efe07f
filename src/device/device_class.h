// Reads a class with its ancestors, and works out what it inherits.
#pragma once

#include "device/device.h"
#include "device/source.h"

namespace ridgeline {

// `value` is the key `class` of the device in `file`: a name, a path, or a class of its own. Sets
// the device's class, tuning, providers and instructions.
void apply_class(const TomlValue& value, const Source& file, Device& device);

}  // namespace ridgeline
