#include "base/os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include "base/fail.h"
#include "base/os/memory.h"
#include "base/os/truncation.h"

namespace ridgeline::os {
namespace {

[[noreturn]] void fail_to_read(int code) {
  if (code == ENOENT) fail<InputError>("there is no such file; check the path");
  fail<InputError>("it cannot be read ({}); check the path and its permissions",
                   std::generic_category().message(code));
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  if (path.native().find('\0') != std::string::npos) fail_to_read(EINVAL);
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_to_read(errno);
  const std::unique_ptr<const int, void (*)(const int*)> closer(
      &descriptor, [](const int* open) { close(*open); });

  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_to_read(errno);
  if (S_ISDIR(status.st_mode)) fail<InputError>("it is a directory; name the file inside it");
  if (!S_ISREG(status.st_mode)) fail<InputError>("it is not a regular file; save it to one first");
  std::error_code error;
  path_ = std::filesystem::absolute(path, error);
  if (error) fail_to_read(error.value());
  device_ = status.st_dev;
  inode_ = status.st_ino;
  modified_seconds_ = status.st_mtim.tv_sec;
  modified_nanoseconds_ = status.st_mtim.tv_nsec;

  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) fail_to_read(errno);
  bytes_ = {static_cast<const char*>(data), size};
  note_mapping(bytes_, path_);
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  forget_mapping(bytes_);
  munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

bool MappedFile::was_modified() const {
  struct stat status{};
  return stat(path_.c_str(), &status) == 0 && status.st_dev == device_ && status.st_ino == inode_ &&
         (static_cast<size_t>(status.st_size) != bytes_.size() ||
          status.st_mtim.tv_sec != modified_seconds_ ||
          status.st_mtim.tv_nsec != modified_nanoseconds_);
}

void MappedFile::release(std::string_view part) const {
  if (part.empty()) return;
  // A fault may map as much as a huge page of the file around it, so that much goes on both sides.
  // A reader of the neighbours simply faults them back.
  const auto offset = static_cast<size_t>(part.data() - bytes_.data());
  const size_t start = offset / kHugePage * kHugePage;
  const size_t end =
      std::min((offset + part.size()) / kHugePage * kHugePage + kHugePage, bytes_.size());
  madvise(const_cast<char*>(bytes_.data() + start), end - start, MADV_DONTNEED);
}

}  // namespace ridgeline::os
