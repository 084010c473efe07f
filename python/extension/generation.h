// State and Generator.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>

namespace ridgeline::python {

// `poll` is for RunOptions.
void define_generation(nanobind::module_& module, const std::function<void()>& poll);

}  // namespace ridgeline::python
