#include "runtime/compiled/destination.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"
#include "base/os/staged_file.h"
#include "formats/onnx/reader.h"
#include "runtime/compiled/consume.h"

namespace ridgeline::compiled {

namespace fs = std::filesystem;

namespace {

std::vector<std::string> payloads_named_by(const fs::path& path) {
  if (std::error_code unused; !fs::is_regular_file(path, unused)) return {};
  std::shared_ptr<const onnx::Model> model;
  try {
    model = onnx::read_model(path);
  } catch (const Error&) {
    return {};  // It is no model.
  }
  std::vector<std::string> locations;
  for (const onnx::FileNode& node : model->nodes) {
    if (auto location = payload_location(node)) locations.push_back(std::move(*location));
  }
  return locations;
}

}  // namespace

Destination::Destination(fs::path model, std::vector<fs::path> sources)
    : model_(std::move(model)), sources_(std::move(sources)) {
  std::error_code unused;
  const fs::file_status status = fs::status(model_, unused);
  if (!model_.has_filename() || model_.native().find('\0') != std::string::npos ||
      (fs::exists(status) && !fs::is_regular_file(status))) {
    fail<InputError>(
        "cannot compile to '{}': it is no regular file; name one, such as model_ctx.onnx",
        model_.string());
  }
  if (is_source(model_)) {
    fail<InputError>("cannot compile to '{}': that would overwrite the source; choose another name",
                     model_.string());
  }
}

bool Destination::is_source(const fs::path& path) const {
  return std::ranges::any_of(sources_, [&](const fs::path& source) {
    std::error_code unused;
    return fs::equivalent(path, source, unused);
  });
}

std::string Destination::payload_name(uint64_t digest) const {
  const fs::path stem = model_.extension() == ".onnx" ? model_.stem() : model_.filename();
  return fmt::format("{}.{:016x}.bin", stem.string(), digest);
}

// Those that the file now at the destination names, and that were written for this destination.
std::vector<fs::path> Destination::payloads_in_use() const {
  std::vector<fs::path> paths;
  for (const std::string& location : payloads_named_by(model_)) {
    const std::string suffix = fs::path(location).stem().extension().string();
    uint64_t digest = 0;
    if (!suffix.empty()) std::from_chars(&suffix[1], suffix.data() + suffix.size(), digest, 16);
    if (location == payload_name(digest)) paths.push_back(model_.parent_path() / location);
  }
  return paths;
}

// Whether a model in the folder names it, such as a copy that was kept to roll back to.
bool Destination::is_wanted(const fs::path& payload) const {
  const fs::path folder = model_.has_parent_path() ? model_.parent_path() : ".";
  std::error_code error;
  for (fs::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    const std::string name = file->path().filename().string();
    if (name.find(".onnx") == std::string::npos && !name.starts_with(model_.stem().string())) {
      continue;
    }
    for (const std::string& location : payloads_named_by(file->path())) {
      if (std::error_code unused; fs::equivalent(folder / location, payload, unused)) return true;
    }
  }
  return static_cast<bool>(error);
}

void Destination::write(const std::vector<std::string_view>& model,
                        const std::vector<std::string_view>& payload, uint64_t digest) const {
  // Otherwise one compiler could remove the payload that another is about to switch to.
  const os::FolderLock lock(model_.parent_path());
  const std::vector<fs::path> replaced = payloads_in_use();
  const fs::path payload_path =
      payload.empty() ? fs::path() : model_.parent_path() / payload_name(digest);
  const uint64_t tag = Hasher().add(model_.filename().string()).value();

  std::optional<os::StagedFile> staged_payload;
  if (!payload.empty()) staged_payload.emplace(payload_path, payload, tag + 1, model_);
  os::StagedFile staged_model(model_, model, tag, model_);
  if (staged_payload) {
    staged_payload->commit();
    lock.sync();
  }
  staged_model.commit();
  lock.sync();

  for (const fs::path& path : replaced) {
    std::error_code unused;  // One that stays behind does no harm.
    if (path != payload_path && !is_source(path) && !is_wanted(path)) fs::remove(path, unused);
  }
}

}  // namespace ridgeline::compiled
