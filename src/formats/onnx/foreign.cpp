#include "formats/onnx/foreign.h"

#include <algorithm>
#include <array>

namespace ridgeline::onnx {
namespace {

using namespace std::string_view_literals;

struct Magic {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr auto kMagics = std::to_array<Magic>({
    {0, "PK\3\4",
     "it looks like a zip archive, such as a PyTorch checkpoint, not ONNX; unpack it, or export "
     "the model with torch.onnx.export"},
    {0, "GGUF", "it looks like a GGUF file, not ONNX; use an ONNX export of the model"},
    {0, "\x1f\x8b", "it looks like a gzip archive, not ONNX; decompress it first"},
    {0, "\x93NUMPY", "it looks like a NumPy array, not ONNX; check the path"},
    {0, "\x89HDF",
     "it looks like an HDF5 file, as Keras writes, not ONNX; convert it with tf2onnx"},
    {4, "TFL3", "it looks like a TensorFlow Lite model, not ONNX; convert it with tf2onnx"},
    {4, "ORTM", "it looks like ONNX Runtime's own format; use the .onnx file it was made from"},
    // The header's length is a 64-bit number, and far below 2^32.
    {4, "\0\0\0\0{"sv,
     "it looks like a safetensors file, which holds weights but no graph; use an ONNX export of "
     "the model"},
});

bool is_pickle(std::string_view bytes) {
  return bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5;
}

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](unsigned char byte) {
    return byte >= ' ' || byte == '\t' || byte == '\n' || byte == '\r';
  });
}

std::string_view describe_text(std::string_view text) {
  const size_t start = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");  // Space, or a BOM.
  const char first = start == std::string_view::npos ? ' ' : text[start];
  if (first == '<') {
    return "it looks like an HTML page, not ONNX; download the file itself rather than the page "
           "that shows it";
  }
  if (first == '{' || first == '[') return "it looks like JSON, not ONNX; name the .onnx file";
  return "it looks like text, not binary ONNX; name the .onnx file, or download it again";
}

}  // namespace

bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

std::optional<std::string_view> describe_foreign_file(std::string_view bytes) {
  constexpr size_t kSample = 512;
  bytes = bytes.substr(0, kSample);
  if (bytes.empty()) return "it is empty; download or export it again";
  if (is_lfs_pointer(bytes)) {
    return "it looks like a Git LFS pointer, not the file itself; fetch that with `git lfs pull`";
  }
  for (const Magic& magic : kMagics) {
    if (bytes.size() > magic.offset && bytes.substr(magic.offset).starts_with(magic.bytes)) {
      return magic.description;
    }
  }
  if (is_pickle(bytes)) {
    return "it looks like a Python pickle, such as a PyTorch checkpoint, not ONNX; export the "
           "model with torch.onnx.export";
  }
  if (is_text(bytes)) return describe_text(bytes);
  return std::nullopt;
}

}  // namespace ridgeline::onnx
