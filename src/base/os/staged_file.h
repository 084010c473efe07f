// Writing a file so that it appears whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace ridgeline::os {

// The bytes go to a hidden file beside the target, which takes the target's name on commit() and is
// removed otherwise. Errors name the target: ResourceError if space ran out, and else InputError.
class StagedFile {
 public:
  // Writes the parts one after another, and waits until they are on the disk. The file gets the
  // permissions of the one that it replaces.
  StagedFile(const std::filesystem::path& target, const std::vector<std::string_view>& parts);

  // The same under a hidden name made from `tag`, so that it replaces what a killed process left
  // there. Those who share a tag must take turns: see FolderLock. The permissions are those of
  // `like`, if that exists.
  StagedFile(std::filesystem::path target, const std::vector<std::string_view>& parts, uint64_t tag,
             const std::filesystem::path& like);
  ~StagedFile();
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;

  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path staging_;  // Empty once committed.
};

// Keeps other threads and processes that lock the same folder waiting, until it ends or its process
// does. Throws InputError if the folder cannot be opened.
class FolderLock {
 public:
  explicit FolderLock(std::filesystem::path folder);
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  // Waits until the names committed so far are on the disk.
  void sync() const;

 private:
  std::filesystem::path folder_;
  int descriptor_;
};

}  // namespace ridgeline::os
