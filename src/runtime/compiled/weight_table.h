// Stores a model's weights in a payload, as far as possible once: in the form that its kernels
// read, with the permutations that lead from there back to the source's tensors. A source tensor is
// kept as well only if something on the way loses bits, as Winograd's transform and folded scales
// do.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "formats/payload/writer.h"
#include "plan/weight_store.h"

namespace ridgeline::compiled {

class WeightTable {
 public:
  // Without `runs_here` the kernels' own packing code may use instructions that this host lacks, so
  // their permutations do the packing.
  WeightTable(payload::Writer& writer, bool runs_here) : writer_(writer), runs_here_(runs_here) {}

  // Packs the form and stores it. For WeightStore::set_supplier().
  WeightStore::Bytes add_form(const WeightStore::Form& form);

  // The index of a large tensor of the source among the directory's weights. Call it once the forms
  // that may hold the tensor have been added.
  int64_t add_source(const Constant& constant);

 private:
  void describe(const Constant& constant, payload::Weight place);

  payload::Writer& writer_;
  bool runs_here_;
  std::map<std::pair<uint64_t, std::string>, WeightStore::Bytes> forms_;
  std::unordered_set<uint64_t> described_;
  std::unordered_map<uint64_t, int64_t> sources_;  // By key.
};

}  // namespace ridgeline::compiled
