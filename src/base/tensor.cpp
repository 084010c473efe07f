#include "ridgeline/tensor.h"

#include <cstring>

#include "base/dtype.h"
#include "base/os/memory.h"
#include "base/sizes.h"

namespace ridgeline {

Tensor Tensor::empty(DType dtype, std::vector<int64_t> shape) {
  Tensor tensor = borrow(dtype, std::move(shape), nullptr);
  const std::shared_ptr<std::byte> memory = os::allocate(tensor.byte_size());
  tensor.data_ = memory.get();
  tensor.owner_ = memory;
  return tensor;
}

Tensor Tensor::borrow(DType dtype, std::vector<int64_t> shape, const void* data,
                      std::shared_ptr<const void> owner) {
  if (dtype_bits(dtype) == 0) {
    fail<UnsupportedError>("tensors of {} elements are not supported", dtype_name(dtype));
  }
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = const_cast<void*>(data);
  tensor.owner_ = std::move(owner);
  return tensor;
}

size_t Tensor::byte_size() const { return static_cast<size_t>(size_) * dtype_size(dtype_); }

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  Tensor tensor = borrow(dtype_, std::move(shape), data_, owner_);
  tensor.expect_size(static_cast<size_t>(size_));
  return tensor;
}

Tensor Tensor::clone() const {
  Tensor tensor = empty(dtype_, shape_);
  if (size_ > 0) std::memcpy(tensor.data_, data_, byte_size());
  return tensor;
}

void Tensor::expect_dtype(DType dtype) const {
  if (dtype != dtype_) {
    fail<InputError>("the tensor holds {} elements, not {}", dtype_name(dtype_), dtype_name(dtype));
  }
}

void Tensor::expect_size(size_t size) const {
  if (size != static_cast<size_t>(size_)) {
    fail<InputError>("the shape {} holds {} elements, not {}", format_sizes(shape_), size_, size);
  }
}

}  // namespace ridgeline
