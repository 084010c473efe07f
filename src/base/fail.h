// Throwing an error with a formatted message.
#pragma once

#include <fmt/core.h>

#include <utility>

#include "ridgeline/error.h"

namespace ridgeline {

template <class E, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ridgeline
