#include "api/workload.h"

#include <algorithm>
#include <set>

#include "api/flow/explain.h"
#include "api/generated_inputs.h"
#include "api/stateful/ports.h"
#include "base/fail.h"
#include "base/names.h"
#include "ops/pieces.h"

namespace ridgeline {
namespace {

// For an open size that is not a batch: long enough to be typical of text, and valid for images.
constexpr int64_t kAssumedSize = 128;

// Calls `visit(name, axis)` for each named dimension of an input.
template <class Visitor>
void for_each_symbol(const onnx::Declaration& input, const Visitor& visit) {
  for (size_t axis = 0; axis < input.type.shape.size(); ++axis) {
    if (const auto name = input.type.shape[axis].symbol_name()) visit(*name, axis);
  }
}

void check_dims(const InputTable& table, const std::map<std::string, int64_t>& dims) {
  std::set<std::string> known;
  for (size_t i = 0; i < table.size(); ++i) {
    for (const Dim& dim : table[i].type.shape) dim.collect_symbols(known);
  }
  for (const auto& [name, size] : dims) {
    if (!known.contains(name)) {
      throw InputError(unknown_name_message("dimension", name, {known.begin(), known.end()}));
    }
    if (size < 0) fail<InputError>("dimension '{}' cannot be {}; give a size from 0", name, size);
  }
}

// A tensor without data, or for a sequence one such item.
Tensor stand_in_for(const onnx::Declaration& input, Sizes shape) {
  const Tensor tensor = Tensor::borrow(input.type.dtype, std::move(shape), nullptr);
  return input.type.is_sequence() ? Tensor::sequence(tensor.dtype(), {tensor}) : tensor;
}

// A caller who has not opened the model cannot tell whether a list of arrays is a sequence or the
// rows of one tensor. Returns the latter if that is what the input takes.
Tensor as_declared(const onnx::Declaration& input, const Tensor& given) {
  if (!given.is_sequence() || input.type.is_sequence() || given.items().empty()) return given;
  const std::vector<Tensor>& rows = given.items();
  Sizes shape = rows[0].shape();
  if (std::ranges::any_of(rows, [&](const Tensor& row) { return row.shape() != shape; }))
    return given;
  shape.insert(shape.begin(), std::ssize(rows));
  return ops::join_pieces(rows, 0, given.dtype(), std::move(shape));
}

// The inputs whose shapes the workload states, and the dimensions that follow from them.
ExampleCall stated_part(const InputTable& table, const Workload& workload) {
  ExampleCall call{{}, {.sizes = workload.dims}};
  for (const auto& [name, given] : workload.inputs) {
    call.inputs.set(name, as_declared(table[table.index_of(name)], given));
  }
  for (const auto& [name, shape] : workload.shapes) {
    if (workload.inputs.find(name) != nullptr) {
      fail<InputError>("input '{}' is given both as a tensor and as a shape; drop one", name);
    }
    call.inputs.set(name, stand_in_for(table[table.index_of(name)], shape));
  }
  const Arguments arguments = table.match(call.inputs);
  for (size_t i = 0; i < table.size(); ++i) {
    if (arguments[i] == nullptr || arguments[i]->is_none() || arguments[i]->is_sequence()) continue;
    for_each_symbol(table[i], [&](const std::string& name, size_t axis) {
      const int64_t size = arguments[i]->shape()[axis];
      const auto stated = workload.dims.find(name);
      if (stated != workload.dims.end() && stated->second != size) {
        fail<InputError>("dimension '{}' is given as {}, but input '{}' makes it {}; drop one",
                         name, stated->second, table[i].name, size);
      }
      call.dims.sizes.emplace(name, size);
    });
  }
  return call;
}

// Adds the other inputs. An open size is 1 on a first axis and `assumed_size` elsewhere. A call
// that has inputs is taken to leave an optional out on purpose.
ExampleCall completed(const Engine& engine, ExampleCall call, int64_t assumed_size) {
  const bool adds_optionals = call.inputs.empty();
  for (size_t i = 0; i < engine.inputs().size(); ++i) {
    const onnx::Declaration& input = engine.inputs()[i];
    if (!engine.requires_input(i) || call.inputs.find(input.name) != nullptr) continue;
    if (input.type.is_optional() && !adds_optionals) continue;
    if (!input.type.has_rank) {
      fail<InputError>("the file gives input '{}' no shape; pass its shape or the input itself",
                       input.name);
    }
    for_each_symbol(input, [&](const std::string& name, size_t axis) {
      if (call.dims.sizes.emplace(name, axis == 0 ? 1 : assumed_size).second) {
        call.dims.assumed.push_back(name);
      }
    });
    const Bindings bindings(call.dims.sizes.begin(), call.dims.sizes.end());
    call.inputs.set(input.name, stand_in_for(input, evaluate(input.type.shape, bindings)));
  }
  return call;
}

std::optional<stateful::Ports> ports_of_masked_decoder(const Engine& engine) {
  try {
    stateful::Ports ports = stateful::find_ports(engine.model(), {});
    if (ports.mask && !ports.fixed_length) return ports;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// As completed(), but a mask whose length has a name of its own covers the past and the new tokens.
ExampleCall completed_for_decoder(const Engine& engine, const stateful::Ports& ports,
                                  ExampleCall stated, int64_t assumed_size) {
  ExampleCall call = completed(engine, stated, assumed_size);
  const InputTable& table = engine.inputs();
  const stateful::Pair& pair = *std::ranges::find(ports.pairs, true, &stateful::Pair::grows);
  const Tensor* past = call.inputs.find(pair.input_name);
  const Tensor* tokens = call.inputs.find(ports.tokens_name);
  const Dim& length = table[*ports.mask].type.shape[1];
  const std::optional<std::string> name = length.symbol_name();
  if (past == nullptr || tokens == nullptr || !name || stated.dims.sizes.contains(*name) ||
      length == table[pair.input].type.shape[*pair.length_axis] ||
      length == table[ports.tokens].type.shape[ports.token_axis]) {
    return call;
  }
  stated.dims.sizes[*name] = past->shape()[*pair.length_axis] + tokens->shape()[ports.token_axis];
  stated.dims.assumed.push_back(*name);
  return completed(engine, std::move(stated), assumed_size);
}

}  // namespace

ExampleCall outline_call(const Engine& engine, const Workload& workload) {
  check_dims(engine.inputs(), workload.dims);
  const ExampleCall stated = stated_part(engine.inputs(), workload);
  const auto first_that_fits = [&](const auto& call_of) -> std::optional<ExampleCall> {
    const Variant* general = engine.general();
    // The model may bound a size, as a table of positions does.
    for (int64_t size = kAssumedSize; general != nullptr && size >= 1; size /= 2) {
      ExampleCall call = call_of(size);
      if (general->bind(engine.inputs().match(call.inputs))) return call;
    }
    return std::nullopt;
  };
  const auto uniform = [&](int64_t size) { return completed(engine, stated, size); };
  if (std::optional<ExampleCall> call = first_that_fits(uniform)) return std::move(*call);

  const std::optional<stateful::Ports> ports = ports_of_masked_decoder(engine);
  if (!ports) return uniform(kAssumedSize);
  const auto related = [&](int64_t size) {
    return completed_for_decoder(engine, *ports, stated, size);
  };
  return first_that_fits(related).value_or(related(kAssumedSize));
}

ExampleCall generate_call(const Engine& engine, const Workload& workload) {
  ExampleCall call = outline_call(engine, workload);
  const auto is_given = [&](const auto& input) { return workload.inputs.find(input.first); };
  if (std::ranges::all_of(call.inputs, is_given)) return call;

  BoundCall bound = engine.bind(call.inputs);
  const Graph whole = bound.variant ? engine.import(bound.variant->import_options) : Graph();
  const std::shared_ptr<const Variant> segment =
      bound.variant ? nullptr : flow::first_segment(engine, call.inputs, bound.bindings);
  const Graph& graph = segment ? segment->plan->graph : whole;
  TensorMap inputs = call.inputs;
  for (const auto& input : call.inputs) {
    if (is_given(input)) continue;
    const bool is_sequence = input.second.is_sequence();
    const Tensor& outline = is_sequence ? input.second.items()[0] : input.second;
    const Tensor made =
        generate_input(graph, bound.bindings, input.first, outline.dtype(), outline.shape());
    inputs.set(input.first, is_sequence ? Tensor::sequence(made.dtype(), {made}) : made);
  }
  call.inputs = std::move(inputs);
  return call;
}

}  // namespace ridgeline
