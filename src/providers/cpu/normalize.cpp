// LayerNorm and RmsNorm, alone or on the result of an elementwise group such as a residual sum. The
// group writes a few rows into the output, which are then normalised in place while they are in L1.
#include "providers/cpu/simd/normalize.h"

#include <optional>

#include "device/tuning.h"
#include "providers/cpu/block_program.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

const Program* prologue_of(const Chain& chain) {
  return chain.nodes.size() > 1 ? &chain.nodes[0]->attributes.program() : nullptr;
}

bool accepts_normalization(const Chain& chain) {
  const Program* prologue = prologue_of(chain);
  if (!accepts_float32(chain) || prologue == nullptr) return accepts_float32(chain);
  // Behind a prologue every port is strided, and only a constant is sure to be contiguous.
  const std::vector<Value*>& inputs = chain.nodes[1]->inputs;
  return BlockProgram::accepts(*prologue) && prologue->outputs.size() == 1 &&
         std::all_of(inputs.begin() + 1, inputs.end(),
                     [](Value* input) { return input->is_constant(); });
}

struct NormalizeScratch : ScratchPlan {
  NormalizeScratch(const Chain& chain, const Operands& /*operands*/, const Device& /*device*/,
                   int threads) {
    if (const Program* program = prologue_of(chain)) {
      prologue = add(BlockProgram::scratch_bytes(*program), threads);
    }
  }

  Part prologue;
};

class Normalize : public Executor {
 public:
  explicit Normalize(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        routines_(routines_for<NormalizeRoutines>(device_.instructions)),
        epsilon_(static_cast<float>(chain_.nodes.back()->attributes.real("epsilon"))) {
    if (const Program* program = prologue_of(chain_)) prologue_.emplace(*program, device_);
  }

  void run(const Call& call) const override {
    const View& out = call.outputs[0];
    const size_t sources = prologue_ ? chain_.nodes[0]->inputs.size() : 1;
    const float* scale = call.inputs[sources].as<float>();
    const float* bias = call.inputs.size() > sources + 1 ? call.inputs.back().as<float>() : nullptr;
    const int64_t length = out.shape.back();

    std::vector<Sizes> strides{out.strides};
    for (size_t i = 0; i < sources; ++i)
      strides.push_back(call.inputs[i].broadcast_strides(out.rank()));
    LoopNest nest = LoopNest::merged(std::span(out.shape).first(out.rank() - 1), strides);
    nest.shape.push_back(length);
    for (size_t i = 0; i < strides.size(); ++i) nest.strides[i].push_back(strides[i].back());
    nest.strides[0].back() = 1;

    const NormalizeScratch scratch(chain_, call, device_, call.team.threads());
    const int64_t band = ceil_div(device_.tuning->normalize.band_elements, length);
    for_ranges(call.team, nest.row_count(), length, [&](int64_t begin, int64_t end, int member) {
      for (int64_t first = begin; first < end; first += band) {
        const int64_t last = std::min(first + band, end);
        if (prologue_) {
          for_patches(nest, first * length, last * length, [&](const Patch& patch) {
            Ports ports;
            for (size_t i = 0; i <= sources; ++i) {
              ports[i] = port_at(i == 0 ? out : call.inputs[i - 1], nest, i, patch.row, 0);
            }
            prologue_->run(ports, patch.rows, length, scratch.prologue.in(call.scratch, member));
          });
        }
        for (int64_t row = first; row < last; ++row) {
          float* to = out.as<float>() + nest.row_offset(0, row);
          const float* from = prologue_ ? to : call.inputs[0].as<float>() + nest.row_offset(1, row);
          routines_.normalize(from, scale, bias, epsilon_, to, length);
        }
      }
    });
  }

 private:
  const Chain& chain_;
  const Device& device_;
  const NormalizeRoutines& routines_;
  float epsilon_;
  std::optional<BlockProgram> prologue_;
};

KernelSpec normalization(std::string name, std::vector<std::string> implements, Layout input) {
  return {.name = std::move(name),
          .source = "normalize.cpp",
          .implements = std::move(implements),
          .inputs = {input},
          .outputs = {Layout::kRows},
          .accepts = accepts_normalization,
          .load = load<Normalize>,
          .scratch_bytes = bytes_of<NormalizeScratch>,
          .families = {"normalize"}};
}

}  // namespace

KernelSpecs normalize_kernels() {
  return {normalization("layer_norm", {"LayerNorm"}, Layout::kRows),
          normalization("rms_norm", {"RmsNorm"}, Layout::kRows),
          normalization("elementwise_layer_norm", {"Elementwise", "LayerNorm"}, Layout::kStrided),
          normalization("elementwise_rms_norm", {"Elementwise", "RmsNorm"}, Layout::kStrided)};
}

}  // namespace ridgeline::cpu
