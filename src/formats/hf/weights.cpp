#include "formats/hf/weights.h"

#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"

namespace ridgeline::hf {
namespace {

// With an image encoder beside it, the decoder has had two places in the tree of modules.
void add_nested_names(Module& module) {
  const std::string name = module.names[0];
  module.names.push_back("language_model." + name);
  if (name.starts_with("model.")) module.names.push_back("model.language_" + name);
}

}  // namespace

Value* WeightMaker::add(const std::string& name, DType dtype, Sizes shape,
                        const NumberFormat& format, int64_t row_length) {
  const auto read = [name]() -> Tensor {
    fail<UnsupportedError>("a config has no contents for '{}'; use an ONNX export", name);
  };
  const uint64_t key = Hasher().add(name).value();
  Value* value = builder_.constant(
      Constant::stored_as(Constant::lazy(dtype, std::move(shape), key, read), format, row_length));
  value->name = name;
  return value;
}

void WeightMaker::count(const Value& value, const Scheme& scheme,
                        std::vector<WeightGroupReport>& groups) const {
  const WeightGroupReport kind{scheme.weights.name(),
                               scheme.activations.value_or(NumberFormat{config_.dtype}).name()};
  auto group = std::ranges::find_if(groups, [&](const WeightGroupReport& other) {
    return other.weights == kind.weights && other.activations == kind.activations;
  });
  if (group == groups.end()) group = groups.insert(group, kind);
  group->parameters += value.constant->size();
  group->bytes += value.constant->storage()->bytes;
}

Value* WeightMaker::table(const std::string& name, DType dtype, Sizes shape) {
  return add(name, dtype, std::move(shape), {dtype}, 1);
}

Value* WeightMaker::vector(const std::string& name, int64_t size) {
  Value* value = table(name, config_.dtype, {size});
  count(*value, {{config_.dtype}}, inventory_.groups);
  return value;
}

Weight WeightMaker::matrix(Module module, int64_t inputs, int64_t outputs) {
  if (config_.architecture->nested) add_nested_names(module);
  const std::optional<Scheme> declared = config_.quantization.scheme_of(module);
  inventory_.has_quantised = inventory_.has_quantised || declared;
  const Scheme scheme = declared.value_or(Scheme{{config_.dtype}});

  Sizes shape{inputs, outputs};
  if (module.role == Module::Role::kEmbedding) shape = {outputs, inputs};
  if (module.experts != 0) shape.insert(shape.begin(), module.experts);
  Value* value = add(module.names[0] + ".weight", config_.dtype, shape, scheme.weights, inputs);
  count(*value, scheme, inventory_.groups);
  if (module.role == Module::Role::kProjection) count(*value, scheme, inventory_.projections);
  if (module.experts != 0)
    unchosen_ += (module.experts - config_.experts.chosen) * inputs * outputs;
  return {value, scheme.activations};
}

Inventory WeightMaker::inventory() const {
  Inventory inventory = inventory_;
  for (auto* groups : {&inventory.groups, &inventory.projections}) {
    std::ranges::stable_sort(*groups, std::greater(), &WeightGroupReport::parameters);
  }
  for (const WeightGroupReport& group : inventory.groups) inventory.parameters += group.parameters;
  inventory.active_parameters = inventory.parameters - unchosen_;
  return inventory;
}

}  // namespace ridgeline::hf
