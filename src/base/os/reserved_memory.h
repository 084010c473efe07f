// Address space for something that grows where it lies.
#pragma once

#include <cstddef>
#include <memory>

namespace ridgeline::os {

// Zeros, aligned to a page. Only the pages that are written take memory, and none of them is a huge
// one. Throws ResourceError.
std::shared_ptr<std::byte> reserve(size_t bytes);

}  // namespace ridgeline::os
