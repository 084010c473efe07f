#include "providers/cpu/block_program.h"

#include <algorithm>
#include <utility>

#include "base/dtype.h"
#include "base/os/memory.h"
#include "device/tuning.h"
#include "ops/elementwise.h"
#include "providers/cpu/half_cast.h"
#include "providers/cpu/prefetch.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/exact_loops.h"
#include "providers/cpu/simd/quantize.h"

namespace ridgeline::cpu {
namespace {

// Rows shorter than this are gathered into one long row, as they would leave vectors part empty.
constexpr int64_t kNarrow = 16;

constexpr int kMaxOperands = 3;

int64_t slot_bytes_of(const Program& program) {
  size_t widest = 1;
  for (int reg = 0; reg < program.register_count(); ++reg) {
    widest = std::max(widest, dtype_size(program.dtype_of(reg)));
  }
  // The padding keeps slots from lying 4 KiB apart, where loads would wait on unrelated stores.
  return kMaxBlockElements * static_cast<int64_t>(widest) + 192;
}

}  // namespace

struct BlockProgram::Block {
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
  bool flat;  // Whether the loops see it as one row.
  bool streams;

  Port of(const Port& port, int64_t width) const {
    return {port.data + (row * port.row_stride + column * port.column_stride) * width,
            port.row_stride, port.column_stride};
  }

