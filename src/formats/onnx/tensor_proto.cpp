#include "formats/onnx/tensor_proto.h"

#include <algorithm>
#include <charconv>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/wire.h"

namespace ridgeline::onnx {
namespace {

// The fields of a TensorProto, of which one kind holds the elements.
struct Fields {
  std::string name;
  int64_t type = 0;
  Sizes shape;
  std::vector<std::string_view> pieces;  // Raw data, or runs of floats, which look the same.
  std::vector<int64_t> integers;         // Also the bits of 16-bit floats.
  std::vector<std::string_view> strings;
  bool is_external = false;
  std::map<std::string, std::string> external;
};

Fields parse_fields(std::string_view bytes) {
  enum : uint8_t {
    kDims = 1,
    kDataType = 2,
    kFloatData = 4,
    kInt32Data = 5,
    kStringData = 6,
    kInt64Data = 7,
    kName = 8,
    kRawData = 9,
    kDoubleData = 10,
    kUint64Data = 11,
    kExternalData = 13,
    kDataLocation = 14,
  };
  Fields fields;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case kDims:
        message.append_integers(fields.shape);
        break;
      case kDataType:
        fields.type = message.integer();
        break;
      case kName:
        fields.name = message.text();
        break;
      case kRawData:
        if (const std::string_view raw = message.bytes(); !raw.empty()) fields.pieces = {raw};
        break;
      case kFloatData:
        fields.pieces.push_back(message.fixed_width_elements(sizeof(float)));
        break;
      case kDoubleData:
        fields.pieces.push_back(message.fixed_width_elements(sizeof(double)));
        break;
      case kInt32Data:
      case kInt64Data:
      case kUint64Data:
        message.append_integers(fields.integers);
        break;
      case kStringData:
        fields.strings.push_back(message.bytes());
        break;
      case kExternalData: {
        Entry entry = parse_entry(message.bytes());
        fields.external[entry.key] = std::move(entry.value);
        break;
      }
      case kDataLocation:
        fields.is_external = message.integer() == 1;
        break;
      default:
        break;
    }
  }
  return fields;
}

uint64_t external_number(const Fields& fields, const std::string& key, uint64_t fallback) {
  const auto entry = fields.external.find(key);
  if (entry == fields.external.end()) return fallback;
  const std::string& text = entry->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail<ModelError>("the {} of its external data, '{}', is not a number of bytes; export it again",
                     key, text);
  }
  return number;
}

void expect_bytes(const Fields& fields, uint64_t needed, uint64_t found) {
  if (found != needed) {
    fail<ModelError>("its shape {} needs {} bytes of data, but it has {}; export the model again",
                     format_sizes(fields.shape), needed, found);
  }
}

// Elements that the file does not hold in one run of bytes.
Extent gather_elements(const Fields& fields, DType dtype) {
  std::string bytes;
  for (const std::string_view piece : fields.pieces) bytes += piece;
  for (int64_t value : fields.integers) {
    if (dtype == DType::kBool) value = value != 0 ? 1 : 0;
    bytes.append(reinterpret_cast<const char*>(&value), dtype_size(dtype));
  }
  auto memory = std::make_shared<const std::string>(std::move(bytes));
  return {*memory, Hasher().add(*memory).value(), nullptr, memory};
}

Extent locate_elements(const Fields& fields, DType dtype, uint64_t size, Storage& storage) {
  if (fields.is_external) {
    expect_bytes(fields, size, external_number(fields, "length", size));
    const auto location = fields.external.find("location");
    return storage.external(location == fields.external.end() ? "" : location->second,
                            external_number(fields, "offset", 0), size);
  }
  Extent extent = fields.pieces.size() == 1 ? storage.model().part(fields.pieces[0])
                                            : gather_elements(fields, dtype);
  expect_bytes(fields, size, extent.bytes.size());
  return extent;
}

int64_t checked_count(const Sizes& shape) {
  if (std::ssize(shape) > kMaxRank) {
    fail<ModelError>("its rank of {} is past the limit of {}", shape.size(), kMaxRank);
  }
  try {
    return element_count(shape);
  } catch (const Error& error) {
    fail<ModelError>("{}; export the model again", error.what());
  }
}

Constant::Pointer string_constant(const Fields& fields, int64_t count) {
  if (std::ssize(fields.strings) != count) {
    fail<ModelError>("its shape {} needs {} strings, but it has {}; export the model again",
                     format_sizes(fields.shape), count, fields.strings.size());
  }
  Tensor tensor = Tensor::empty(DType::kString, fields.shape);
  std::ranges::copy(fields.strings, tensor.mutable_values<std::string>().begin());
  Hasher key;
  for (const std::string_view text : fields.strings) key.add(text.size()).add(text);
  return Constant::lazy(DType::kString, fields.shape, key.value(), [tensor] { return tensor; });
}

Constant::Pointer make_constant(const Fields& fields, Storage& storage) {
  const DType dtype = dtype_from_code(fields.type);
  if (dtype == DType::kUndefined) {
    fail<ModelError>("it has the unknown element type {}; export the model again", fields.type);
  }
  const Sizes& shape = fields.shape;
  const int64_t count = checked_count(shape);
  if (dtype == DType::kString) return string_constant(fields, count);
  if (!is_storable(dtype)) {
    // Refused only when used, so that the model's unsupported operators are reported first.
    return Constant::lazy(dtype, shape, Hasher().add(fields.name).value(), [dtype] {
      expect_storable(dtype);
      return Tensor();
    });
  }
  // Among the integer fields, a 6-bit element has an entry of its own.
  const int bits = dtype_bits(dtype) == 6 && !fields.integers.empty() ? 8 : dtype_bits(dtype);
  const Extent extent = locate_elements(fields, dtype, ceil_div(count * bits, 8), storage);
  if (count > Constant::kSmall) return storage.constant(extent, dtype, bits, shape);
  return Constant::of(bits < 8 ? FileTensor(extent, dtype, bits).read(0, count).reshaped(shape)
                               : extent.copy(dtype, shape));
}

}  // namespace

DType dtype_from_code(int64_t code) {
  if (code < 0 || code > UINT8_MAX) return DType::kUndefined;
  return dtype_from_name(dtype_name(static_cast<DType>(code))).value_or(DType::kUndefined);
}

void expect_storable(DType dtype) {
  if (!is_storable(dtype)) {
    fail<UnsupportedError>("{} elements are not supported; export the model with another type",
                           dtype_name(dtype));
  }
}

Initializer parse_tensor(std::string_view bytes, Storage& storage) {
  const Fields fields = parse_fields(bytes);
  try {
    return {fields.name, make_constant(fields, storage)};
  } catch (Error& error) {
    error.add_context(fields.name.empty() ? "a tensor" : fmt::format("tensor '{}'", fields.name));
    throw;
  }
}

}  // namespace ridgeline::onnx
