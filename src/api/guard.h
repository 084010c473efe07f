// The boundary of the library, past which only ridgeline::Error is thrown.
#pragma once

#include <new>

#include "ridgeline/error.h"

namespace ridgeline {

template <class Work>
auto guarded(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw ResourceError("out of memory; use smaller inputs or free some memory");
  }
}

}  // namespace ridgeline
