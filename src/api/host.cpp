#include "ridgeline/host.h"

#include "api/engine.h"
#include "api/guard.h"
#include "providers/builtin.h"
#include "providers/cpu/roofline.h"

namespace ridgeline {

std::string_view version() { return RIDGELINE_VERSION; }

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos;
  for (const std::string& name : device_names()) {
    const Device device = load_device(name);
    infos.push_back({device.name, device.description, device.providers, device.instructions,
                     device.cores, device.memory_bytes, device.absence.empty(),
                     device.device_class.chain, device.roofline});
  }
  return infos;
}

std::vector<KernelDescriptor> kernels() {
  std::vector<KernelDescriptor> descriptors;
  for (const Kernel& kernel : builtin_kernels().kernels()) descriptors.push_back(kernel.descriptor);
  return descriptors;
}

Roofline measure_roofline(std::string_view device, std::optional<int> threads) {
  return guarded([&] {
    const Device& found = find_device(device);
    const int count = thread_count(found, threads);
    return Roofline{found.description, cpu::measure_flops_per_second(found, count),
                    cpu::measure_bytes_per_second(found, count)};
  });
}

}  // namespace ridgeline
