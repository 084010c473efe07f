// The JSON form of devices, and of what a report says about its own.
#pragma once

#include <optional>

#include "report/json_value.h"
#include "ridgeline/resolved.h"

namespace ridgeline {

Json exec_json(const std::optional<Exec>& exec);
Json resolved_json(const Resolved& resolved);

}  // namespace ridgeline
