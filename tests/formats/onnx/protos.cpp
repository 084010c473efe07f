#include "formats/onnx/protos.h"

#include <protozero/pbf_writer.hpp>

namespace ridgeline::testing::proto {

std::string number(uint32_t field, int64_t value) {
  std::string result;
  protozero::pbf_writer(result).add_int64(field, value);
  return result;
}

std::string bytes(uint32_t field, const std::string& value) {
  std::string result;
  protozero::pbf_writer(result).add_string(field, value);
  return result;
}

std::string attribute(const std::string& name, int64_t value) {
  return bytes(5, bytes(1, name) + number(3, value));
}

std::string list_attribute(const std::string& name, const Sizes& values) {
  std::string fields = bytes(1, name);
  for (const int64_t value : values) fields += number(8, value);
  return bytes(5, fields);
}

std::string graph_attribute(const std::string& name, const std::string& graph) {
  return bytes(5, bytes(1, name) + bytes(6, graph));
}

std::string node(const std::string& type, const std::vector<std::string>& inputs,
                 const std::string& output, const std::string& attributes) {
  std::string fields = bytes(4, type) + bytes(2, output) + attributes;
  for (const std::string& name : inputs) fields += bytes(1, name);
  return bytes(1, fields);
}

std::string input(const std::string& name, DType dtype, const std::vector<std::string>& dims) {
  std::string shape;
  for (const std::string& dim : dims) {
    shape += bytes(1, dim[0] <= '9' ? number(1, std::stoll(dim)) : bytes(2, dim));
  }
  const std::string type =
      number(1, static_cast<int64_t>(dtype)) + (dims.empty() ? "" : bytes(2, shape));
  return bytes(11, bytes(1, name) + bytes(2, bytes(1, type)));
}

std::string initializer(const std::string& name, const Tensor& tensor) {
  std::string fields = bytes(8, name) + number(2, static_cast<int64_t>(tensor.dtype()));
  for (const int64_t size : tensor.shape()) fields += number(1, size);
  return bytes(5, fields + bytes(9, {static_cast<const char*>(tensor.data()), tensor.byte_size()}));
}

std::string integers(const std::string& name, const Sizes& values) {
  return initializer(name, Tensor::of({std::ssize(values)}, values));
}

std::string model(const std::string& graph) {
  return number(1, 10) + bytes(7, graph + bytes(12, bytes(1, "y"))) + bytes(8, number(2, 18));
}

}  // namespace ridgeline::testing::proto
