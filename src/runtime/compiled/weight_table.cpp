#include "runtime/compiled/weight_table.h"

#include <cstring>
#include <utility>

#include "base/dtype.h"
#include "base/os/memory.h"
#include "ops/dequantize.h"
#include "runtime/recipe_places.h"

namespace ridgeline::compiled {
namespace {

bool is_large(const Constant& constant) { return constant.size() > Constant::kSmall; }

// A kernel's word is not taken for it: a payload that cannot give its weights back is stranded.
bool gives_back(const WeightStore::Form& form, const std::byte* packed) {
  const Tensor original = form.constant.evaluate();
  const Tensor recovered = Tensor::empty(original.dtype(), original.shape());
  std::memset(recovered.mutable_data(), 0, recovered.byte_size());
  from_form(form.permutation, original.dtype(), packed, recovered.mutable_data());
  return std::memcmp(recovered.data(), original.data(), original.byte_size()) == 0;
}

}  // namespace

WeightStore::Bytes WeightTable::add_form(const WeightStore::Form& form) {
  const Constant& constant = form.constant;
  WeightStore::Bytes& known = forms_[{constant.key(), std::string(form.format)}];
  if (known) return known;

  const std::shared_ptr<std::byte> packed = os::allocate(form.bytes);
  std::memset(packed.get(), 0, form.bytes);  // Padding too must be the same in every compilation.
  const int64_t room = form_elements(constant.dtype(), form.bytes);
  const bool permutes = !form.permutation.empty() && fits(form.permutation, constant.size(), room);
  if (permutes && !runs_here_) {
    to_form(form.permutation, constant.dtype(), constant.evaluate().data(), packed.get());
  } else {
    form.pack(packed.get());
  }
  // A small constant is in the saved plan itself, and is packed at load.
  if (is_large(constant)) {
    const int64_t blob =
        writer_.add_blob({reinterpret_cast<const char*>(packed.get()), form.bytes}, packed);
    writer_.directory().forms.push_back({constant.key(), std::string(form.format), blob});
    if (form.format == WeightStore::kPlain || (permutes && gives_back(form, packed.get()))) {
      const int bits = form_bits(constant.dtype());
      describe(constant, {.blob = blob,
                          .permutation = form.permutation,
                          .packed_bits = permutes && bits < 8 ? bits : 0});
    }
  }
  return known = packed;
}

// Follows the constant's recipe down to the tensors of the source that can be had from it.
void WeightTable::describe(const Constant& constant, payload::Weight place) {
  if (!described_.insert(constant.key()).second) return;
  std::vector<payload::Weight>& weights = writer_.directory().weights;
  const int64_t index = std::ssize(weights);
  place.dtype = constant.dtype();
  place.shape = constant.shape();
  place.key = constant.key();
  weights.push_back(std::move(place));
  if (constant.recipe() == nullptr) {
    sources_[constant.key()] = index;
    return;
  }
  if (const Constant::Recipe& recipe = *constant.recipe();
      recipe.op == &ops::kUnpackBits && is_large(*recipe.inputs[0])) {
    describe(*recipe.inputs[0], {.parent = index, .packed_bits = dtype_bits(constant.dtype())});
  }
  const std::vector<StridedBlock> places = places_of_inputs(constant);
  for (size_t i = 0; i < places.size(); ++i) {
    const Constant& input = *constant.recipe()->inputs[i];
    if (is_large(input)) describe(input, {.parent = index, .permutation = {places[i]}});
  }
  if (std::ssize(weights) == index + 1) weights.pop_back();
}

int64_t WeightTable::add_source(const Constant& constant) {
  if (!sources_.contains(constant.key())) {
    describe(constant, {.blob = writer_.add_blob(constant.evaluate())});
  }
  return sources_.at(constant.key());
}

}  // namespace ridgeline::compiled
