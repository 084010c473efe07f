// Lists of kernels, devices and saved files, as tables for a terminal.
#include "base/sizes.h"
#include "report/fields.h"
#include "report/saved_tensor.h"
#include "report/table.h"
#include "ridgeline/format.h"

namespace ridgeline {

std::string to_text(std::span<const KernelDescriptor> kernels) {
  Table table({{"Kernel"}, {"Implements"}, {"Determinism"}, {"Lowering"}, {"Implementation"}});
  for (const KernelDescriptor& kernel : kernels) {
    table.add_row(
        {kernel.id,
         kernel.conversion ? conversion_text(*kernel.conversion) : join(kernel.implements, " + "),
         std::string(to_string(kernel.determinism)), kernel.lowering, kernel.implementation_id});
  }
  return table.to_string();
}

std::string to_text(std::span<const DeviceInfo> devices) {
  Table table({{"Device"}, {"Instructions"}, {"Cores", true}, {"Memory", true}, {"Description"}});
  for (const DeviceInfo& device : devices) {
    table.add_row({device.name, device.instructions, std::to_string(device.cores),
                   format_bytes(static_cast<double>(device.memory_bytes)), device.description});
  }
  return table.to_string();
}

std::string to_text(std::span<const SavedTensor> outputs) {
  Table table({{"Output"}, {"Type"}, {"Shape"}, {"File"}});
  for (const auto& [tensor, file] : outputs) {
    table.add_row(
        {tensor.name, std::string(dtype_name(tensor.dtype)), format_sizes(tensor.shape), file});
  }
  return table.to_string();
}

}  // namespace ridgeline
