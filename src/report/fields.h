// The labelled lines and phrases that the texts of several commands share.
#pragma once

#include <string>
#include <string_view>

#include "ridgeline/report.h"

namespace ridgeline {

// One line: the name, and the value in a column of its own.
std::string field(std::string_view name, std::string_view value);

// Empty if the model has no named dimension.
std::string dims_text(const BoundDims& dims);
std::string dims_field(const BoundDims& dims);

std::string device_field(std::string_view device, int threads);

// Each port's shape, with its type unless that is float32.
std::string shapes_text(const std::vector<StepReport::Port>& ports);

std::string conversion_text(const KernelDescriptor::Conversion& conversion);

}  // namespace ridgeline
