// Gather of rows from a table that stays in its codes.
#include <algorithm>
#include <cstring>

#include "base/dtype.h"
#include "ops/indexing.h"
#include "ops/wide.h"
#include "providers/cpu/coded_kernels.h"
#include "providers/cpu/coded_matrix.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

struct LookupScratch : ScratchPlan {
  LookupScratch(const Chain& chain, const Operands& operands, const Device& /*device*/,
                int threads) {
    const int64_t length = operands.inputs[0].shape[1];
    row = add<float>(round_up(length, kCodedPanel), threads);
    parameters =
        add<float>(CodedMatrix::scratch_floats(*CodedMatrix::of(chain, 0, false), length), threads);
  }

  Part row;
  Part parameters;
};

// A table quantised in blocks is a language model's, whose last product often reads it too, so it
// lies in that product's panels. Any other keeps its rows together, which touches fewer lines.
int64_t lookup_width(const CodedWeight& table) {
  return table.scales && table.scales->shape()[1] > 1 ? kCodedPanel : 1;
}

class CodedGather : public Executor {
 public:
  explicit CodedGather(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        table_(*CodedMatrix::of(chain_, 0, false), lookup_width(*CodedMatrix::of(chain_, 0, false)),
               context) {}

  void run(const Call& call) const override {
    const LookupScratch scratch(chain_, call, device_, call.team.threads());
    const View& indices = call.inputs[1];
    const View& out = call.outputs[0];
    const int64_t length = call.inputs[0].shape[1];
    for_ranges(call.team, indices.size(), length, [&](int64_t begin, int64_t end, int member) {
      auto* row = scratch.row.in<float>(call.scratch, member);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t index =
            indices.dtype == DType::kInt32 ? indices.as<int32_t>()[i] : indices.as<int64_t>()[i];
        table_.values(ops::checked_index(index, call.inputs[0].shape[0]), 0, length, row,
                      scratch.parameters.in<float>(call.scratch, member));
        std::byte* to = out.as<std::byte>() + i * length * dtype_size(out.dtype);
        if (out.dtype == DType::kFloat32) {
          std::memcpy(to, row, length * sizeof(float));
        } else {
          ops::convert(DType::kFloat32, row, out.dtype, to, length);
        }
      }
    });
  }

 private:
  const Chain& chain_;
  const Device& device_;
  CodedMatrix table_;
};

}  // namespace

KernelSpecs coded_gather_kernels() {
  return {{.name = "gather_coded",
           .source = "coded_gather.cpp",
           .implements = {"Gather"},
           .inputs = {Layout::kPacked, Layout::kRowMajor},
           .outputs = {Layout::kRowMajor},
           .accepts =
               [](const Chain& chain) {
                 return CodedMatrix::of(chain, 0, false) != nullptr &&
                        chain.nodes[0]->attributes.integer("axis") == 0;
               },
           .load = load<CodedGather>,
           .scratch_bytes = bytes_of<LookupScratch>,
           .efficiency = kCodedEfficiency}};
}

}  // namespace ridgeline::cpu
