#include "formats/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <fstream>
#include <optional>
#include <string_view>
#include <utility>

#include "base/dtype.h"
#include "base/limits.h"
#include "base/view.h"
#include "formats/npy_strings.h"

namespace ridgeline::npy {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kAlignment = 64;

using TypeCode = std::pair<std::string_view, DType>;
constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"b1", DType::kBool},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUint8},
    {"u2", DType::kUint16},
    {"u4", DType::kUint32},
    {"u8", DType::kUint64},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
});

struct Header {
  DType dtype = DType::kUndefined;
  bool big_endian = false;
  bool fortran_order = false;
  Sizes shape;
  int64_t string_width = 0;  // If not 0, each string is that many elements of `dtype`.
};

[[noreturn]] void fail_damaged() {
  fail<InputError>("its header is damaged; save it again with numpy.save");
}

// Reads a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<bool> fortran_order;
    std::optional<Sizes> shape;
    Header header;
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        parse_type(header);
      } else if (key == "fortran_order") {
        fortran_order = boolean();
      } else if (key == "shape") {
        shape = tuple();
      } else {
        fail_damaged();
      }
      take(",");
    }
    if (header.dtype == DType::kUndefined || !fortran_order || !shape) fail_damaged();
    header.fortran_order = *fortran_order;
    header.shape = std::move(*shape);
    return header;
  }

 private:
  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail_damaged();
  }

  std::string_view quoted() {
    const std::string_view quote = take("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  bool boolean() {
    if (take("True")) return true;
    expect("False");
    return false;
  }

  Sizes tuple() {
    Sizes sizes;
    expect("(");
    while (!take(")")) {
      if (std::ssize(sizes) == kMaxRank) {
        fail<InputError>("its rank is past the limit of {}; merge some of its axes", kMaxRank);
      }
      int64_t& size = sizes.emplace_back();
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) fail_damaged();
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2's mark of a long integer.
      take(",");
    }
    return sizes;
  }

  void parse_type(Header& header) {
    const std::string_view descr = take("[") ? "structured" : quoted();
    const std::string_view name =
        descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
    header.big_endian = descr.starts_with('>');
    header.string_width = 0;
    if (name.starts_with('U') || name.starts_with('S')) {
      header.dtype = name[0] == 'U' ? DType::kUint32 : DType::kUint8;
      const char* last = name.data() + name.size();
      if (std::from_chars(name.data() + 1, last, header.string_width).ptr != last ||
          header.string_width < 1) {
        fail_damaged();
      }
      return;
    }
    const auto* code = std::ranges::find(kTypeCodes, name, &TypeCode::first);
    if (code == kTypeCodes.end()) {
      fail<InputError>("its elements are of type '{}'; save bools, integers or floats{}", descr,
                       name == "O" ? ", or strings as array.astype(str)" : "");
    }
    header.dtype = code->second;
  }

  std::string_view rest_;
};

void read_exactly(std::istream& file, void* data, size_t bytes) {
  if (!file.read(static_cast<char*>(data), static_cast<std::streamsize>(bytes))) {
    fail<InputError>("it is cut short; save or copy it again");
  }
}

Header read_header(std::istream& file) {
  std::string magic(kMagic.size(), '\0');
  file.read(magic.data(), std::ssize(magic));
  if (magic.starts_with("PK")) {
    fail<InputError>("it is a zip archive such as .npz; save each array with numpy.save");
  }
  if (magic != kMagic) fail<InputError>("it is not a .npy file; save the array with numpy.save");
  std::array<uint8_t, 2> version{};
  read_exactly(file, version.data(), version.size());
  if (version[0] < 1 || version[0] > 3) {
    fail<InputError>("its format is version {}.{}; save it as version 1, 2 or 3", version[0],
                     version[1]);
  }
  uint32_t length = 0;
  read_exactly(file, &length, version[0] == 1 ? 2 : 4);
  if (length > kMaxNpyHeader) fail_damaged();
  std::string text(length, '\0');
  read_exactly(file, text.data(), length);
  return HeaderParser(text).parse();
}

Tensor read_elements(std::istream& file, const Header& header, uint64_t available) {
  const size_t width = dtype_size(header.dtype);
  Sizes shape = header.shape;
  if (header.string_width > 0) shape.push_back(header.string_width);
  const size_t bytes = element_count(shape) * width;
  if (bytes > available) {
    fail<InputError>("it is cut short, with {} of {} bytes of elements; save or copy it again",
                     available, bytes);
  }
  Tensor tensor = Tensor::empty(header.dtype, shape);
  const std::span data(static_cast<uint8_t*>(tensor.mutable_data()), bytes);
  read_exactly(file, data.data(), bytes);
  if (header.big_endian) {
    for (size_t i = 0; i < bytes; i += width) std::ranges::reverse(data.subspan(i, width));
  }
  if (header.dtype == DType::kBool) {
    for (uint8_t& byte : data) byte = byte != 0 ? 1 : 0;
  }
  if (!header.fortran_order) return tensor;
  View view = View::of(tensor);
  // The characters of a string stay together.
  const auto axes = std::ssize(header.shape);
  std::reverse(shape.begin(), shape.begin() + axes);
  view.strides = row_major_strides(shape);
  std::reverse(view.strides.begin(), view.strides.begin() + axes);
  return to_tensor(view);
}

std::string header_for(std::string_view descr, const Sizes& sizes) {
  std::string shape;
  for (const int64_t size : sizes) shape += fmt::format("{}, ", size);
  std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", descr, shape);
  constexpr int64_t kPreamble = std::ssize(kMagic) + 4;  // With the version and the length.
  text.resize(round_up(kPreamble + std::ssize(text) + 1, kAlignment) - kPreamble, ' ');
  text.back() = '\n';
  const std::string preamble = {1, 0, static_cast<char>(text.size() & 0xff),
                                static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + preamble + text;
}

}  // namespace

Tensor read(const std::filesystem::path& path) {
  try {
    std::error_code error;
    const uint64_t size = std::filesystem::file_size(path, error);
    if (error) fail<InputError>("{}; give the path of a .npy file", error.message());
    std::ifstream file(path, std::ios::binary);
    if (!file) fail<InputError>("it cannot be opened; check its permissions");
    const Header header = read_header(file);
    const Tensor elements = read_elements(file, header, size - static_cast<uint64_t>(file.tellg()));
    return header.string_width > 0 ? strings_from_fields(elements) : elements;
  } catch (Error& error) {
    error.add_context(path.string());
    throw;
  }
}

std::string header_of(const Tensor& tensor) {
  const auto* code = std::ranges::find(kTypeCodes, tensor.dtype(), &TypeCode::second);
  if (code == kTypeCodes.end()) {
    fail<UnsupportedError>("a .npy file cannot hold {} elements; cast them in the model",
                           dtype_name(tensor.dtype()));
  }
  const char order = dtype_size(tensor.dtype()) == 1 ? '|' : '<';
  return header_for(fmt::format("{}{}", order, code->first), tensor.shape());
}

Contents contents_of(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return {header_of(tensor), tensor};
  const Tensor fields = fields_from_strings(tensor);
  const std::string_view kind = fields.dtype() == DType::kUint32 ? "<U" : "|S";
  return {header_for(fmt::format("{}{}", kind, fields.shape().back()), tensor.shape()), fields};
}

}  // namespace ridgeline::npy
