#include "formats/onnx/context_model.h"

#include <algorithm>
#include <limits>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/fail.h"
#include "formats/onnx/link.h"
#include "formats/onnx/wire.h"
#include "formats/onnx/writer.h"

namespace ridgeline::onnx {
namespace {

using protozero::pbf_writer;

enum ModelField : uint8_t {
  kIrVersion = 1,
  kProducerName = 2,
  kProducerVersion = 3,
  kDomain = 4,
  kModelVersion = 5,
  kModelDoc = 6,
  kGraph = 7,
  kOpset = 8,
  kModelMetadata = 14,
};

enum GraphField : uint8_t {
  kNode = 1,
  kGraphName = 2,
  kInitializer = 5,
  kGraphDoc = 10,
  kInput = 11,
  kOutput = 12,
  kGraphMetadata = 16,
};

// The name of a ValueInfoProto, and the domain of an OperatorSetIdProto.
std::string_view first_field(std::string_view bytes) {
  for (Message message(bytes); message.next();) {
    if (message.field() == 1) return message.bytes();
  }
  return "";
}

// All but the graph, which it points `graph` to.
std::string model_fields(std::string_view source, std::string_view& graph) {
  constexpr std::string_view kContextDomain = "com.microsoft";
  std::string bytes;
  pbf_writer out(bytes);
  int64_t ir_version = kFirstIrWithDefaults;
  for (Message message(source); message.next();) {
    const uint32_t field = message.field();
    if (field == kIrVersion) {
      ir_version = std::max(ir_version, message.integer());
    } else if (field == kModelVersion) {
      out.add_int64(field, message.integer());
    } else if (field == kGraph) {
      graph = message.bytes();
    } else if (field <= kOpset || field == kModelMetadata) {
      const std::string_view content = message.bytes();
      if (field != kOpset || first_field(content) != kContextDomain) {
        out.add_bytes(field, content.data(), content.size());
      }
    }
  }
  out.add_int64(kIrVersion, ir_version);
  out.add_message(kOpset, write_opset(std::string(kContextDomain), 1));
  return bytes;
}

// All but the first node.
std::string graph_fields(std::string_view source, const FileGraph& graph) {
  std::string bytes;
  pbf_writer out(bytes);
  for (size_t i = 1; i < graph.nodes.size(); ++i)
    out.add_message(kNode, write_node(graph.nodes[i]));
  for (const auto& tensor : graph.initializers) out.add_message(kInitializer, write_tensor(tensor));
  std::string name;
  std::map<std::string_view, std::string_view> declared;
  for (Message message(source); message.next();) {
    const uint32_t field = message.field();
    if (field == kGraphName) {
      name = message.text();
    } else if (field == kGraphDoc || field == kGraphMetadata) {
      out.add_bytes(field, message.text());
    } else if (field == kInput || field == kOutput) {
      const std::string_view declaration = message.bytes();
      declared.emplace(first_field(declaration), declaration);
    }
  }
  out.add_string(kGraphName, name.empty() ? "compiled" : name);
  for (const GraphField field : {kInput, kOutput}) {
    for (const Declaration& value : field == kInput ? graph.inputs : graph.outputs) {
      const auto original = declared.find(value.name);
      out.add_message(field, original != declared.end() ? std::string(original->second)
                                                        : write_declaration(value));
    }
  }
  return bytes;
}

// The start of a field whose content is `head` and then `more` bytes.
std::string opened(uint32_t field, const std::string& head, uint64_t more) {
  std::string bytes;
  const auto type = static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&bytes, field << 3 | type);
  protozero::add_varint_to_buffer(&bytes, head.size() + more);
  return bytes + head;
}

// The start of a node's field that holds the payload. Its description takes up the padding.
std::string payload_attribute(uint64_t size, size_t padding) {
  enum : uint8_t { kAttribute = 5, kName = 1, kString = 4, kDoc = 13, kType = 20, kStringType = 3 };
  std::string bytes;
  pbf_writer out(bytes);
  out.add_string(kName, "ep_cache_context");
  out.add_int32(kType, kStringType);
  out.add_string(kDoc, std::string(padding, ' '));
  return opened(kAttribute, bytes + opened(kString, "", size), size);
}

}  // namespace

ContextModel write_context_model(std::string_view source, const FileGraph& graph,
                                 std::optional<uint64_t> embedded_size, uint64_t alignment) {
  ContextModel model;
  std::string fields;
  try {
    std::string_view source_graph;
    fields = model_fields(source, source_graph);
    model.tail = graph_fields(source_graph, graph);
  } catch (const protozero::exception&) {
    fail<ModelError>("the model's descriptions are not valid protobuf; export it again");
  }
  const uint64_t size = embedded_size.value_or(0);
  size_t padding = 0;
  do {
    std::string node;
    if (!graph.nodes.empty()) {
      const std::string payload = embedded_size ? payload_attribute(size, padding++) : "";
      node = opened(kNode, write_node(graph.nodes[0]) + payload, size);
    }
    model.head = fields + opened(kGraph, node, size + model.tail.size());
  } while (embedded_size && model.head.size() % alignment != 0);

  if (model.head.size() + size + model.tail.size() > std::numeric_limits<int32_t>::max()) {
    fail<UnsupportedError>(
        "a payload of {} bytes cannot be embedded, as an ONNX file is limited to 2 GB; compile it "
        "with the payload beside the model",
        size);
  }
  return model;
}

}  // namespace ridgeline::onnx
