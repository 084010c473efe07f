// Runs an elementwise program with precompiled loops, one instruction at a time over blocks small
// enough that every intermediate stays in L1. Nothing is compiled at run time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/view.h"
#include "device/device.h"
#include "graph/op.h"
#include "graph/program.h"
#include "providers/cpu/port.h"
#include "providers/cpu/simd/loops.h"

namespace ridgeline::cpu {

inline constexpr size_t kMaxPorts = 32;

// The program's outputs, then its inputs.
using Ports = std::array<Port, kMaxPorts>;

class BlockProgram {
 public:
  BlockProgram(const Program& program, const Device& device);

  static bool accepts(const Program& program);
  static int64_t scratch_bytes(const Program& program);

  // An input may lie where the last instruction's result goes. `streams` says that the ports are
  // too large for any cache: inputs are then prefetched, and outputs written past the caches.
  void run(const Ports& ports, int64_t rows, int64_t columns, std::byte* scratch,
           bool streams = false) const;

  static bool should_stream(int64_t elements) { return elements >= int64_t{4} << 20; }

 private:
  struct Register {
    int64_t width = 0;
    int port = -1;  // Where it lies, if it is an input or an output.
    int slot = -1;  // Where it lies if not, or if its port's strides do not suit the loops.
    uint64_t literal = 0;
  };
  struct Instruction {
    VectorLoop vector_loop = nullptr;
    ElementLoop plain_loop = nullptr;
    std::vector<int> operands;
    int result = 0;
  };
  struct Block;

  void run_block(const Ports& ports, const Block& block, std::byte* scratch) const;
  void prefetch_inputs(const Ports& ports, const Block& block, size_t instruction) const;
  void run_plain(const Instruction& instruction, const LoopOperand* operands,
                 const LoopOperand& out, int64_t rows, int64_t columns, std::byte* spare) const;

  const LoopRoutines& loops_;
  int64_t block_elements_;
  std::vector<Register> registers_;
  std::vector<Instruction> instructions_;
  std::vector<int> inputs_;  // The registers of the inputs that it reads.
  std::vector<int> literals_;
  std::vector<int> outputs_;
  int64_t slot_bytes_;
  int slot_count_ = 0;
};

}  // namespace ridgeline::cpu
