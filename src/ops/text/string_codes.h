// Strings as int64 codes. An operator that only moves elements moves the codes instead, on whatever
// kernel and device it has for integers. The code 0 is the empty string, which is what pads.
#pragma once

#include <cstdint>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline::ops {

class StringCodes {
 public:
  // Each element gets a code of its own, without being read.
  Tensor encode(const Tensor& strings);

  // Equal strings get equal codes, in the order of their bytes.
  Tensor encode_in_order(const Tensor& strings);

  Tensor decode(const Tensor& codes) const;

 private:
  // Returns the first one's code.
  int64_t add(const Tensor& strings);

  std::vector<Tensor> sources_;
  std::vector<int64_t> ends_;  // The last code of each source.
};

}  // namespace ridgeline::ops
