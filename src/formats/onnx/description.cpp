#include "formats/onnx/description.h"

#include <cstdint>

#include "formats/onnx/wire.h"

namespace ridgeline::onnx {

ModelDescription parse_description(std::string_view model, std::string_view graph) {
  enum : uint8_t { kProducer = 2, kProducerVersion = 3, kModelDomain = 4, kVersion = 5, kDoc = 6 };
  enum : uint8_t { kNameOfGraph = 2, kDocOfGraph = 10 };
  ModelDescription result;
  for (Message message(model); message.next();) {
    if (message.field() == kProducer) result.producer = message.text();
    if (message.field() == kProducerVersion) result.producer_version = message.text();
    if (message.field() == kModelDomain) result.domain = message.text();
    if (message.field() == kVersion) result.version = message.integer();
    if (message.field() == kDoc) result.doc = message.text();
  }
  for (Message message(graph); message.next();) {
    if (message.field() == kNameOfGraph) result.graph_name = message.text();
    if (message.field() == kDocOfGraph) result.graph_doc = message.text();
  }
  return result;
}

}  // namespace ridgeline::onnx
