#include "plan/identity.h"

#include "base/hash.h"
#include "ops/elementwise.h"
#include "ops/registry.h"

namespace ridgeline {
namespace {

void hash_slot(const Plan& plan, int index, Hasher& hasher) {
  const Slot& slot = plan.slots[index];
  const Buffer& buffer = plan.buffers[slot.buffer];
  hasher.add(slot.buffer).add(buffer.kind).add(buffer.index).add(slot.value->dtype());
  if (buffer.value->is_constant()) hasher.add(buffer.value->constant->key());
  hasher.add(slot.strides.offset.hash());
  for (const Dim& dim : slot.value->shape()) hasher.add(dim.hash());
  for (const Dim& step : slot.strides.steps) hasher.add(step.hash());
}

}  // namespace

KernelDescriptor descriptor_for(const Kernel& kernel, const Chain& chain) {
  KernelDescriptor descriptor = kernel.descriptor;
  descriptor.implements.clear();
  for (const Node* node : chain.nodes) {
    if (node->is(ops::kOpaque)) return kernel.descriptor;
    if (!node->is(ops::kElementwise)) {
      descriptor.implements.emplace_back(node->op->name);
      continue;
    }
    const Program& program = node->attributes.program();
    for (std::string& name : program.operators()) descriptor.implements.push_back(std::move(name));
    descriptor.id += "/" + Hasher().add(program.hash()).hex().substr(0, 8);
    descriptor.implementation_id =
        Hasher().add(descriptor.implementation_id).add(program.hash()).hex();
  }
  return descriptor;
}

std::string identity_of(const Plan& plan) {
  Hasher hasher;
  hasher.add(plan.device.instructions).add(plan.optimized);
  for (const Step& step : plan.steps) {
    hasher.add(step.descriptor.id).add(step.descriptor.implementation_id);
    for (const Node* node : step.chain.nodes) node->attributes.hash_into(hasher);
    for (const int slot : step.inputs) hash_slot(plan, slot, hasher);
    for (const int slot : step.outputs) hash_slot(plan, slot, hasher);
  }
  for (const Value* input : plan.graph.inputs()) {
    hasher.add(input->name);
    if (input->state) hasher.add(input->state->name());
  }
  for (const Graph::Output& output : plan.graph.outputs()) hasher.add(output.name);
  for (const int slot : plan.outputs) hash_slot(plan, slot, hasher);
  return hasher.hex();
}

}  // namespace ridgeline
