// NumPy's .npy files of bools, integers and floats.
#pragma once

#include <filesystem>
#include <string>

#include "ridgeline/tensor.h"

namespace ridgeline::npy {

// Takes versions 1 to 3, in either order of axes and of bytes. Throws InputError with the file, the
// cause and the remedy.
Tensor read(const std::filesystem::path& path);

// What precedes the tensor's own bytes in its file. Throws UnsupportedError for a type that NumPy
// lacks.
std::string header_of(const Tensor& tensor);

}  // namespace ridgeline::npy