  bool suits(const Port& port, bool is_output) const {
    return (port.column_stride == 1 || (port.column_stride == 0 && !is_output)) &&
           (!flat || port.row_stride == port.column_stride * columns);
  }
};

bool BlockProgram::accepts(const Program& program) {
  return program.inputs.size() + program.outputs.size() <= kMaxPorts &&
         std::ranges::all_of(program.instructions, [](const Program::Instruction& instruction) {
           return instruction.operands.size() <= kMaxOperands;
         });
}

int64_t BlockProgram::scratch_bytes(const Program& program) {
  const int64_t registers = program.register_count();
  return (registers + kMaxOperands) * slot_bytes_of(program) +
         registers * int64_t{sizeof(LoopOperand)};
}

BlockProgram::BlockProgram(const Program& program, const Device& device)
    : loops_(routines_for<LoopRoutines>(device.instructions)),
      block_elements_(device.tuning->elementwise.block_elements),
      registers_(program.register_count()),
      outputs_(program.outputs),
      slot_bytes_(slot_bytes_of(program)) {
  std::vector<int> last_use(registers_.size(), -1);
  for (int reg = 0; reg < program.register_count(); ++reg) {
    registers_[reg].width = static_cast<int64_t>(dtype_size(program.dtype_of(reg)));
    if (const Program::Instruction* writer = program.writer(reg)) {
      for (const int operand : writer->operands) last_use[operand] = reg;
    }
  }
  const auto give_port = [&](int reg, size_t port) {
    registers_[reg].port = static_cast<int>(port);
    registers_[reg].slot = slot_count_++;
  };
  for (size_t i = 0; i < outputs_.size(); ++i) give_port(outputs_[i], i);
  for (int reg = 0; reg < program.input_count(); ++reg) {
    if (last_use[reg] >= 0) give_port(inputs_.emplace_back(reg), outputs_.size() + reg);
  }

  std::vector<int> free_slots;
  for (int reg = program.input_count(); reg < program.register_count(); ++reg) {
    const Program::Instruction& source = *program.writer(reg);
    if (source.op == nullptr) {
      registers_[literals_.emplace_back(reg)].literal = source.literal;
      continue;
    }
    std::vector<DType> types;
    types.reserve(source.operands.size());
    for (const int operand : source.operands) types.push_back(program.dtype_of(operand));
    // The last operand has the type of the data; only a condition comes before it with another.
    VectorLoop loop = types.back() == DType::kFloat32
                          ? loops_.find(source.op->name)
                          : routines_for<ExactLoopRoutines>(device.instructions)
                                .find(source.op->name, types.back(), source.dtype);
    if (loop == nullptr) {  // The last operand of a quantisation is its zero point.
      loop = routines_for<QuantizeRoutines>(device.instructions)
                 .find(source.op->name, types.back() == DType::kInt8);
    }
    const ElementLoop half_cast =
        source.op == &ops::kCast ? find_half_cast(types[0], source.dtype, device) : nullptr;
    instructions_.push_back(
        {loop, half_cast != nullptr ? half_cast : source.op->loop(types, source.dtype),
         source.operands, reg});

    if (registers_[reg].slot < 0) {
      if (free_slots.empty()) free_slots.push_back(slot_count_++);
      registers_[reg].slot = free_slots.back();
      free_slots.pop_back();
    }
    for (const int operand : source.operands) {
      const Register& used = registers_[operand];
      if (last_use[operand] == reg && used.port < 0 && used.slot >= 0) {
        free_slots.push_back(used.slot);
        last_use[operand] = -1;
      }
    }
  }
}

void BlockProgram::run(const Ports& ports, int64_t rows, int64_t columns, std::byte* scratch,
                       bool streams) const {
  auto* places =
      reinterpret_cast<LoopOperand*>(scratch + (slot_count_ + kMaxOperands) * slot_bytes_);
  for (const int reg : literals_) {
    places[reg] = {reinterpret_cast<std::byte*>(const_cast<uint64_t*>(&registers_[reg].literal)), 0,
                   true};
  }
  // Rows that lie back to back in every port are one row, which the loops start only once.
  const auto is_dense = [&](int reg) {
    const Port& port = ports[registers_[reg].port];
    return port.row_stride == port.column_stride * columns;
  };
  if (rows > 1 && std::ranges::all_of(outputs_, is_dense) &&
      std::ranges::all_of(inputs_, is_dense)) {
    columns *= std::exchange(rows, 1);
  }
  const int64_t height = std::max<int64_t>(block_elements_ / columns, 1);
  for (int64_t row = 0; row < rows; row += height) {
    for (int64_t column = 0; column < columns; column += block_elements_) {
      Block block{row,    std::min(height, rows - row),
                  column, std::min(block_elements_, columns - column),
                  false,  streams && height == 1};
      block.flat = block.rows > 1 && columns < kNarrow;
      run_block(ports, block, scratch);
    }
  }
  if (streams) loops_.end_streaming();
}

// Each instruction asks for its share of the block after next, so memory works while it computes.
void BlockProgram::prefetch_inputs(const Ports& ports, const Block& block,
                                   size_t instruction) const {
  for (const int reg : inputs_) {
    const Register& input = registers_[reg];
    if (ports[input.port].column_stride != 1) continue;
    const auto bytes = static_cast<size_t>(block_elements_ * input.width);
    const uintptr_t ahead = address_of(block.of(ports[input.port], input.width).data) + 2 * bytes;
    const size_t lines = bytes / os::kCacheLine;
    for (size_t line = lines * instruction / instructions_.size();
         line < lines * (instruction + 1) / instructions_.size(); ++line) {
      prefetch(ahead + line * os::kCacheLine);
    }
  }
}

void BlockProgram::run_block(const Ports& ports, const Block& block, std::byte* scratch) const {
  std::byte* spare = scratch + slot_count_ * slot_bytes_;
  auto* places = reinterpret_cast<LoopOperand*>(spare + kMaxOperands * slot_bytes_);
  const auto slot_of = [&](const Register& reg) {
    return Port{scratch + reg.slot * slot_bytes_, block.columns, 1};
  };
  const auto place = [&](int reg, const Port& port) {
    places[reg] = {port.data, port.row_stride * registers_[reg].width, port.column_stride == 0};
  };

  for (const int reg : inputs_) {
    const Register& input = registers_[reg];
    const Port port = block.of(ports[input.port], input.width);
    const bool in_place = block.suits(port, false);
    if (!in_place) copy_rectangle(port, slot_of(input), block.rows, block.columns, input.width);
    place(reg, in_place ? port : slot_of(input));
  }

  const int64_t rows = block.flat ? 1 : block.rows;
  const int64_t columns = block.flat ? block.rows * block.columns : block.columns;
  for (const Instruction& instruction : instructions_) {
    const Register& result = registers_[instruction.result];
    const bool suited = result.port >= 0 && block.suits(ports[result.port], true);
    const bool streamed = suited && block.streams;
    const bool in_place = suited && !streamed;
    if (block.streams) prefetch_inputs(ports, block, &instruction - instructions_.data());
    place(instruction.result,
          in_place ? block.of(ports[result.port], result.width) : slot_of(result));

    std::array<LoopOperand, kMaxOperands> operands;
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      operands[i] = places[instruction.operands[i]];
    }
    if (instruction.vector_loop != nullptr) {
      instruction.vector_loop(operands.data(), places[instruction.result], rows, columns);
    } else {
      run_plain(instruction, operands.data(), places[instruction.result], rows, columns, spare);
    }
    if (streamed) {
      loops_.stream(slot_of(result).data, block.of(ports[result.port], result.width).data,
                    columns * result.width);
    } else if (result.port >= 0 && !in_place) {
      copy_rectangle(slot_of(result), block.of(ports[result.port], result.width), block.rows,
                     block.columns, result.width);
    }
  }
}

void BlockProgram::run_plain(const Instruction& instruction, const LoopOperand* operands,
                             const LoopOperand& out, int64_t rows, int64_t columns,
                             std::byte* spare) const {
  std::array<const void*, kMaxOperands> pointers{};
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      pointers[i] = operands[i].data + row * operands[i].row_bytes;
      if (!operands[i].repeats) continue;
      std::byte* copies = spare + static_cast<int64_t>(i) * slot_bytes_;
      const auto width = static_cast<size_t>(registers_[instruction.operands[i]].width);
      copy_elements(pointers[i], 0, copies, 1, columns, width);
      pointers[i] = copies;
    }
    instruction.plain_loop(pointers.data(), out.data + row * out.row_bytes, columns);
  }
}

}  // namespace ridgeline::cpu
