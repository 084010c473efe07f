// A file mapped into memory for reading. It holds no descriptor, so a model may have thousands.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace ridgeline::os {

class MappedFile {
 public:
  // Throws InputError with the cause and the remedy, for the caller to say which file it was.
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }
  const std::filesystem::path& path() const { return path_; }

  // Whether the file was written in place since it was mapped: reading it would give other bytes,
  // or a bus error. Deleting it, or renaming another over it, does no harm.
  bool was_modified() const;

  // Takes a part of bytes() out of this process's resident memory. It stays readable.
  void release(std::string_view part) const;

 private:
  std::filesystem::path path_;
  std::string_view bytes_;
  uint64_t device_ = 0;
  uint64_t inode_ = 0;
  int64_t modified_seconds_ = 0;
  int64_t modified_nanoseconds_ = 0;
};

}  // namespace ridgeline::os
