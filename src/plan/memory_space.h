// The memory of a device, with the two kernels that move a buffer to it and back.
#pragma once

#include <memory>
#include <string>

#include "plan/kernel.h"

namespace ridgeline {

class DeviceMemory;

struct MemorySpace {
  MemorySpace(const std::string& provider, std::shared_ptr<DeviceMemory> device_memory);

  std::shared_ptr<DeviceMemory> memory;
  Kernel upload;
  Kernel download;
};

}  // namespace ridgeline
