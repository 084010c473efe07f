// What the command line said, and the reading of its composite values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/solve_arguments.h"
#include "ridgeline/ridgeline.h"

namespace ridgeline::cli {

// A value on the command line has the wrong form, which is exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Arguments {
  std::string model;
  SessionOptions session;
  std::vector<std::string> dims;      // NAME=N
  std::vector<std::string> shapes;    // NAME=AxBxC
  std::vector<std::string> inputs;    // NAME=FILE
  std::vector<std::string> expected;  // NAME=FILE
  std::string output_dir;
  BenchOptions bench;
  CheckOptions check;
  SolveArguments solve;
  CalibrateOptions calibrate;
  std::string destination;
  CompileOptions compile;
  bool measure = false;
  bool all_steps = false;
  bool json = false;
  std::vector<std::string> devices;  // For explain, which compares them.
  std::optional<std::string> html;
  std::optional<double> timeout;
  std::optional<int64_t> past;
  std::vector<int64_t> prompt;
  GenerateOptions generate;
};

Workload workload_of(const Arguments& arguments);

// Reads each NAME=FILE, as an ONNX tensor if the file's name ends in .pb and else as .npy.
TensorMap read_tensors(const std::vector<std::string>& assignments, std::string_view flag);

}  // namespace ridgeline::cli
