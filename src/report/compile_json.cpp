// What compile() wrote, as JSON.
#include <nlohmann/json.hpp>

#include "ridgeline/format.h"

namespace ridgeline {

std::string to_json(const CompileResult& result) {
  using Json = nlohmann::ordered_json;
  const Json json = {{"model", result.model.string()},
                     {"payload", result.payload ? Json(result.payload->string()) : Json()},
                     {"bytes", result.bytes},
                     {"instructions", result.instructions},
                     {"partitions", result.partitions}};
  return json.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace ridgeline
