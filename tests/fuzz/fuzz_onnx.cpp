// An input is an ONNX file.
#include "fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ridgeline;
  try {
    fuzzing::plan_and_run(ModelBytes{std::string(fuzzing::as_text(data, size))}, size % 4 != 0);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
