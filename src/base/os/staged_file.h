// Writing a file so that it appears whole or not at all.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace ridgeline::os {

// The bytes go to a hidden file beside the target, which takes the target's name on commit() and is
// removed otherwise. Errors name the target: ResourceError if space ran out, and else InputError.
class StagedFile {
 public:
  // Writes the parts one after another, and waits until they are on the disk.
  StagedFile(std::filesystem::path target, std::initializer_list<std::string_view> parts);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path staging_;  // Empty once committed.
};

}  // namespace ridgeline::os
