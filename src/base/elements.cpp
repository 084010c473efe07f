#include "base/elements.h"

#include "base/dtype.h"
#include "base/narrow.h"
#include "base/os/memory.h"

namespace ridgeline {
namespace {

template <class T>
constexpr bool kIsHalf = std::is_class_v<T>;

template <class Wide>
std::vector<Wide> widen(const Tensor& tensor) {
  os::expect_room(tensor.size() * sizeof(Wide));
  std::vector<Wide> result(static_cast<size_t>(tensor.size()));
  if (tensor.dtype() == DType::kBool) {  // A caller's bytes need not be 0 or 1.
    const auto* bytes = static_cast<const uint8_t*>(tensor.data());
    for (size_t i = 0; i < result.size(); ++i) result[i] = bytes[i] != 0 ? 1 : 0;
    return result;
  }
  if (is_narrow(tensor.dtype())) {
    const auto* codes = static_cast<const uint8_t*>(tensor.data());
    for (Wide& value : result) value = static_cast<Wide>(decode_narrow(tensor.dtype(), *codes++));
    return result;
  }
  visit_dtype(tensor.dtype(), [&]<class T>(std::type_identity<T>) {
    using Step = std::conditional_t<kIsHalf<T>, float, T>;
    const std::span<const T> values = tensor.values<T>();
    for (size_t i = 0; i < values.size(); ++i) {
      result[i] = static_cast<Wide>(static_cast<Step>(values[i]));  // NOLINT(*-signed-char-misuse)
    }
  });
  return result;
}

template <class Wide>
Tensor narrow(DType dtype, Sizes shape, std::span<const Wide> values) {
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  if (values.size() != 1 && std::ssize(values) != tensor.size()) {
    fail<Error>("{} values do not fill the shape {}", values.size(), format_sizes(tensor.shape()));
  }
  if (is_narrow(dtype)) {
    auto* codes = static_cast<uint8_t*>(tensor.mutable_data());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      codes[i] = encode_narrow(dtype, static_cast<double>(values[values.size() == 1 ? 0 : i]));
    }
    return tensor;
  }
  visit_dtype(dtype, [&]<class T>(std::type_identity<T>) {
    using Step = std::conditional_t<kIsHalf<T>, double, Wide>;
    const std::span<T> out = tensor.mutable_values<T>();
    for (size_t i = 0; i < out.size(); ++i) {
      out[i] = static_cast<T>(static_cast<Step>(values[values.size() == 1 ? 0 : i]));
    }
  });
  return tensor;
}

}  // namespace

std::vector<double> to_doubles(const Tensor& tensor) { return widen<double>(tensor); }

std::vector<int64_t> to_integers(const Tensor& tensor) {
  if (is_float(tensor.dtype())) {
    fail<ModelError>("expected integers, but got {} elements", dtype_name(tensor.dtype()));
  }
  return widen<int64_t>(tensor);
}

Tensor from_doubles(DType dtype, Sizes shape, std::span<const double> values) {
  return narrow(dtype, std::move(shape), values);
}

Tensor from_integers(DType dtype, Sizes shape, std::span<const int64_t> values) {
  return narrow(dtype, std::move(shape), values);
}

}  // namespace ridgeline
