// Broadcasting, and the evaluation of elementwise operators, alone or as a group.
#include "ops/elementwise.h"

#include <algorithm>
#include <numeric>

#include "base/elements.h"
#include "base/view.h"
#include "ops/element_function.h"

namespace ridgeline::ops {
namespace {

// Elements that pass through a program together; few enough for its registers to stay in cache.
constexpr int64_t kBlock = 1024;

ElementLoop loop_of(const Program& program, const Program::Instruction& instruction) {
  std::vector<DType> operands;
  operands.reserve(instruction.operands.size());
  for (const int reg : instruction.operands) operands.push_back(program.dtype_of(reg));
  return instruction.op->loop(operands, instruction.dtype);
}

// Runs a program on one block of elements at a time.
class Interpreter {
 public:
  Interpreter(const Program& program, int64_t block)
      : program_(program), block_(block), storage_(program.register_count() * block) {
    for (int reg = 0; reg < program.register_count(); ++reg) {
      registers_.push_back(storage(reg));
      const Program::Instruction* writer = program.writer(reg);
      loops_.push_back(writer != nullptr && writer->op != nullptr ? loop_of(program, *writer)
                                                                  : nullptr);
      if (writer != nullptr && writer->op == nullptr) load(reg, &writer->literal, 0, block);
    }
  }

  // Contiguous elements are used where they lie.
  void load(int reg, const void* elements, int64_t stride, int64_t count) {
    if (stride != 1) {
      copy_elements(elements, stride, storage(reg), 1, count, dtype_size(program_.dtype_of(reg)));
    }
    registers_[reg] = stride == 1 ? elements : storage(reg);
  }

  void run(int64_t count) {
    for (int reg = program_.input_count(); reg < program_.register_count(); ++reg) {
      if (loops_[reg] == nullptr) continue;
      operands_.clear();
      for (const int from : program_.writer(reg)->operands) operands_.push_back(registers_[from]);
      loops_[reg](operands_.data(), storage(reg), count);
    }
  }

  const void* result(int reg) const { return registers_[reg]; }

 private:
  void* storage(int reg) { return &storage_[reg * block_]; }

  const Program& program_;
  int64_t block_;
  std::vector<uint64_t> storage_;
  std::vector<const void*> registers_;
  std::vector<ElementLoop> loops_;
  std::vector<const void*> operands_;
};

std::byte* address(const Tensor& tensor, int64_t index) {
  return static_cast<std::byte*>(tensor.mutable_data()) + index * dtype_size(tensor.dtype());
}

void run_program(const Program& program, std::span<const Tensor> inputs,
                 std::span<const Tensor> outputs) {
  std::vector<Sizes> strides;
  strides.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    strides.push_back(View::of(input).broadcast_strides(outputs[0].rank()));
  }
  const LoopNest nest = LoopNest::merged(outputs[0].shape(), strides);
  const int64_t length = nest.row_length();
  const int64_t rows = nest.row_count();
  Interpreter interpreter(program, std::min(kBlock, length));
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t start = 0; start < length; start += kBlock) {
      const int64_t count = std::min(kBlock, length - start);
      for (int i = 0; i < program.input_count(); ++i) {
        const int64_t stride = nest.strides[i].back();
        interpreter.load(i, address(inputs[i], nest.row_offset(i, row) + start * stride), stride,
                         count);
      }
      interpreter.run(count);
      for (size_t i = 0; i < outputs.size(); ++i) {
        copy_elements(interpreter.result(program.outputs[i]), 1,
                      address(outputs[i], row * length + start), 1, count,
                      dtype_size(outputs[i].dtype()));
      }
    }
  }
}

bool is_well_formed(const Program& program) {
  const auto below = [](const std::vector<int>& registers, int limit) {
    return std::ranges::all_of(registers, [&](int reg) { return reg >= 0 && reg < limit; });
  };
  for (int reg = program.input_count(); reg < program.register_count(); ++reg) {
    const Program::Instruction& step = *program.writer(reg);
    if (!is_computable(step.dtype) || !below(step.operands, reg)) return false;
    if (step.op != nullptr && (!step.op->is_elementwise() || loop_of(program, step) == nullptr)) {
      return false;
    }
  }
  return !program.outputs.empty() && below(program.outputs, program.register_count());
}

