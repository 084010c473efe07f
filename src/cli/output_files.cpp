#include "cli/output_files.h"

#include <cctype>
#include <deque>
#include <set>

#include "base/fail.h"
#include "base/os/staged_file.h"
#include "formats/npy.h"

namespace ridgeline::cli {
namespace {

constexpr size_t kMaxStem = 200;  // File systems allow 255 bytes in all.

// Holds no separator, and starts neither a hidden file nor something that reads as a flag.
std::string plain_stem(const std::string& name) {
  std::string stem = name.empty() ? "_" : name.substr(0, kMaxStem);
  for (size_t i = 0; i < stem.size(); ++i) {
    const bool is_inner_mark = i > 0 && (stem[i] == '.' || stem[i] == '-');
    if (std::isalnum(static_cast<unsigned char>(stem[i])) == 0 && !is_inner_mark) stem[i] = '_';
  }
  return stem;
}

std::vector<std::string> distinct_stems(const TensorMap& outputs) {
  std::set<std::string> taken;  // A name that is plain already keeps its file.
  for (const auto& [name, tensor] : outputs) {
    if (plain_stem(name) == name) taken.insert(name);
  }
  std::vector<std::string> stems;
  for (const auto& [name, tensor] : outputs) {
    const std::string base = plain_stem(name);
    std::string stem = base;
    for (int number = 2; base != name && !taken.insert(stem).second; ++number) {
      stem = fmt::format("{}-{}", base, number);
    }
    stems.push_back(stem);
  }
  return stems;
}

}  // namespace

std::vector<SavedTensor> save_outputs(const TensorMap& outputs,
                                      const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    fail<InputError>("cannot create the folder {}: {}; choose another", folder.string(),
                     error.message());
  }
  const std::vector<std::string> stems = distinct_stems(outputs);
  std::vector<SavedTensor> saved;
  std::deque<os::StagedFile> files;
  for (const auto& [name, tensor] : outputs) {
    const std::filesystem::path path = folder / (stems[saved.size()] + ".npy");
    const std::string header = npy::header_of(tensor);
    const std::string_view elements(static_cast<const char*>(tensor.data()), tensor.byte_size());
    files.emplace_back(path, std::initializer_list<std::string_view>{header, elements});
    saved.push_back({{name, tensor.dtype(), tensor.shape()}, path.string()});
  }
  for (os::StagedFile& file : files) file.commit();
  return saved;
}

}  // namespace ridgeline::cli
