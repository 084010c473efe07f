// Replacing a compiled model so that, whenever the process dies, the old one or the new one is
// whole.
//
// Two files cannot be renamed at once. So a payload's name holds a hash of its contents: the new
// one appears beside the old, renaming the model switches over, and only then does the old one go.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline::compiled {

class Destination {
 public:
  // `sources` are the files of the model that is compiled. Throws InputError if `model` is one.
  Destination(std::filesystem::path model, std::vector<std::filesystem::path> sources);

  // In the model's folder.
  std::string payload_name(uint64_t digest) const;

  // Each file is its parts in order. Without `payload` there is only the model. Throws
  // ResourceError if space runs out, and InputError if the folder cannot be written.
  void write(const std::vector<std::string_view>& model,
             const std::vector<std::string_view>& payload, uint64_t digest) const;

 private:
  bool is_source(const std::filesystem::path& path) const;
  std::vector<std::filesystem::path> payloads_in_use() const;
  bool is_wanted(const std::filesystem::path& payload) const;

  std::filesystem::path model_;
  std::vector<std::filesystem::path> sources_;
};

}  // namespace ridgeline::compiled
