#include "formats/payload/directory.h"

#include <concepts>
#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <tuple>
#include <utility>

#include "base/checksum.h"
#include "base/dtype.h"
#include "base/fail.h"
#include "base/limits.h"
#include "formats/onnx/foreign.h"
#include "formats/onnx/tensor_proto.h"
#include "formats/onnx/wire.h"

namespace ridgeline::payload {
namespace {

static_assert(sizeof(Header) == kAlignment);

// The schema. A field's number is its place in its list, so new ones go last.
auto fields(StridedBlock& x) {
  return std::tie(x.shape, x.offset, x.strides, x.stored_offset, x.stored_strides);
}
auto fields(Blob& x) { return std::tie(x.offset, x.size, x.checksums); }
auto fields(Weight& x) {
  return std::tie(x.dtype, x.shape, x.key, x.blob, x.parent, x.permutation, x.packed_bits);
}
auto fields(Partition& x) {
  return std::tie(x.name, x.source, x.model, x.opsets, x.weights, x.port_count, x.saved_plan);
}
auto fields(KernelVersion& x) { return std::tie(x.provider, x.id, x.implementation_id); }
auto fields(Form& x) { return std::tie(x.key, x.format, x.blob); }
auto fields(Context& x) { return std::tie(x.provider, x.blob); }
auto fields(Directory& x) {
  return std::tie(x.release, x.build, x.instructions, x.optimized, x.kernels, x.blobs, x.weights,
                  x.partitions, x.forms, x.contexts);
}

template <class T>
concept Number = std::integral<T> || std::same_as<T, DType>;

template <class T>
concept Text = std::convertible_to<T, std::string_view>;

template <class Struct>
std::string write_message(const Struct& message);

template <class T>
void write_field(protozero::pbf_writer& out, uint32_t number, const T& field) {
  if constexpr (Number<T>) {
    out.add_int64(number, static_cast<int64_t>(field));
  } else if constexpr (Text<T>) {
    out.add_bytes(number, field.empty() ? "" : field.data(), field.size());
  } else if constexpr (Number<typename T::value_type>) {
    out.add_packed_int64(number, field.begin(), field.end());
  } else {
    for (const auto& element : field) out.add_message(number, write_message(element));
  }
}

template <class Struct>
std::string write_message(const Struct& message) {
  std::string bytes;
  protozero::pbf_writer out(bytes);
  uint32_t number = 0;
  std::apply([&](const auto&... field) { (write_field(out, ++number, field), ...); },
             fields(const_cast<Struct&>(message)));
  return bytes;
}

template <class Struct>
Struct read_message(std::string_view bytes);

template <class T>
void read_field(onnx::Message& in, T& field) {
  if constexpr (std::same_as<T, DType>) {
    field = onnx::dtype_from_code(in.integer());
  } else if constexpr (Number<T>) {
    field = static_cast<T>(in.integer());
  } else if constexpr (Text<T>) {
    field = in.bytes();
  } else if constexpr (Number<typename T::value_type>) {
    Sizes numbers;
    in.append_integers(numbers);
    field.insert(field.end(), numbers.begin(), numbers.end());
  } else {
    field.push_back(read_message<typename T::value_type>(in.bytes()));
  }
}

template <class Struct>
Struct read_message(std::string_view bytes) {
  Struct message;
  for (onnx::Message in(bytes); in.next();) {
    const uint32_t wanted = in.field();
    uint32_t number = 0;
    std::apply(
        [&](auto&... field) { ((++number == wanted ? read_field(in, field) : void()), ...); },
        fields(message));
  }
  return message;
}

uint64_t digest_of(const Header& header) {
  return checksum({reinterpret_cast<const char*>(&header), offsetof(Header, digest)});
}

[[noreturn]] void fail_corrupt(std::string_view cause) { throw ModelError(corruption(cause)); }

void expect(bool holds, std::string_view what) {
  if (!holds) fail_corrupt(fmt::format("its directory lists {} that does not fit", what));
}

bool is_index(int64_t index, size_t count) { return index >= 0 && std::cmp_less(index, count); }

// In order and apart, so that verifying them all reads no more than the file.
void check_blobs(const std::vector<Blob>& blobs, uint64_t end) {
  uint64_t start = sizeof(Header);
  for (const Blob& blob : blobs) {
    expect(blob.offset >= start && blob.offset <= end && blob.size <= end - blob.offset &&
               blob.offset % kAlignment == 0 &&
               blob.checksums.size() == (blob.size + kChunk - 1) / kChunk,
           "a blob");
    start = blob.offset + blob.size;
  }
}

int64_t checked_size(const Weight& weight) {
  expect(is_storable(weight.dtype) && std::ssize(weight.shape) <= kMaxRank, "a weight");
  int64_t size = 1;
  for (const int64_t length : weight.shape) {
    expect(length > 0 && length <= kMaxElements / size, "a weight");
    size *= length;
  }
  return size;
}

void check_weights(const Directory& directory) {
  std::vector<int> depths;
  for (const Weight& weight : directory.weights) {
    const int64_t size = checked_size(weight);
    const int64_t bits = weight.packed_bits;
    const bool packed = bits != 0;
    expect(!packed || bits == 2 || bits == 4, "a weight");
    int64_t stored_size = 0;
    if (weight.parent == kNone) {
      expect(is_index(weight.blob, directory.blobs.size()), "a weight");
      const uint64_t bytes = directory.blobs[weight.blob].size;
      expect(!packed || (bits == form_bits(weight.dtype) && !weight.permutation.empty()),
             "a weight");
      stored_size = packed ? form_elements(weight.dtype, bytes)
                           : static_cast<int64_t>(bytes / dtype_size(weight.dtype));
      depths.push_back(0);
    } else {
      expect(is_index(weight.parent, depths.size()), "a weight");
      const Weight& parent = directory.weights[weight.parent];
      const bool suits = packed ? weight.dtype == DType::kUint8 && weight.permutation.empty() &&
                                      bits == form_bits(parent.dtype)
                                : parent.dtype == weight.dtype;
      expect(suits && depths[weight.parent] <= kMaxRecipeDepth, "a weight");
      stored_size = element_count(parent.shape) / (packed ? 8 / bits : 1);
      depths.push_back(depths[weight.parent] + 1);
    }
    expect(weight.permutation.empty() ? size == stored_size
                                      : fits(weight.permutation, size, stored_size),
           "a permutation");
  }
}

void check_references(const Directory& directory) {
  for (const Partition& partition : directory.partitions) {
    expect(is_index(partition.port_count, partition.weights.size() + 1), "a partition");
    for (int64_t i = 0; i < std::ssize(partition.weights); ++i) {
      expect(is_index(partition.weights[i], directory.weights.size()) ||
                 (partition.weights[i] == kNone && i < partition.port_count),
             "a partition");
    }
  }
  for (const Form& form : directory.forms) {
    expect(is_index(form.blob, directory.blobs.size()), "a packed weight");
  }
  for (const Context& context : directory.contexts) {
    expect(is_index(context.blob, directory.blobs.size()), "a context");
  }
}

}  // namespace

std::string corruption(std::string_view cause) {
  return fmt::format("is corrupt ({}); copy it again, or compile the model again", cause);
}

Header read_header(std::string_view payload, std::string_view label) {
  const auto refuse = [&](std::string_view problem) { fail<ModelError>("{} {}", label, problem); };
  const auto expect_size = [&](uint64_t needed) {
    if (payload.size() >= needed) return;
    refuse(fmt::format("is cut short, with {} of {} bytes; copy it again", payload.size(), needed));
  };
  Header header;
  const std::string_view magic(reinterpret_cast<const char*>(&header.magic), sizeof(header.magic));
  if (onnx::is_lfs_pointer(payload)) {
    refuse("is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`");
  }
  if (!magic.starts_with(payload.substr(0, magic.size()))) {
    refuse("is not one of Ridgeline's; copy the one that was compiled with this model");
  }
  expect_size(sizeof(Header));
  std::memcpy(&header, payload.data(), sizeof(Header));
  if (header.format > kFormat) {
    fail<UnsupportedError>(
        "{} has format {}, from a newer release, and this one reads up to format {}; upgrade "
        "Ridgeline, or compile the model again with this release",
        label, header.format, kFormat);
  }
  if (header.digest != digest_of(header)) refuse(corruption("its header fails its checksum"));
  expect_size(header.size);
  if (payload.size() > header.size) refuse(corruption("it has bytes after its end"));
  if (header.directory_offset < sizeof(Header) || header.directory_offset > header.size ||
      checksum(payload.substr(header.directory_offset)) != header.directory_checksum) {
    refuse(corruption("its plan fails its checksum"));
  }
  return header;
}

Directory read_directory(std::string_view payload, const Header& header) {
  Directory directory;
  try {
    directory = read_message<Directory>(payload.substr(header.directory_offset));
  } catch (const protozero::exception&) {
    fail_corrupt("its directory is malformed");
  }
  check_blobs(directory.blobs, header.directory_offset);
  check_weights(directory);
  check_references(directory);
  return directory;
}

std::string write_directory(const Directory& directory) { return write_message(directory); }

Header make_header(std::string_view directory, uint64_t offset) {
  Header header{.size = offset + directory.size(),
                .directory_offset = offset,
                .directory_checksum = checksum(directory)};
  header.digest = digest_of(header);
  return header;
}

}  // namespace ridgeline::payload
