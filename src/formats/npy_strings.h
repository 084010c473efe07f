// NumPy's arrays of strings: fields of one width, filled up with zeros, of bytes or of UTF-32.
#pragma once

#include <cstdint>
#include <string>

#include "ridgeline/tensor.h"

namespace ridgeline::npy {

// `fields` has one more axis than the result, of uint8 or uint32. Throws InputError for a number
// that is no character.
Tensor strings_from_fields(const Tensor& fields);

// The reverse: of uint32 if all the strings are UTF-8. Throws UnsupportedError for one that ends in
// NUL, which NumPy would drop.
Tensor fields_from_strings(const Tensor& strings);

}  // namespace ridgeline::npy
