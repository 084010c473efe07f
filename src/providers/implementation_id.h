// Identities of kernel sources, computed by the build (cmake/ImplementationIds.cmake).
#pragma once

#include <string>
#include <string_view>

namespace ridgeline {

// `source` is the kernel's main file, relative to src/providers. The hash covers that file, the
// headers that it includes and the sources behind them, the flags and the compiler.
std::string implementation_id(std::string_view source, std::string_view instructions);

// The same for every source that has a say in a plan, from the importer to the kernels.
std::string build_id();

}  // namespace ridgeline
