// Whether a person is watching a stream.
#pragma once

#include <unistd.h>

#include <cstdio>

namespace ridgeline::os {

inline bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

}  // namespace ridgeline::os
