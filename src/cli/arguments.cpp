#include "cli/arguments.h"

#include <charconv>
#include <map>

#include "base/fail.h"
#include "formats/npy.h"
#include "formats/onnx/reader.h"

namespace ridgeline::cli {
namespace {

enum class Split : uint8_t { kAtFirst, kAtLast };  // Whether '=' may be in the value or the name.

std::map<std::string, std::string> split_all(const std::vector<std::string>& assignments,
                                             std::string_view flag, std::string_view form,
                                             Split split) {
  std::map<std::string, std::string> values;
  for (const std::string& text : assignments) {
    const size_t at = split == Split::kAtFirst ? text.find('=') : text.rfind('=');
    if (at == std::string::npos) fail<UsageError>("{} takes {}, not '{}'", flag, form, text);
    if (!values.emplace(text.substr(0, at), text.substr(at + 1)).second) {
      fail<UsageError>("{} gives '{}' twice; drop one", flag, text.substr(0, at));
    }
  }
  return values;
}

int64_t parse_size(std::string_view text, std::string_view flag) {
  int64_t size = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, size);
  if (error != std::errc() || end != last || size < 0) {
    fail<UsageError>("{} takes sizes that are whole numbers from 0, not '{}'", flag, text);
  }
  return size;
}

// An empty text is the shape of a scalar.
std::vector<int64_t> parse_shape(std::string_view text) {
  std::vector<int64_t> shape;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find('x', start), text.size());
    shape.push_back(parse_size(text.substr(start, end - start), "--shape"));
    start = end + 1;
  }
  return shape;
}

Tensor read_file(std::string_view file) {
  return file.ends_with(".pb") ? onnx::read_tensor(file) : npy::read(file);
}

// "[a.npy,b.npy]" is a sequence.
Tensor read_value(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return read_file(text);
  text = text.substr(1, text.size() - 2);
  std::vector<Tensor> items;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    items.push_back(read_file(text.substr(start, end - start)));
    start = end + 1;
  }
  const DType dtype = items.empty() ? DType::kUndefined : items[0].dtype();
  return Tensor::sequence(dtype, std::move(items));
}

}  // namespace

Workload workload_of(const Arguments& arguments) {
  Workload workload;
  for (const auto& [name, size] : split_all(arguments.dims, "--dim", "NAME=N", Split::kAtLast)) {
    workload.dims[name] = parse_size(size, "--dim");
  }
  for (const auto& [name, shape] :
       split_all(arguments.shapes, "--shape", "NAME=AxBxC", Split::kAtLast)) {
    workload.shapes[name] = parse_shape(shape);
  }
  workload.inputs = read_tensors(arguments.inputs, "--input");
  return workload;
}

TensorMap read_tensors(const std::vector<std::string>& assignments, std::string_view flag) {
  TensorMap tensors;
  for (const auto& [name, file] : split_all(assignments, flag, "NAME=FILE", Split::kAtFirst)) {
    tensors.set(name, read_value(file));
  }
  return tensors;
}

}  // namespace ridgeline::cli
