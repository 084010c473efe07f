#include "formats/onnx/writer.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "base/fail.h"
#include "formats/onnx/link.h"

namespace ridgeline::onnx {
namespace {

using protozero::pbf_writer;

std::string write_shape(const Declaration& declaration) {
  enum : uint8_t { kDim = 1, kValue = 1, kParam = 2 };
  std::string bytes;
  const Shape& shape = declaration.type.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::string dimension;
    if (shape[axis].is_constant()) {
      pbf_writer(dimension).add_int64(kValue, shape[axis].constant());
    } else if (shape[axis].to_string() != fmt::format("{}[{}]", declaration.name, axis)) {
      pbf_writer(dimension).add_string(kParam, shape[axis].to_string());
    }
    pbf_writer(bytes).add_message(kDim, dimension);
  }
  return bytes;
}

// In memory, elements narrower than a byte have one each; in a file they are packed from bit 0 up.
std::string raw_data(const Tensor& tensor) {
  const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_size());
  const auto bits = static_cast<size_t>(dtype_bits(tensor.dtype()));
  if (bits >= 8) return std::string(bytes);
  std::string packed((bytes.size() * bits + 7) / 8, '\0');
  for (size_t at = 0; at < bytes.size() * bits; ++at) {
    const int bit = bytes[at / bits] >> (at % bits) & 1;
    packed[at / 8] = static_cast<char>(packed[at / 8] | bit << (at % 8));
  }
  return packed;
}

// Each call adds the content in its field of an AttributeProto, and returns its AttributeType.
struct AttributeWriter {
  int operator()(std::monostate /*unread*/) const { return 0; }
  int operator()(double number) const {
    out.add_float(2, static_cast<float>(number));
    return 1;
  }
  int operator()(int64_t number) const {
    out.add_int64(3, number);
    return 2;
  }
  int operator()(const std::string& text) const {
    out.add_bytes(4, text);
    return 3;
  }
  int operator()(const FileBytes& text) const { return (*this)(std::string(text.bytes)); }
  int operator()(const Constant::Pointer& tensor) const {
    out.add_message(5, write_tensor({"", tensor}));
    return 4;
  }
  int operator()(const std::shared_ptr<const FileGraph>& graph) const {
    out.add_message(6, write_graph(*graph, "subgraph"));
    return 5;
  }
  int operator()(const std::vector<double>& numbers) const {
    for (const double number : numbers) out.add_float(7, static_cast<float>(number));
    return 6;
  }
  int operator()(const Sizes& numbers) const {
    for (const int64_t number : numbers) out.add_int64(8, number);
    return 7;
  }
  int operator()(const std::vector<std::string>& texts) const {
    for (const std::string& text : texts) out.add_bytes(9, text);
    return 8;
  }

  pbf_writer& out;
};

std::string write_attribute(const FileAttribute& attribute) {
  enum : uint8_t { kName = 1, kType = 20 };
  std::string bytes;
  pbf_writer out(bytes);
  out.add_string(kName, attribute.name);
  const int type = std::visit(AttributeWriter{out}, *attribute.content);
  out.add_int32(kType, type);
  return bytes;
}

}  // namespace

std::string write_declaration(const Declaration& declaration) {
  enum : uint8_t { kName = 1, kType = 2, kElementType = 1, kShape = 2 };
  enum : uint8_t { kTensorType = 1, kSequenceType = 4, kOptionalType = 9 };
  std::string bytes;
  pbf_writer(bytes).add_string(kName, declaration.name);
  if (declaration.type.dtype == DType::kUndefined) return bytes;
  std::string tensor;
  pbf_writer(tensor).add_int32(kElementType, static_cast<int>(declaration.type.dtype));
  if (declaration.type.has_rank) pbf_writer(tensor).add_message(kShape, write_shape(declaration));
  std::string type;
  pbf_writer(type).add_message(kTensorType, tensor);
  const auto put_inside = [&](uint32_t field) {
    std::string holder;
    pbf_writer(holder).add_message(kElementType, std::exchange(type, {}));
    pbf_writer(type).add_message(field, holder);
  };
  if (declaration.type.is_sequence()) put_inside(kSequenceType);
  if (declaration.type.is_optional()) put_inside(kOptionalType);
  pbf_writer(bytes).add_message(kType, type);
  return bytes;
}

std::string write_tensor(const Initializer& tensor) {
  enum : uint8_t { kDims = 1, kDataType = 2, kStringData = 6, kName = 8, kRawData = 9 };
  std::string bytes;
  pbf_writer out(bytes);
  for (const int64_t size : tensor.constant->shape()) out.add_int64(kDims, size);
  out.add_int32(kDataType, static_cast<int>(tensor.constant->dtype()));
  out.add_string(kName, tensor.name);
  const Tensor elements = tensor.constant->evaluate();
  if (elements.dtype() == DType::kString) {
    for (const std::string& text : elements.values<std::string>()) out.add_bytes(kStringData, text);
  } else {
    out.add_bytes(kRawData, raw_data(elements));
  }
  return bytes;
}

std::string write_node(const FileNode& node) {
  enum : uint8_t { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
  std::string bytes;
  pbf_writer out(bytes);
  for (const std::string& name : node.inputs) out.add_string(kInput, name);
  for (const std::string& name : node.outputs) out.add_string(kOutput, name);
  out.add_string(kName, node.name);
  out.add_string(kOpType, node.type);
  for (const FileAttribute& attribute : node.attributes) {
    out.add_message(kAttribute, write_attribute(attribute));
  }
  if (!node.domain.empty()) out.add_string(kDomain, node.domain);
  return bytes;
}

std::string write_graph(const FileGraph& graph, const std::string& name) {
  enum : uint8_t { kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12 };
  std::string bytes;
  pbf_writer out(bytes);
  for (const FileNode& node : graph.nodes) out.add_message(kNode, write_node(node));
  out.add_string(kName, name);
  for (const auto& tensor : graph.initializers) out.add_message(kInitializer, write_tensor(tensor));
  for (const auto& input : graph.inputs) out.add_message(kInput, write_declaration(input));
  for (const auto& output : graph.outputs) out.add_message(kOutput, write_declaration(output));
  return bytes;
}

std::string write_opset(const std::string& domain, int64_t version) {
  enum : uint8_t { kDomain = 1, kVersion = 2 };
  std::string bytes;
  pbf_writer out(bytes);
  out.add_string(kDomain, domain);
  out.add_int64(kVersion, version);
  return bytes;
}

std::string write_model(const FileGraph& graph, const std::string& name) {
  enum : uint8_t { kVersion = 1, kGraph = 7, kOpset = 8 };
  Opsets opsets{{"", kOldestOpset}};
  for (const FileNode& node : graph.nodes) {
    opsets[node.domain] = std::max(opsets[node.domain], node.opset);
  }
  std::string bytes;
  pbf_writer out(bytes);
  out.add_int64(kVersion, kFirstIrWithDefaults);
  out.add_message(kGraph, write_graph(graph, name));
  for (const auto& [domain, version] : opsets)
    out.add_message(kOpset, write_opset(domain, version));
  return bytes;
}

}  // namespace ridgeline::onnx