std::vector<Type> infer_group(const Node& node, Assumptions& assumptions) {
  const Program& program = node.attributes.program();
  if (node.inputs.size() != program.inputs.size()) {
    fail<ModelError>("expected the program's {} inputs, but got {}", program.inputs.size(),
                     node.inputs.size());
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i]->dtype() != program.inputs[i]) {
      fail<ModelError>("expected {} as the program's input {}, but got {}",
                       dtype_name(program.inputs[i]), i, dtype_name(node.inputs[i]->dtype()));
    }
  }
  if (!is_well_formed(program)) {
    fail<ModelError>(
        "expected a program with outputs, whose operators are elementwise and read earlier "
        "registers of types that they take");
  }
  std::vector<Type> types(program.outputs.size(),
                          infer_elementwise(node, DType::kUndefined, assumptions)[0]);
  for (size_t i = 0; i < types.size(); ++i) types[i].dtype = program.dtype_of(program.outputs[i]);
  return types;
}

// For each element of the result, the position of the element of `input` that it reads.
Sizes broadcast_positions(const Value& input, const Sizes& shape) {
  Sizes positions(element_count(evaluate(input.shape())));
  std::iota(positions.begin(), positions.end(), 0);
  const View own =
      View::of(Tensor::borrow(DType::kInt64, evaluate(input.shape()), positions.data()));
  const auto rank = static_cast<int>(shape.size());
  return to_integers(to_tensor({own.dtype, own.data, shape, own.broadcast_strides(rank)}));
}

int64_t apply_to_constants(const Node& node, const Sizes& operands) {
  std::vector<Tensor> inputs;
  inputs.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    inputs.push_back(from_integers(node.inputs[i]->dtype(), {}, {&operands[i], 1}));
  }
  const Type type{node.output()->dtype()};
  return to_integers(evaluate_op(*node.op, node.attributes, inputs, {&type, 1})[0])[0];
}

std::optional<Dim> track_element(const Node& node, const Shape& operands, SymbolicRule rule) {
  if (is_static(operands)) return apply_to_constants(node, evaluate(operands));
  if (rule == nullptr) return std::nullopt;
  try {
    const std::optional<Dim> result = rule(operands);
    return result && fits_dtype(*result, node.output()->dtype()) ? result : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // It overflows a Dim, so the node has to run.
  }
}

}  // namespace

constinit const Op kElementwise{
    .name = "Elementwise",
    .min_inputs = 0,
    .max_inputs = Op::kAny,
    .infer = infer_group,
    .evaluate =
        [](const Evaluation& call) {
          run_program(call.attributes.program(), call.inputs, call.outputs);
        },
    .flops =
        [](const ConcreteShapes& shapes) {
          const size_t operators = shapes.attributes.program().operators().size();
          return output_count(shapes) * static_cast<double>(operators);
        },
};

Shape broadcast_shapes(const Shape& a, const Shape& b, Assumptions& assumptions) {
  Shape result = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  auto size = result.end() - std::ssize(shorter);
  for (const Dim& other : shorter) {
    if (*size == 1) {
      *size = other;
    } else if (other != 1) {
      if (!assumptions.equal(*size, other)) {
        fail<ModelError>("expected shapes that broadcast together, but got {} and {}",
                         format_shape(a), format_shape(b));
      }
      *size = Assumptions::simpler(*size, other);
    }
    ++size;
  }
  return result;
}

std::vector<Type> infer_elementwise(const Node& node, DType result, Assumptions& assumptions) {
  Shape shape;
  for (const Value* input : node.inputs)
    shape = broadcast_shapes(shape, input->shape(), assumptions);
  return {{result, shape}};
}

void evaluate_elementwise(const Evaluation& evaluation) {
  Program program;
  Program::Instruction instruction{&evaluation.op, evaluation.outputs[0].dtype()};
  for (const Tensor& input : evaluation.inputs) {
    instruction.operands.push_back(program.input_count());
    program.inputs.push_back(input.dtype());
  }
  program.instructions = {instruction};
  program.outputs = {program.input_count()};
  run_program(program, evaluation.inputs, evaluation.outputs);
}

std::optional<Shape> track_elementwise(const Node& node, SymbolicRule rule) {
  const Sizes shape = evaluate(node.output()->shape());
  std::vector<Shape> operands(element_count(shape));
  for (const Value* input : node.inputs) {
    if (!input->elements) return std::nullopt;
    const Sizes positions = broadcast_positions(*input, shape);
    for (size_t i = 0; i < positions.size(); ++i) {
      operands[i].push_back((*input->elements)[positions[i]]);
    }
  }
  Shape result;
  for (const Shape& element : operands) {
    const std::optional<Dim> value = track_element(node, element, rule);
    if (!value) return std::nullopt;
    result.push_back(*value);
  }
  return result;
}

}  // namespace ridgeline::ops
