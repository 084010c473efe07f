// Recognises rotary embedding as Transformers spells it.
#pragma once

#include "rewrite/rules.h"

namespace ridgeline::rewriting {

std::span<const Rule> rotary_rules();

}  // namespace ridgeline::rewriting
