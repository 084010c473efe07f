#include "runtime/compiled/consume.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/os/fork.h"
#include "formats/onnx/reader.h"
#include "runtime/compiled/source_model.h"

namespace ridgeline::compiled {
namespace {

using onnx::FileNode;

class MissingPayload : public ModelError {
 public:
  using ModelError::ModelError;
};

bool is_context(const FileNode& node) {
  return node.type == "EPContext" && node.domain == "com.microsoft";
}

template <class T>
T attribute_or(const FileNode& node, std::string_view name, const T& fallback) {
  const auto found = std::ranges::find(node.attributes, name, &onnx::FileAttribute::name);
  const T* content =
      found == node.attributes.end() ? nullptr : std::get_if<T>(found->content.get());
  return content != nullptr ? *content : fallback;
}

std::string text_of(const FileNode& node, std::string_view name) {
  return attribute_or<std::string>(node, name, "");
}

bool is_primary(const FileNode& node) {
  return attribute_or<int64_t>(node, "main_context", 1) != 0;
}
bool is_embedded(const FileNode& node) { return attribute_or<int64_t>(node, "embed_mode", 1) != 0; }

std::string_view cache_of(const FileNode& node) {
  return attribute_or<onnx::FileBytes>(node, "ep_cache_context", {}).bytes;
}

void expect_owner(const FileNode& node, const AddedProviders& providers) {
  const std::string source = text_of(node, "source");
  if (!source.starts_with(kSourcePrefix)) {
    fail<UnsupportedError>(
        "no provider owns its source '{}', so the model was compiled for another runtime; open the "
        "model that it was compiled from",
        source);
  }
  const std::string name = source.substr(kSourcePrefix.size());
  if (name != "cpu" && find_provider(providers, name) == nullptr) {
    fail<UnsupportedError>(
        "no provider owns its source '{}', so the model was compiled for another runtime, which "
        "had the provider '{}'; add that provider to the session",
        source, name);
  }
}

// Beside the model's name, as in a Hugging Face cache, or else beside what that name links to, as
// with current.onnx -> v2/model.onnx.
std::filesystem::path find_payload(const onnx::Storage& storage, const std::string& location) {
  constexpr int kMaxLinks = 40;  // As in Linux.
  std::filesystem::path beside = *storage.folder() / location;
  std::error_code error;
  if (std::filesystem::exists(beside, error)) return beside;
  std::filesystem::path model = storage.model().file->path();
  for (int links = 0; links < kMaxLinks; ++links) {
    model = model.parent_path() / std::filesystem::read_symlink(model, error);
    if (error) break;
    std::filesystem::path path = model.parent_path() / location;
    if (std::filesystem::exists(path, error)) return path;
  }
  return beside;
}

class Consumer {
 public:
  Consumer(std::shared_ptr<const onnx::Model> model, bool copy)
      : result_(std::move(model)), storage_(*result_.file->storage), copy_(copy) {}

  Consumed run(const AddedProviders& providers) && {
    for_contexts([&](const FileNode& node) { expect_owner(node, providers); });
    for_contexts([&](const FileNode& node) {
      if (is_primary(node)) restore_primary(node);
    });
    for_contexts([&](const FileNode& node) {
      if (!is_primary(node)) resolve_reference(node);
    });
    if (!is_one_model()) {
      for (OpenPayload& payload : result_.payloads) payload.salt = payload.reader->digest();
    }
    return std::move(result_);
  }

 private:
  template <class Work>
  void for_contexts(const Work& work) const {
    for (const FileNode& node : result_.file->nodes) {
      try {
        if (is_context(node)) work(node);
      } catch (Error& error) {
        error.add_context(fmt::format("node '{}' (EPContext)", node.name));
        throw;
      }
    }
  }

  // Whether all its large constants come from one source, among which their keys are unique.
  bool is_one_model() const {
    const auto is_large = [](const onnx::FileValue& value) {
      return value.initializer && value.initializer->size() > Constant::kSmall;
    };
    return result_.payloads.size() == 1 && result_.handled.size() == result_.file->nodes.size() &&
           std::ranges::none_of(result_.file->values, is_large);
  }

  onnx::Extent map_payload(const std::string& location) {
    if (!onnx::stays_in_folder(location)) {
      fail<ModelError>(
          "its payload is at '{}', which is not a path inside the model's folder; keep the payload "
          "beside the model, under a relative path without '..'",
          location);
    }
    if (!storage_.folder()) {
      fail<ModelError>(
          "its payload is the file '{}', which a model given as bytes cannot reach; give the "
          "model's path, or compile it with the payload embedded",
          location);
    }
    const std::filesystem::path path = find_payload(storage_, location);
    try {
      auto file = std::make_shared<const os::MappedFile>(path);
      result_.payload_files.push_back(file->path());
      return {file->bytes(), 0, file};
    } catch (const InputError& error) {
      fail<MissingPayload>(
          "its payload '{}' is missing, and must be copied along with the model: {}", path.string(),
          error.what());
    }
  }

