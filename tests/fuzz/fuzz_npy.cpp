// An input is a .npy file. What is read must also be written and read back unchanged.
#include <cstdlib>

#include "formats/npy.h"
#include "fuzzing.h"

namespace ridgeline {
namespace {

Tensor read_back(std::string_view bytes) {
  fuzzing::write_file("input.npy", bytes);
  return npy::read("input.npy");
}

std::string file_of(const Tensor& tensor) {
  auto [file, elements] = npy::contents_of(tensor);
  return file.append(static_cast<const char*>(elements.data()), elements.byte_size());
}

}  // namespace
}  // namespace ridgeline

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ridgeline;
  std::string file;
  try {
    file = file_of(read_back(fuzzing::as_text(data, size)));
  } catch (const Error&) {
    return 0;
  }
  if (file_of(read_back(file)) != file) std::abort();
  return 0;
}
