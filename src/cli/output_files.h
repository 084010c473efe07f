// Saves a run's outputs as .npy files in one folder.
#pragma once

#include <filesystem>
#include <vector>

#include "report/saved_tensor.h"
#include "ridgeline/tensor_map.h"

namespace ridgeline::cli {

// Creates the folder if need be. No file appears or is replaced until all have been written. Each
// is named after its output, as far as that gives a plain and distinct file name.
std::vector<SavedTensor> save_outputs(const TensorMap& outputs,
                                      const std::filesystem::path& folder);

}  // namespace ridgeline::cli
