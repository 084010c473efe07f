// The ridge solver's part of ridgeline._core.
#pragma once

#include <nanobind/nanobind.h>

namespace ridgeline::python {

void define_solver(nanobind::module_& module);

}  // namespace ridgeline::python
