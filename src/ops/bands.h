// Reads a large constant a band of rows at a time, straight from the file where its recipe only
// moves or unpacks elements.
#pragma once

#include <cstdint>
#include <functional>

#include "base/view.h"
#include "graph/constant.h"

namespace ridgeline::ops {

// Visits rectangles that cover a constant of rank 2, each with the row and column where it starts.
// They are small enough for the cache, and the file's pages leave memory after each visit.
using BandVisitor = std::function<void(int64_t row, int64_t column, const View& band)>;
void for_each_band(const Constant& matrix, const BandVisitor& visit);

}  // namespace ridgeline::ops
