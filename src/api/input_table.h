// The inputs that a file declares, and the checking of a call against them.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/onnx/import.h"
#include "ridgeline/tensor_map.h"

namespace ridgeline {

// A call's tensors in the order of the declarations; null for those that it leaves out.
using Arguments = std::vector<const Tensor*>;

class InputTable {
 public:
  explicit InputTable(std::vector<onnx::Declaration> declarations);

  size_t size() const { return declarations_.size(); }
  const onnx::Declaration& operator[](size_t index) const { return declarations_[index]; }

  // Throws InputError with the nearest name.
  size_t index_of(std::string_view name) const;

  // Throws InputError for an unknown name, or a wrong type, rank or fixed size. Which inputs must
  // be there depends on the plan.
  Arguments match(const TensorMap& inputs) const;

  bool overrides_default(const Arguments& arguments) const;

  // Throws InputError, naming each of the `needed` inputs that the call leaves out.
  void require(const std::vector<size_t>& needed, const Arguments& arguments) const;

  // "'x' [2, 3], 'y' [4]"
  std::string describe_shapes(const Arguments& arguments) const;

 private:
  std::vector<onnx::Declaration> declarations_;
  std::map<std::string, size_t, std::less<>> indices_;
};

}  // namespace ridgeline
