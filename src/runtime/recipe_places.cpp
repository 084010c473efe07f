#include "runtime/recipe_places.h"

#include <utility>

#include "ops/movement.h"

namespace ridgeline {

std::vector<StridedBlock> places_of_inputs(const Constant& constant) {
  const Constant::Recipe& recipe = *constant.recipe();
  const Sizes strides = row_major_strides(constant.shape());
  std::vector<StridedBlock> places;
  int64_t offset = 0;
  for (const Constant::Pointer& input : recipe.inputs) {
    const Sizes own = row_major_strides(input->shape());
    StridedBlock place{input->shape(), 0, own, offset, own};
    if (recipe.op == &ops::kTranspose) {
      const Sizes& perm = recipe.attributes.integers("perm");
      for (size_t axis = 0; axis < perm.size(); ++axis)
        place.stored_strides[perm[axis]] = strides[axis];
    } else if (recipe.op == &ops::kConcat) {
      const int64_t axis = recipe.attributes.integer("axis");
      place.stored_strides = strides;
      offset += input->shape()[axis] * strides[axis];
    } else if (recipe.op != &ops::kReshape) {
      return {};
    }
    places.push_back(std::move(place));
  }
  return places;
}

}  // namespace ridgeline
