// Letting other Python threads run during a call into the library.
#pragma once

#include <nanobind/nanobind.h>

namespace ridgeline::python {

template <class Work>
auto without_gil(const Work& work) {
  const nanobind::gil_scoped_release released;
  return work();
}

}  // namespace ridgeline::python
