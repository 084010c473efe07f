// What the files that write results as JSON share.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>

namespace ridgeline {

using Json = nlohmann::ordered_json;

inline std::string dump(const Json& json) {
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

// FLOPs and bytes are counts, kept as doubles only so that they cannot overflow.
inline Json count(double value) { return value < 0x1p53 ? Json(std::llround(value)) : Json(value); }

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace ridgeline