  size_t open_payload(const FileNode& node) {
    const std::optional<std::string> location = payload_location(node);
    onnx::Extent extent = location ? map_payload(*location) : storage_.model();
    if (!location) extent.bytes = cache_of(node);
    const std::string label = location
                                  ? fmt::format("the payload '{}'", extent.file->path().string())
                                  : "the embedded payload";
    const payload::Header header = payload::read_header(extent.bytes, label);
    std::vector<OpenPayload>& payloads = result_.payloads;
    for (size_t i = 0; i < payloads.size(); ++i) {
      if (payloads[i].reader->digest() == header.digest) return i;
    }
    payloads.push_back(
        {std::make_shared<payload::Reader>(std::move(extent), header, label, copy_)});
    return payloads.size() - 1;
  }

  // Returns whether the payload holds the node's partition.
  bool resolve_in(const FileNode& node, size_t index) {
    const std::string name = text_of(node, "partition_name");
    for (const auto& partition : result_.payloads[index].reader->directory().partitions) {
      if (partition.name != name || partition.source != text_of(node, "source")) continue;
      result_.contexts[node.name] = {index, &partition};
      result_.handled.push_back(node.name);
      return true;
    }
    return false;
  }

  void restore_primary(const FileNode& node) {
    if (resolve_in(node, open_payload(node))) return;
    fail<ModelError>(
        "its payload belongs to another model, as it has no partition '{}'; copy the payload that "
        "was compiled with this one",
        text_of(node, "partition_name"));
  }

  void resolve_reference(const FileNode& node) {
    for (size_t i = 0; i < result_.payloads.size(); ++i) {
      if (resolve_in(node, i)) return;
    }
    fail<ModelError>(
        "it is a reference with no primary: no payload in the model has the partition '{}' of "
        "'{}'; keep the node with main_context = 1, or compile the model again",
        text_of(node, "partition_name"), text_of(node, "source"));
  }

  Consumed result_;
  const onnx::Storage& storage_;
  bool copy_;
};

}  // namespace

std::shared_ptr<const onnx::Model> Consumed::source() const {
  if (contexts.empty()) return file;
  const os::Lock lock(*mutex_);
  if (source_ == nullptr) source_ = source_model(*this);
  return source_;
}

onnx::Signature Consumed::signature() const {
  const auto hides_default = [](const FileNode& node) {
    return is_context(node) && std::ranges::count(node.inputs, "") > 0;
  };
  return (std::ranges::any_of(file->nodes, hides_default) ? source() : file)->signature;
}

std::optional<std::string> payload_location(const FileNode& node) {
  if (!is_context(node) || !is_primary(node) || is_embedded(node)) return std::nullopt;
  return std::string(cache_of(node));
}

std::string precision_note(Precision precision) {
  return "precision=" + std::string(to_string(precision));
}

Precision Consumed::precision_for(Precision asked) const {
  if (asked != Precision::kModel || contexts.empty()) return asked;
  for (const Precision precision : {Precision::kBf16, Precision::kFp16, Precision::kTf32}) {
    const auto agrees = [&](const FileNode& node) {
      return !is_context(node) || text_of(node, "notes") == precision_note(precision);
    };
    if (std::ranges::all_of(file->nodes, agrees)) return precision;
  }
  return asked;
}

Consumed consume(std::shared_ptr<const onnx::Model> model, const AddedProviders& providers,
                 bool copy) {
  for (int misses = 0; std::ranges::any_of(model->nodes, is_context);) {
    const onnx::Extent extent = model->storage->model();
    try {
      return Consumer(model, copy).run(providers);
    } catch (Error& error) {
      // A compiler may have replaced the model, and removed its payload, since it was read. The
      // same bytes get a second try too, as another may have put both back.
      if (dynamic_cast<const MissingPayload*>(&error) != nullptr) {
        model = onnx::read_model(extent.file->path());
        misses = model->storage->model().bytes == extent.bytes ? misses + 1 : 0;
        if (misses < 2) continue;
      }
      error.add_context(
          extent.file ? fmt::format("cannot load the model '{}'", extent.file->path().string())
                      : "cannot load the model from bytes");
      throw;
    }
  }
  return Consumed(std::move(model));
}

}  // namespace ridgeline::compiled
