// An elementwise group as one pass over memory, in the order in which its final value lies.
#include "providers/cpu/block_program.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// Tasks start on multiples of this, so that no two write to one cache line.
constexpr int64_t kGranule = 64;

const Program& group_program(const Chain& chain) { return chain.nodes[0]->attributes.program(); }

struct ElementwiseScratch : ScratchPlan {
  ElementwiseScratch(int64_t program_bytes, int threads) : program(add(program_bytes, threads)) {}

  Part program;
};

class Elementwise : public Executor {
 public:
  explicit Elementwise(const LoadContext& context)
      : program_(group_program(context.chain), context.device),
        program_bytes_(BlockProgram::scratch_bytes(group_program(context.chain))) {}

  void run(const Call& call) const override {
    const View& result = call.outputs[0];
    const size_t count = call.outputs.size() + call.inputs.size();
    const auto view = [&](size_t port) -> const View& {
      return port < call.outputs.size() ? call.outputs[port]
                                        : call.inputs[port - call.outputs.size()];
    };
    std::vector<Sizes> strides(count);
    for (size_t port = 0; port < count; ++port) {
      strides[port] = view(port).broadcast_strides(result.rank());
    }
    const LoopNest nest = LoopNest::in_memory_order(result.shape, strides);
    const ElementwiseScratch scratch(program_bytes_, call.team.threads());
    const int64_t size = result.size();

    for_ranges(
        call.team, ceil_div(size, kGranule), kGranule, [&](int64_t begin, int64_t end, int member) {
          for_patches(nest, begin * kGranule, std::min(end * kGranule, size),
                      [&](const Patch& patch) {
                        Ports ports;
                        for (size_t port = 0; port < count; ++port) {
                          ports[port] = port_at(view(port), nest, port, patch.row, patch.column);
                        }
                        program_.run(ports, patch.rows, patch.columns,
                                     scratch.program.in(call.scratch, member),
                                     BlockProgram::should_stream(size));
                      });
        });
  }

 private:
  BlockProgram program_;
  int64_t program_bytes_;
};

}  // namespace

KernelSpecs elementwise_kernels() {
  return {
      {.name = "elementwise",
       .source = "elementwise.cpp",
       .implements = {"Elementwise"},
       .inputs = {Layout::kStrided},
       .outputs = {Layout::kStrided},
       .accepts = [](const Chain& chain) { return BlockProgram::accepts(group_program(chain)); },
       .load = load<Elementwise>,
       .scratch_bytes =
           [](const Chain& chain, const Operands&, const Device&, int threads) {
             return ElementwiseScratch(BlockProgram::scratch_bytes(group_program(chain)), threads)
                 .bytes();
           }}};
}

}  // namespace ridgeline::cpu
