// The graphs that every CPU kernel is tested on.
#pragma once

#include <string>
#include <vector>

#include "support/planned.h"

namespace ridgeline::testing {

struct KernelCase {
  std::string kernel;  // Which the plan must use.
  std::string label;
  Drawing draw;
  double tolerance = 2e-6;  // Of the largest result: a few dozen roundings of a float.
  Precision precision = Precision::kModel;
  bool same_bits_without_extension = true;  // For a kernel that needs one.
};

void add_product_cases(std::vector<KernelCase>& cases);
void add_coded_cases(std::vector<KernelCase>& cases);
void add_window_cases(std::vector<KernelCase>& cases);
void add_integer_cases(std::vector<KernelCase>& cases);
void add_row_cases(std::vector<KernelCase>& cases);
void add_linalg_cases(std::vector<KernelCase>& cases);
void add_sequence_cases(std::vector<KernelCase>& cases);
void add_movement_cases(std::vector<KernelCase>& cases);
void add_indexing_cases(std::vector<KernelCase>& cases);
void add_decoder_cases(std::vector<KernelCase>& cases);

// Those of the products so far, again with rounded operands.
void add_rounded_cases(std::vector<KernelCase>& cases);

}  // namespace ridgeline::testing
