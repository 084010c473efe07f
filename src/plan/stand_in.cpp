#include "plan/stand_in.h"

namespace ridgeline {

const Kernel& stand_in() {
  static const Kernel kernel{.descriptor = {.input_layouts = {Layout::kStrided},
                                            .output_layouts = {Layout::kStrided},
                                            .lowering = "none"}};
  return kernel;
}

void mark_stand_in(Step& step, const Device& device) {
  std::string name;
  for (const Node* node : step.chain.nodes) {
    name += (name.empty() ? "" : "+") + std::string(node->op->name);
  }
  // What the id holds so far tells one elementwise program from another.
  step.descriptor.id.insert(0, "none." + (name.empty() ? "conversion" : name));
  step.descriptor.implementation_id.clear();
  step.descriptor.target = {device.providers[0], device.instructions};
  step.has_path = false;
}

}  // namespace ridgeline
