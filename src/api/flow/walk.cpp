#include "api/flow/walk.h"

#include <algorithm>
#include <utility>

#include "api/engine.h"
#include "api/timing.h"
#include "base/fail.h"
#include "base/os/memory.h"
#include "runtime/interrupt.h"

namespace ridgeline::flow {
namespace {

// Stands for each open size while a model is prepared. No plan depends on it.
constexpr int64_t kAnySize = 128;

}  // namespace

void Walk::check_interrupt() const {
  if (interrupt_ != nullptr) interrupt_->check();
}

uint64_t Walk::memory_limit() const {
  static const uint64_t physical = os::physical_memory_bytes();
  return engine_.options().memory_limit.value_or(physical);
}

Held Walk::hold_argument(const onnx::Declaration& input, const Tensor& tensor) {
  Shape shape = input.type.has_rank ? input.type.shape : Shape(tensor.shape().size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = tensor.shape()[axis];
    if (input.type.has_rank && shape[axis].is_constant()) continue;
    const std::optional<std::string> name = shape[axis].symbol_name();
    // A call may give two dimensions of one name different sizes.
    if (!name || !symbols_.adopt(*name, size))
      shape[axis] = symbols_.fresh(input.name + ".shape", axis, size);
  }
  const bool has_data = computes() || tensor.data() != nullptr;
  return hold({tensor.dtype(), std::move(shape)}, has_data ? tensor : Tensor());
}

std::vector<Held> Walk::call(const Arguments& arguments) {
  Block& block = engine_.main_block();
  engine_.inputs().require(block.used_inputs(), arguments);
  std::vector<Held> inputs(arguments.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (arguments[i] != nullptr) inputs[i] = hold_argument(engine_.inputs()[i], *arguments[i]);
  }
  return run(block, std::move(inputs));
}

void Walk::prepare() {
  Block& block = engine_.main_block();
  std::vector<Held> inputs(engine_.inputs().size());
  for (const size_t index : block.used_inputs()) {
    const Type& type = engine_.inputs()[index].type;
    for (const Dim& dim : type.shape) {
      if (const auto name = dim.symbol_name()) symbols_.adopt(*name, kAnySize);
    }
    inputs[index] = hold(type);
  }
  try {
    run(block, std::move(inputs));
  } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a call will plan the rest.
  }
}

std::vector<Held> Walk::foresee(Block& block, std::vector<Held> inputs) {
  Walk ahead(engine_, Mode::kPrepare);
  ahead.symbols_ = symbols_;
  ahead.guess();
  std::vector<Held> outputs = ahead.run(block, std::move(inputs));
  for (Held& output : outputs) {
    Sizes sizes = ahead.symbols_.sizes_of(output);
    for (int64_t& size : sizes) size = std::max<int64_t>(size, 0);
    output = hold({output.type().dtype, to_shape(sizes)});
  }
  return outputs;
}

// Where a segment's assumptions fail, the next try knows which sizes are 1, and the last all sizes.
std::shared_ptr<const PlannedSegment> Walk::choose(Block& block, Stage& stage,
                                                   std::span<Held> values, Bindings& bindings) {
  while (true) {
    std::shared_ptr<const PlannedSegment> segment = block.segment(stage, values);
    const onnx::Segment& cut = segment->cut;
    bindings.clear();
    for (const std::string& name : segment->symbols) {
      bindings.emplace_hint(bindings.end(), name, symbols_.bindings().at(name));
    }
    const bool preparing = mode_ == Mode::kPrepare;
    if (cut.error.empty() && (preparing || segment->assumptions.hold(bindings))) return segment;
    if (preparing && cut.is_error_certain && !has_guessed_) throw ModelError(cut.error);
    const auto narrow = [&](int64_t most) {
      return std::ranges::count_if(cut.reads, [&](const onnx::Segment::Read& read) {
               return symbols_.narrow(values[read.id], most);
             }) > 0;
    };
    if (preparing || !(narrow(1) || narrow(INT64_MAX))) {
      fail<InputError>("{}; pass inputs that this node can take", cut.error);
    }
  }
}

