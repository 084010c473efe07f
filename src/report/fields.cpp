#include "report/fields.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/table.h"

namespace ridgeline {

std::string field(std::string_view name, std::string_view value) {
  return fmt::format("{:<13}{}\n", name, printable(value));
}

std::string dims_field(const BoundDims& dims) {
  std::vector<std::string> parts;
  for (const auto& [name, size] : dims.sizes) {
    const bool assumed = std::ranges::find(dims.assumed, name) != dims.assumed.end();
    parts.push_back(fmt::format("{}={}{}", name, size, assumed ? " (assumed)" : ""));
  }
  return parts.empty() ? "" : field("Dimensions", join(parts, ", "));
}

std::string device_field(std::string_view device, int threads) {
  return field("Device", fmt::format("{}, {} thread{}", device, threads, threads == 1 ? "" : "s"));
}

std::string conversion_text(const KernelDescriptor::Conversion& conversion) {
  return fmt::format("({} to {})", to_string(conversion.from), to_string(conversion.to));
}

}  // namespace ridgeline
