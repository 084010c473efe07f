// What `ridgeline run` says of each file that it wrote.
#pragma once

#include <span>
#include <string>

#include "ridgeline/report.h"

namespace ridgeline {

struct SavedTensor {
  StepReport::Port tensor;
  std::string file;
};

std::string to_json(std::span<const SavedTensor> outputs);
std::string to_text(std::span<const SavedTensor> outputs);

}  // namespace ridgeline
