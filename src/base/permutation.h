// A rearrangement of a tensor's elements, as data. It is how a compiled model gets a weight back
// from its packed form without the code that packed it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/sizes.h"
#include "ridgeline/dtype.h"

namespace ridgeline {

// A box of elements, and where it lies in the row-major tensor and in the stored form. Offsets and
// strides count elements, and none is negative.
struct StridedBlock {
  Sizes shape;
  int64_t offset = 0;
  Sizes strides;
  int64_t stored_offset = 0;
  Sizes stored_strides;
};

// Its blocks hold each of the tensor's elements once. The stored form may have others between them.
using Permutation = std::vector<StridedBlock>;

// Whether the blocks hold `size` elements in all, and stay inside a tensor of that many and a
// stored form of `stored_size`. It takes any numbers.
bool fits(const Permutation& permutation, int64_t size, int64_t stored_size);

// These take a permutation that fits.
void permute(const Permutation& permutation, DType dtype, const void* tensor, void* stored);
void unpermute(const Permutation& permutation, DType dtype, const void* stored, void* tensor);

// In the form that a kernel reads, elements of 2 or 4 bits are packed from the lowest bit up. These
// are for such a form, of any type. The form that to_form() fills must start as zeros.
int form_bits(DType dtype);
int64_t form_elements(DType dtype, size_t bytes);
void to_form(const Permutation& permutation, DType dtype, const void* tensor, void* form);
void from_form(const Permutation& permutation, DType dtype, const void* form, void* tensor);

}  // namespace ridgeline
