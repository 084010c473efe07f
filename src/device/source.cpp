#include "device/source.h"

#include <algorithm>
#include <map>

#include "base/embedded.h"
#include "base/fail.h"
#include "base/os/mapped_file.h"

namespace ridgeline {

std::span<const EmbeddedFile> device_files();

namespace {

constexpr std::string_view kExtension = ".toml";

}  // namespace

bool is_path(std::string_view name) {
  return name.ends_with(kExtension) || name.find('/') != std::string_view::npos;
}

std::vector<std::string> embedded_names(std::string_view folder) {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : device_files()) {
    const size_t start = file.name.rfind('/') + 1;
    if (file.name.substr(0, start) != folder) continue;
    names.emplace_back(file.name.substr(start, file.name.size() - start - kExtension.size()));
  }
  return names;
}

Source read_embedded(std::string_view folder, std::string_view name) {
  const std::string path = fmt::format("{}{}{}", folder, name, kExtension);
  // Every session reads several. A copy for each thread needs no lock, which a fork could catch
  // held.
  thread_local std::map<std::string, TomlValue> parsed;
  if (!parsed.contains(path)) {
    const auto file = std::ranges::find(device_files(), path, &EmbeddedFile::name);
    parsed.emplace(path, TomlValue::parse(file->text, "devices/" + path));
  }
  return {std::string(name), path, {}, parsed.at(path)};
}

Source read_source(const std::filesystem::path& path) {
  std::unique_ptr<os::MappedFile> file;
  try {
    file = std::make_unique<os::MappedFile>(path);
  } catch (Error& error) {
    error.add_context(path.string());
    throw;
  }
  std::error_code ignored;
  return {path.stem().string(), std::filesystem::canonical(path, ignored).string(),
          path.parent_path(), TomlValue::parse(file->bytes(), path.string())};
}

Source read_referenced(const TomlValue& reference, const Source& from) {
  const std::filesystem::path path = from.folder / reference.text();
  try {
    return read_source(path);
  } catch (const InputError& error) {
    reference.refuse(error.what());
  }
}

void follow(std::vector<Source>& chain, Source next, const TomlValue& reference) {
  if (std::ranges::count(chain, next.identity, &Source::identity) > 0) {
    std::string cycle;
    for (const Source& source : chain) cycle += source.name + " -> ";
    reference.refuse(fmt::format("this makes a cycle ({}{}); name another", cycle, next.name));
  }
  if (chain.size() == kMaxInheritance) {
    reference.refuse(fmt::format("a chain may have {} files; merge some", kMaxInheritance));
  }
  chain.push_back(std::move(next));
}

}  // namespace ridgeline
