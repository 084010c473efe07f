#include "generation.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "convert.h"
#include "gil.h"
#include "ridgeline/generate.h"

namespace ridgeline::python {
namespace {

State new_state(const Session& session, std::optional<int64_t> capacity, const nb::dict& pairs) {
  StateOptions options{.capacity = capacity};
  for (const auto [input, output] : pairs) options.pairs[from_str(input)] = from_str(output);
  return without_gil([&] { return session.new_state(options); });
}

}  // namespace

void define_generation(nb::module_& module, const std::function<void()>& poll) {
  const nb::call_guard<nb::gil_scoped_release> released;
  nb::class_<State>(module, "State")
      .def("length", &State::length)
      .def("capacity", &State::capacity)
      .def("bytes", &State::bytes)
      .def("in_place", &State::in_place)
      .def("reset", &State::reset, released)
      .def("rewind", &State::rewind, released)
      .def("clone", &State::clone, released)
      .def("tensors", [](const State& state) {
        return to_arrays(without_gil([&] { return state.tensors(); }));
      });
  module.def("new_state", new_state, nb::arg(), nb::arg().none(), nb::arg());

  // The Python generator that wraps it holds the session and the state, and admits one thread.
  nb::class_<Generator>(module, "Generator").def("next", &Generator::next, released);
  const auto start = [poll](const Session& session, std::vector<int64_t> prompt, int64_t max_tokens,
                            double temperature, double top_p, std::optional<uint64_t> seed,
                            std::vector<int64_t> stop_tokens, State* state,
                            const CancelToken* cancel) {
    GenerateOptions options{max_tokens, temperature, top_p, seed, std::move(stop_tokens), state};
    if (cancel != nullptr) options.cancel = *cancel;
    options.poll = poll;
    return without_gil([&] { return generate(session, std::move(prompt), std::move(options)); });
  };
  const auto any = nb::arg().none();
  module.def("generate", start, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), any,
             nb::arg(), any, any);
}

}  // namespace ridgeline::python
