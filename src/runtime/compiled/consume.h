// The consume pass, which runs before placement: it finds what each EPContext node of a model
// stands for. Primaries are opened first, identical payloads once, and then references are
// resolved.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/payload/reader.h"
#include "ridgeline/precision.h"
#include "runtime/added_provider.h"

namespace ridgeline::compiled {

// A provider's nodes have this source, followed by its name.
inline constexpr std::string_view kSourcePrefix = "ridgeline.";

struct OpenPayload {
  std::shared_ptr<payload::Reader> reader;
  uint64_t salt = 0;
};

struct Context {
  size_t payload = 0;
  const payload::Partition* partition = nullptr;
};

class Consumed {
 public:
  explicit Consumed(std::shared_ptr<const onnx::Model> model) : file(std::move(model)) {}

  // `file` with each context's source graph in its place, which can be planned for any call. It is
  // read on first use, by any thread: a restored plan does without it.
  std::shared_ptr<const onnx::Model> source() const;

  // That of source().
  onnx::Signature signature() const;

  // `asked`, or for kModel the precision that all the contexts were compiled with.
  Precision precision_for(Precision asked) const;

  std::shared_ptr<const onnx::Model> file;  // As it was read.
  std::vector<OpenPayload> payloads;
  std::vector<std::filesystem::path> payload_files;
  std::map<std::string, Context> contexts;  // By the name of the node.
  std::vector<std::string> handled;         // The same names, in the order of their handling.

 private:
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  mutable std::shared_ptr<const onnx::Model> source_;
};

// With `copy`, payloads are read into memory. Errors name the model and the node.
Consumed consume(std::shared_ptr<const onnx::Model> model, const AddedProviders& providers,
                 bool copy);

// What a node has as its "notes" if it was compiled with that precision.
std::string precision_note(Precision precision);

// The path that a node gives for its payload, if it is a primary that does not embed it.
std::optional<std::string> payload_location(const onnx::FileNode& node);

}  // namespace ridgeline::compiled
