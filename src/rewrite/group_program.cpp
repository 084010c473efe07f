#include "rewrite/group_program.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

namespace ridgeline::rewriting {
namespace {

bool is_member(std::span<Node* const> members, const Node* node) {
  return std::ranges::find(members, node) != members.end();
}

std::vector<Value*> inputs_of(std::span<Node* const> members) {
  std::vector<Value*> inputs;
  Value* widest = nullptr;
  for (const Node* member : members) {
    for (Value* input : member->inputs) {
      if (is_member(members, input->producer)) continue;
      if (widest == nullptr || std::pair(input->rank(), !is_literal(*input)) >
                                   std::pair(widest->rank(), !is_literal(*widest))) {
        widest = input;
      }
      if (!is_literal(*input) && std::ranges::find(inputs, input) == inputs.end()) {
        inputs.push_back(input);
      }
    }
  }
  // The inputs alone give the group its shape, so a literal that sets the rank has to be one.
  if (widest != nullptr && is_literal(*widest)) inputs.push_back(widest);
  return inputs;
}

Program::Instruction literal_of(const Value& value) {
  Program::Instruction instruction{.dtype = value.dtype()};
  const Tensor tensor = value.constant->evaluate();
  std::memcpy(&instruction.literal, tensor.data(), tensor.byte_size());
  return instruction;
}

}  // namespace

bool is_literal(const Value& value) {
  return value.is_constant() && value.constant->size() == 1 && value.constant->is_cheap();
}

GroupProgram program_of(std::span<Node* const> members) {
  GroupProgram group{.inputs = inputs_of(members), .outputs = {members.back()->output()}};
  Program& program = group.program;
  std::unordered_map<const Value*, int> registers;
  for (const Value* input : group.inputs) {
    registers[input] = program.register_count();
    program.inputs.push_back(input->dtype());
  }
  const auto emit = [&](const Value* value, Program::Instruction instruction) {
    registers[value] = program.register_count();
    program.instructions.push_back(std::move(instruction));
  };
  const auto inside = [&](const Node* user) { return is_member(members, user); };
  for (const Node* member : members) {
    Value* result = member->output();
    Program::Instruction instruction{.op = member->op, .dtype = result->dtype()};
    for (const Value* input : member->inputs) {
      if (!registers.contains(input)) emit(input, literal_of(*input));
      instruction.operands.push_back(registers.at(input));
    }
    emit(result, std::move(instruction));
    if (member != members.back() &&
        (result->is_output || !std::ranges::all_of(result->users, inside))) {
      group.outputs.push_back(result);
    }
  }
  for (const Value* output : group.outputs) program.outputs.push_back(registers.at(output));
  return group;
}

}  // namespace ridgeline::rewriting