void Walk::run_segment(const PlannedSegment& segment, const Bindings& bindings,
                       std::span<Held> values) {
  std::vector<Tensor> outputs;
  if (segment.variant != nullptr) {
    const StepObserver observer =
        trace_ != nullptr && trace_->segment ? trace_->segment(segment.variant, bindings) : nullptr;
    if (computes()) {
      std::vector<Tensor> inputs;
      inputs.reserve(segment.cut.inputs.size());
      for (const int id : segment.cut.inputs) inputs.push_back(values[id].tensor);
      outputs = engine_.execute(*segment.variant, inputs, bindings, observer, interrupt_);
    }
  }
  for (const onnx::Segment::Result& result : segment.cut.results) {
    Held& value = values[result.id];
    value.fact = result.fact;
    if (result.same_as != onnx::kAbsent) value.tensor = values[result.same_as].tensor;
    if (result.output != onnx::kAbsent && computes()) value.tensor = outputs[result.output];
  }
}

void Walk::run_node(const Dynamic& dynamic, std::span<Held> values) {
  const onnx::FileNode& node = dynamic.node;
  std::vector<Held> inputs;
  inputs.reserve(node.input_ids.size());
  for (const int id : node.input_ids) inputs.push_back(id == onnx::kAbsent ? Held{} : values[id]);
  const bool is_control = !dynamic.bodies.empty();
  const Stopwatch stopwatch;
  std::vector<Held> outputs;
  try {
    outputs = (is_control ? run_control : run_data_sized)(*this, dynamic, inputs);
  } catch (Error& error) {
    error.add_context(fmt::format("node '{}' ({})", node.name, node.type));
    throw;
  }
  if (trace_ != nullptr && trace_->node) {
    trace_->node(node, inputs, outputs, symbols_, is_control ? 0 : stopwatch.seconds());
  }
  for (size_t i = 0; i < node.output_ids.size(); ++i) {
    if (node.output_ids[i] != onnx::kAbsent) values[node.output_ids[i]] = std::move(outputs[i]);
  }
}

std::vector<Held> Walk::run(Block& block, std::vector<Held> inputs) {
  std::vector<Held> values = block.initial_values();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].fact != nullptr) values[i] = std::move(inputs[i]);
  }
  Bindings bindings;
  for (Stage* stage = block.first(); stage != nullptr;) {
    check_interrupt();
    const std::shared_ptr<const PlannedSegment> segment = choose(block, *stage, values, bindings);
    run_segment(*segment, bindings, values);
    for (const auto& [id, demand] : segment->cut.demands) {
      guess();
      symbols_.reveal(values[id], demand, block.scope() + block.model().values[id].name);
    }
    for (const onnx::FileNode* node : segment->cut.dynamic) run_node(block.dynamic(*node), values);
    for (const int id : segment->cut.spent) values[id] = {};
    stage = segment->next;
  }
  std::vector<Held> outputs;
  outputs.reserve(block.outputs().size());
  for (const int id : block.outputs()) {
    if (outputs.emplace_back(values[id]).fact == nullptr) {
      fail<ModelError>("its result '{}' is an input that was left out",
                       block.model().values[id].name);
    }
  }
  return outputs;
}

TensorMap run_model(const Engine& engine, const TensorMap& inputs, const Trace* trace,
                    Interrupt* interrupt) {
  const os::ScopedFloatMode mode(os::standard_float_mode(false));
  Walk walk(engine, Mode::kRun, trace, interrupt);
  const std::vector<Held> results = walk.call(engine.inputs().match(inputs));
  const Block& block = engine.main_block();
  TensorMap outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor tensor = walk.symbols().tensor_of(results[i]);
    const auto shares = [&](const TensorMap::Entry& other) {
      return other.second.data() == tensor.data();
    };
    if (std::ranges::any_of(inputs, shares) || std::ranges::any_of(outputs, shares)) {
      tensor = tensor.clone();
    }
    outputs.set(block.model().values[block.outputs()[i]].name, std::move(tensor));
  }
  return outputs;
}

}  // namespace ridgeline::flow
