// Rewrites of what surrounds a convolution, so that it can run with the channels innermost.
#pragma once

#include <span>

#include "rewrite/rules.h"

namespace ridgeline::rewriting {

std::span<const Rule> channel_rules();

}  // namespace ridgeline::rewriting
