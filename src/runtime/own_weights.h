// Frees a session from its model's files, which may then be overwritten. A later plan may need a
// weight again, in another form. It gets it back from the form that the weight store holds, through
// the permutation that packed it, so only weights without such a form need a copy.
#pragma once

#include <string>
#include <vector>

#include "formats/onnx/model.h"
#include "plan/weight_store.h"

namespace ridgeline {

// From now on, each tensor of the model's files moves to the first form that can give it back.
// `outputs` are the values that the session gives besides the file's own.
void move_tensors_as_packed(const onnx::Model& model, const std::vector<std::string>& outputs,
                            WeightStore& weights);

// Copies those that have not moved, unless no node that the outputs need could read them.
void hold_other_tensors(const onnx::Model& model, const onnx::ImportOptions& options);

}  // namespace ridgeline
