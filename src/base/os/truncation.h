// Survives a file that is truncated while it is being read through a mapping, which is otherwise a
// bus error that ends the process.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

namespace ridgeline::os {

// Until `work` ends, any thread reads zeros where a file that `work` has mapped is cut off. It then
// throws ModelError. Other bus errors go to the program's own handler, which is put back at the
// end.
void surviving_truncation(const std::function<void()>& work);

// For MappedFile.
void note_mapping(std::string_view bytes, const std::filesystem::path& path);
void forget_mapping(std::string_view bytes);

}  // namespace ridgeline::os
