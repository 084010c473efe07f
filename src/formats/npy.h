// NumPy's .npy files of bools, integers, floats and strings.
#pragma once

#include <filesystem>
#include <string>

#include "ridgeline/tensor.h"

namespace ridgeline::npy {

// Takes versions 1 to 3, in either order of axes and of bytes. Throws InputError with the file, the
// cause and the remedy.
Tensor read(const std::filesystem::path& path);

// A file is the header, and then the bytes of `elements`: the tensor's own unless it holds strings.
struct Contents {
  std::string header;
  Tensor elements;
};

// Throws UnsupportedError for what NumPy cannot hold.
Contents contents_of(const Tensor& tensor);

// The same header, for a tensor of numbers.
std::string header_of(const Tensor& tensor);

}  // namespace ridgeline::npy
