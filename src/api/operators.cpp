#include "ridgeline/operators.h"

#include <algorithm>

#include "formats/onnx/operators.h"

namespace ridgeline {

std::vector<OperatorInfo> operators() {
  std::vector<OperatorInfo> infos;
  for (const onnx::Family& family : onnx::operator_families()) {
    for (const onnx::Operator& row : family.operators()) {
      // A family may span several tables.
      const auto place = std::ranges::find_if(infos, [&](const OperatorInfo& info) {
        return info.family == family.title && info.name > row.name;
      });
      infos.insert(place, {std::string(row.name), std::string(family.domain), row.since,
                           std::string(family.title)});
    }
  }
  return infos;
}

}  // namespace ridgeline
