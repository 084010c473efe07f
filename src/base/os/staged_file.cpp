#include "base/os/staged_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "base/fail.h"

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
int write_parts(std::FILE* file, std::initializer_list<std::string_view> parts) {
  bool ok = true;
  for (const std::string_view part : parts) {
    ok = ok && (part.empty() || std::fwrite(part.data(), part.size(), 1, file) == 1);
  }
  const int code = ok && std::fflush(file) == 0 && fsync(fileno(file)) == 0 ? 0 : errno;
  return std::fclose(file) != 0 && code == 0 ? errno : code;
}

}  // namespace

StagedFile::StagedFile(std::filesystem::path target, std::initializer_list<std::string_view> parts)
    : target_(std::move(target)),
      staging_(target_.parent_path() / fmt::format(".partial-{:08x}", std::random_device()())) {
  // The one way in which renaming is likely to fail, found before any file of a set is committed.
  if (std::error_code unused; std::filesystem::is_directory(target_, unused)) {
    fail_to_write(target_, EISDIR);
  }
  std::FILE* file = std::fopen(staging_.c_str(), "wbxe");
  if (file == nullptr) fail_to_write(target_, errno);
  if (const int code = write_parts(file, parts); code != 0) {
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

}  // namespace ridgeline::os
