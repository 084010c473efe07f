#include "plan/memory_space.h"

#include <utility>

#include "base/dtype.h"
#include "base/hash.h"
#include "ridgeline/provider.h"

namespace ridgeline {
namespace {

using Move = void (DeviceMemory::*)(const void* from, void* to, size_t bytes);

// Its ports are whole buffers, which are dense in some order of their axes, and it keeps that
// order.
class Transfer : public Executor {
 public:
  Transfer(DeviceMemory& memory, Move move) : memory_(memory), move_(move) {}

  void run(const Call& call) const override {
    const View& from = call.inputs[0];
    (memory_.*move_)(from.data, call.outputs[0].data, from.size() * dtype_size(from.dtype));
  }

 private:
  DeviceMemory& memory_;
  Move move_;
};

Kernel transfer(const std::string& provider, const std::string& name, DeviceMemory& memory,
                Move move) {
  const std::string id = provider + "." + name;
  return {{.id = id,
           .implementation_id = Hasher().add(id).hex(),
           .conversion = KernelDescriptor::Conversion{Layout::kStrided, Layout::kStrided},
           .target = {provider},
           .input_layouts = {Layout::kStrided},
           .output_layouts = {Layout::kStrided},
           .determinism = Determinism::kInvariant,
           .lowering = "transfer"},
          [](const Chain&) { return true; },
          [&memory, move](const LoadContext&) { return std::make_unique<Transfer>(memory, move); }};
}

}  // namespace

MemorySpace::MemorySpace(const std::string& provider, std::shared_ptr<DeviceMemory> device_memory)
    : memory(std::move(device_memory)),
      upload(transfer(provider, "upload", *memory, &DeviceMemory::upload)),
      download(transfer(provider, "download", *memory, &DeviceMemory::download)) {}

}  // namespace ridgeline
