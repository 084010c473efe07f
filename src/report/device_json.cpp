#include "report/device_json.h"

#include "ridgeline/format.h"

namespace ridgeline {
namespace {

Json encode(const DeviceRoofline& roofline) {
  Json peaks = Json::object();
  for (const auto& [unit, peak] : roofline.peaks) peaks[std::string(to_string(unit))] = peak;
  return {{"peaks", peaks},
          {"bytes_per_second", roofline.bytes_per_second},
          {"memory_bytes", roofline.memory_bytes},
          {"l2_bytes", roofline.l2_bytes == 0 ? Json() : Json(roofline.l2_bytes)},
          {"activations_in_cache", roofline.activations_in_cache},
          {"origin", text_or_null(roofline.origin)},
          {"derived", roofline.derived},
          {"unknown", roofline.unknown}};
}

Json encode(const DeviceInfo& device) {
  return {{"name", device.name},
          {"description", device.description},
          {"providers", device.providers},
          {"instructions", device.instructions},
          {"cores", device.cores},
          {"memory_bytes", device.memory_bytes},
          {"available", device.available},
          {"chain", device.chain},
          {"roofline", encode(device.roofline)}};
}

Json encode_numbers(const std::map<std::string, double>& numbers) {
  Json json = Json::object();
  for (const auto& [name, value] : numbers) {
    json[name] = value == std::floor(value) ? count(value) : Json(value);
  }
  return json;
}

Json encode(const Resolved::Rule& rule) {
  return {{"name", rule.name}, {"operators", rule.operators}, {"from", rule.from}};
}

Json encode(const Resolved::Route& route) {
  return {{"name", route.name},
          {"family", route.family},
          {"description", route.description},
          {"thresholds", encode_numbers(route.thresholds)},
          {"from", route.from}};
}

Json encode(const Resolved::Family& family) {
  return {{"name", family.name}, {"points", encode_numbers(family.points)}, {"from", family.from}};
}

Json encode(const Resolved::Availability& entry) {
  return {{"kernel", text_or_null(entry.kernel)},
          {"implements", entry.implements},
          {"available", entry.available()},
          {"reason", text_or_null(entry.reason)}};
}

template <class Range>
Json encode_each(const Range& values) {
  Json list = Json::array();
  for (const auto& value : values) list.push_back(encode(value));
  return list;
}

}  // namespace

Json exec_json(const std::optional<Exec>& exec) {
  if (!exec) return nullptr;
  return {{"verdict", to_string(exec->verdict)}, {"unit", to_string(exec->unit)}};
}

Json resolved_json(const Resolved& resolved) {
  // Appended, as each insertion would search all the names before it.
  Json::object_t exec;
  exec.reserve(resolved.exec.size());
  for (const Resolved::Node& node : resolved.exec) {
    exec.Container::emplace_back(node.name, exec_json(node.exec));
  }
  return {{"device", resolved.device},
          {"chain", resolved.chain},
          {"planning", resolved.planning},
          {"rules", encode_each(resolved.rules)},
          {"routes", encode_each(resolved.routes)},
          {"sources", resolved.sources},
          {"availability", encode_each(resolved.availability)},
          {"families", encode_each(resolved.families)},
          {"roofline", encode(resolved.roofline)},
          {"without_fp4", resolved.without_fp4},
          {"exec", std::move(exec)}};
}

std::string to_json(const NodeRoofline& roofline) {
  Json json = {{"unit", to_string(roofline.unit)}, {"flops_per_second", roofline.flops_per_second}};
  json.update(encode(roofline));
  return dump(json);
}

std::string to_json(const Resolved& resolved) { return dump(resolved_json(resolved)); }
std::string to_json(std::span<const DeviceInfo> devices) { return dump(encode_each(devices)); }

}  // namespace ridgeline
