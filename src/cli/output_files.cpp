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

// A row of the listing. Only a tensor gets a file.
struct Listed {
  std::string name;
  std::string stem;
  Tensor value;
};

// The items of a sequence follow it as "name[0]", in "name.0.npy" and so on.
std::vector<Listed> listing_of(const TensorMap& outputs) {
  std::set<std::string> taken;  // A name that is plain already keeps its file.
  for (const auto& [name, tensor] : outputs) {
    if (plain_stem(name) == name) taken.insert(name);
  }
  const auto distinct = [&](const std::string& base) {
    std::string stem = base;
    for (int number = 2; !taken.insert(stem).second; ++number) {
      stem = fmt::format("{}-{}", base, number);
    }
    return stem;
  };
  std::vector<Listed> rows;
  for (const auto& [name, value] : outputs) {
    const std::string stem = plain_stem(name) == name ? name : distinct(plain_stem(name));
    rows.push_back({name, stem, value});
    for (size_t i = 0; value.is_sequence() && i < value.items().size(); ++i) {
      rows.push_back({fmt::format("{}[{}]", name, i), distinct(fmt::format("{}.{}", stem, i)),
                      value.items()[i]});
    }
  }
  return rows;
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
  std::vector<SavedTensor> saved;
  std::deque<os::StagedFile> files;
  for (const auto& [name, stem, value] : listing_of(outputs)) {
    if (value.is_none() || value.is_sequence()) {
      saved.push_back({{name, value.dtype(), {}, value.is_sequence()}});
      if (value.is_sequence()) saved.back().tensor.shape = {std::ssize(value.items())};
      continue;
    }
    const std::filesystem::path path = folder / (stem + ".npy");
    const auto [header, elements] = npy::contents_of(value);
    const std::string_view bytes(static_cast<const char*>(elements.data()), elements.byte_size());
    files.emplace_back(path, std::initializer_list<std::string_view>{header, bytes});
    saved.push_back({{name, value.dtype(), value.shape()}, path.string()});
  }
  for (os::StagedFile& file : files) file.commit();
  return saved;
}

}  // namespace ridgeline::cli
