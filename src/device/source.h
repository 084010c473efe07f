// Finds the TOML behind a name: a file that is embedded in the build, or one of the user's.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "device/toml.h"

namespace ridgeline {

// The folders of devices/.
inline constexpr std::string_view kDeviceFolder;
inline constexpr std::string_view kClassFolder = "classes/";
inline constexpr std::string_view kCoreFolder = "cores/";

// Files that lead from one to the next, by `parent` or by `base`.
inline constexpr size_t kMaxInheritance = 32;

struct Source {
  std::string name;              // The file's, without folder and extension.
  std::string identity;          // The same however the file was named.
  std::filesystem::path folder;  // Paths in the file start here.
  TomlValue root;
};

// Whether it names a user's file rather than an embedded one.
bool is_path(std::string_view name);

std::vector<std::string> embedded_names(std::string_view folder);

// `name` must be among embedded_names().
Source read_embedded(std::string_view folder, std::string_view name);

Source read_source(const std::filesystem::path& path);

// The user's file that `reference` names in `from`. Errors name that key too.
Source read_referenced(const TomlValue& reference, const Source& from);

// Adds `next` to the files that were followed so far, refusing a cycle and too long a chain.
void follow(std::vector<Source>& chain, Source next, const TomlValue& reference);

}  // namespace ridgeline
