#include "base/os/staged_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/os/memory.h"

namespace ridgeline::os {
namespace {

[[noreturn]] void fail_to_write(const std::filesystem::path& path, int code) {
  const std::string problem =
      fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(code));
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) {
    fail<ResourceError>("{}; free some space or choose another folder", problem);
  }
  fail<InputError>("{}; choose another folder", problem);
}

// Returns errno, or 0. Closes the file.
int write_parts(std::FILE* file, const std::vector<std::string_view>& parts, std::byte* buffer) {
  // Written in whole huge pages, a file is cached in them too, and then maps with few faults.
  bool ok = std::setvbuf(file, reinterpret_cast<char*>(buffer), _IOFBF, kHugePage) == 0;
  for (const std::string_view part : parts) {
    ok = ok && (part.empty() || std::fwrite(part.data(), part.size(), 1, file) == 1);
  }
  const int code = ok && std::fflush(file) == 0 && fsync(fileno(file)) == 0 ? 0 : errno;
  return std::fclose(file) != 0 && code == 0 ? errno : code;
}

}  // namespace

StagedFile::StagedFile(const std::filesystem::path& target,
                       const std::vector<std::string_view>& parts)
    : StagedFile(target, parts, uint64_t{std::random_device()()} << 32 | getpid(), target) {}

StagedFile::StagedFile(std::filesystem::path target, const std::vector<std::string_view>& parts,
                       uint64_t tag, const std::filesystem::path& like)
    : target_(std::move(target)),
      staging_(target_.parent_path() / fmt::format(".partial-{:016x}", tag)) {
  // The one way in which renaming is likely to fail, found before any file of a set is committed.
  if (std::error_code unused; std::filesystem::is_directory(target_, unused)) {
    fail_to_write(target_, EISDIR);
  }
  const std::shared_ptr<std::byte> buffer = allocate(kHugePage);
  unlink(staging_.c_str());
  std::FILE* file = std::fopen(staging_.c_str(), "wbxe");
  if (file == nullptr) fail_to_write(target_, errno);
  if (struct stat old{}; stat(like.c_str(), &old) == 0) fchmod(fileno(file), old.st_mode & 0777);
  if (const int code = write_parts(file, parts, buffer.get()); code != 0) {
    unlink(staging_.c_str());
    fail_to_write(target_, code);
  }
}

StagedFile::~StagedFile() {
  if (!staging_.empty()) unlink(staging_.c_str());
}

void StagedFile::commit() {
  if (std::rename(staging_.c_str(), target_.c_str()) != 0) fail_to_write(target_, errno);
  staging_.clear();
}

FolderLock::FolderLock(std::filesystem::path folder)
    : folder_(folder.empty() ? "." : std::move(folder)),
      descriptor_(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_to_write(folder_, errno);
  while (flock(descriptor_, LOCK_EX) != 0) {
    if (const int code = errno; code != EINTR) {
      close(descriptor_);
      fail_to_write(folder_, code);
    }
  }
}

FolderLock::~FolderLock() {
  flock(descriptor_, LOCK_UN);  // Closing is not enough if a forked child shares the descriptor.
  close(descriptor_);
}

void FolderLock::sync() const {
  // Some file systems have nothing to flush for a folder, and say so with EINVAL.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write(folder_, errno);
}

}  // namespace ridgeline::os
