// Files that are compiled into the library. cmake/Embed.cmake defines a function that lists each
// set of them, in order of name, and the code that reads a set declares that function.
#pragma once

#include <span>
#include <string_view>

namespace ridgeline {

struct EmbeddedFile {
  std::string_view name;  // Its path within the set's folder.
  std::string_view text;
};

}  // namespace ridgeline
