#include "formats/onnx/reader.h"

#include <protozero/exception.hpp>

#include "base/fail.h"
#include "formats/onnx/foreign.h"
#include "formats/onnx/link.h"
#include "formats/onnx/tensor_proto.h"

namespace ridgeline::onnx {
namespace {

// Runs `parse`. If the bytes are at fault, the error says what they look like instead.
template <class Parse>
auto diagnosing(std::string_view bytes, Parse parse) {
  std::string cause;
  try {
    return parse();
  } catch (const protozero::end_of_buffer_exception&) {
    cause = "it ends too soon, so it is truncated or not ONNX; download or export it again";
  } catch (const protozero::exception&) {
    cause = "it is not valid protobuf, so it is damaged or not ONNX; download or export it again";
  } catch (const ModelError& error) {
    cause = error.what();
  }
  throw ModelError(std::string(describe_foreign_file(bytes).value_or(cause)));
}

template <class Source>
std::shared_ptr<const Model> load(Source&& source, std::string_view label) {
  try {
    const auto storage = std::make_shared<Storage>(std::forward<Source>(source));
    ModelProto proto =
        diagnosing(storage->model().bytes, [&] { return parse_model_proto(*storage); });
    storage->release();
    auto model = std::make_shared<Model>(link_model(std::move(proto)));
    model->storage = storage;
    return model;
  } catch (Error& error) {
    error.add_context(label);
    throw;
  }
}

}  // namespace

std::shared_ptr<const Model> read_model(const std::filesystem::path& path) {
  return load(path, fmt::format("cannot load the model '{}'", path.string()));
}

std::shared_ptr<const Model> parse_model(std::string bytes) {
  return load(std::move(bytes), "cannot load the model from bytes");
}

Tensor read_tensor(const std::filesystem::path& path) {
  try {
    Storage storage(path);
    const std::string_view bytes = storage.model().bytes;
    return diagnosing(bytes, [&] { return parse_tensor(bytes, storage); })
        .constant->evaluate()
        .clone();
  } catch (const Error& error) {
    fail<InputError>("cannot load the tensor '{}': {}", path.string(), error.what());
  }
}

}  // namespace ridgeline::onnx
