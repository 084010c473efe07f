#include "base/sizes.h"

#include "base/fail.h"
#include "base/limits.h"

namespace ridgeline {

int64_t element_count(std::span<const int64_t> shape) {
  // The sizes of an empty tensor are held to the limit too, as its strides multiply them.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail<InputError>("the shape {} has a negative size", format_sizes(shape));
    if (size == 0) {
      empty = true;
    } else if (__builtin_mul_overflow(count, size, &count) || count > kMaxElements) {
      fail<ResourceError>("a tensor of shape {} is past the limit of 2^48 elements",
                          format_sizes(shape));
    }
  }
  return empty ? 0 : count;
}

Sizes row_major_strides(std::span<const int64_t> shape) {
  Sizes strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

std::string format_sizes(std::span<const int64_t> sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

}  // namespace ridgeline
