#include "device/device_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/names.h"
#include "base/thread_pool.h"
#include "device/calibration.h"
#include "device/device_class.h"
#include "device/extensions.h"
#include "device/host.h"
#include "device/units.h"

namespace ridgeline {
namespace {

std::vector<std::string> unit_names(const std::string& prefix = "") {
  std::vector<std::string> names;
  names.reserve(kComputeUnits.size());
  for (const ComputeUnit unit : kComputeUnits)
    names.push_back(prefix + std::string(to_string(unit)));
  return names;
}

std::vector<std::string> figure_keys() {
  return {"cores", "memory_gb", "memory_gib", "bandwidth_gb_per_s", "l1_kib", "l2_mib"};
}

void check_keys(const TomlValue& root) {
  std::vector<std::string> keys = figure_keys();
  keys.insert(keys.begin(), {"name", "description", "base", "class", "origin", "derived", "unknown",
                             "peak_tflops", "extensions", "calibration"});
  for (const char* key : {"parent", "rules", "routes", "families"}) {
    if (const TomlValue* entry = root.find(key)) {
      entry->refuse(
          "it belongs to a class: move it under [class], or into a file that 'class' names");
    }
  }
  root.allow_only(keys);
}

// Reads the figures of one file, keeping `derived` and `unknown` true to them.
class Figures {
 public:
  Figures(const TomlValue& root, Device& device) : root_(root), device_(device) {}

  void read() {
    DeviceRoofline& roofline = device_.roofline;
    if (const TomlValue* value = stated("cores")) {
      device_.cores = static_cast<int>(value->integer(1, kMaxThreads));
    }
    read_memory();
    if (const TomlValue* value = stated("bandwidth_gb_per_s", roofline.bytes_per_second == 0)) {
      roofline.bytes_per_second = value->number(1e-3, 1e9) * 1e9;
    }
    if (const TomlValue* value = stated("l1_kib")) {
      device_.l1_bytes = static_cast<int64_t>(value->number(1, 65536) * 0x1p10);
    }
    if (const TomlValue* value = stated("l2_mib")) {
      device_.l2_bytes = static_cast<int64_t>(value->number(0.0625, 65536) * 0x1p20);
      roofline.l2_bytes = device_.l2_bytes;
    }
    if (const TomlValue* peaks = stated("peak_tflops", roofline.peaks.empty())) read_peaks(*peaks);
    roofline.memory_bytes = device_.memory_bytes;
    mark("derived", roofline.derived);
    mark("unknown", roofline.unknown);
  }

  bool states_any() const { return !stated_.empty(); }

 private:
  const TomlValue* stated(const std::string& key, bool required = false) {
    const TomlValue* value = required ? &root_.at(key) : root_.find(key);
    if (value != nullptr) note_stated(key);
    return value;
  }

  void note_stated(const std::string& key) {
    std::erase(device_.roofline.derived, key);
    std::erase(device_.roofline.unknown, key);
    stated_.push_back(key);
  }

  void read_memory() {
    const TomlValue* binary = stated("memory_gib");
    const TomlValue* decimal = stated("memory_gb", binary == nullptr && device_.memory_bytes == 0);
    if (binary != nullptr && decimal != nullptr)
      binary->refuse("'memory_gb' is there too; keep one");
    if (const TomlValue* value = binary != nullptr ? binary : decimal) {
      const double unit = value == binary ? 0x1p30 : 1e9;
      device_.memory_bytes = static_cast<uint64_t>(value->number(1e-6, 1e6) * unit);
    }
  }

  void read_peaks(const TomlValue& table) {
    table.allow_only(unit_names());
    auto& peaks = device_.roofline.peaks;
    const bool is_first = peaks.empty();
    if (is_first) table.at("fp32");
    for (const ComputeUnit unit : kComputeUnits) {
      const TomlValue* value = table.find(to_string(unit));
      if (value == nullptr) continue;
      note_stated(peak_key(unit));
      // Every narrower format can fall back on fp32, so that unit cannot be taken away.
      if (unit != ComputeUnit::kFp32 && value->is_boolean() && !value->boolean()) {
        peaks.erase(unit);
      } else {
        peaks[unit] = value->number(1e-6, 1e9) * 1e12;
      }
    }
    // Every processor can multiply bytes, so its file need not say so.
    if (is_first && is_cpu(device_) && table.find("int8") == nullptr) {
      peaks[ComputeUnit::kInt8] = kInt8Speedup * peaks.at(ComputeUnit::kFp32);
    }
  }

  void mark(std::string_view list, std::vector<std::string>& marked) const {
    const TomlValue* keys = root_.find(list);
    if (keys == nullptr) return;
    std::vector<std::string> known = figure_keys();
    std::ranges::move(unit_names("peak_tflops."), std::back_inserter(known));
    for (const TomlValue& key : keys->elements()) {
      if (std::ranges::count(known, key.text()) == 0) {
        key.refuse(unknown_name_message("figure", key.text(), known));
      }
      const bool is_stated = std::ranges::count(stated_, key.text()) > 0;
      if (is_stated != (list == "derived")) {
        key.refuse(is_stated ? "the file states that figure; remove one of the two"
                             : "the file does not state that figure; add it");
      }
      if (std::ranges::count(marked, key.text()) == 0) marked.push_back(key.text());
    }
  }

  const TomlValue& root_;
  Device& device_;
  std::vector<std::string> stated_;
};

void read_extensions(const TomlValue& root, Device& device) {
  const TomlValue* list = root.find("extensions");
  if (list == nullptr) return;
  const std::vector<std::string> known{std::string(kAvx512Bf16), std::string(kAvx512Vnni),
                                       std::string(kAvxVnni)};
  device.extensions.clear();
  for (const TomlValue& name : list->elements()) {
    if (std::ranges::count(known, name.text()) == 0) {
      name.refuse(unknown_name_message("extension", name.text(), known));
    }
    device.extensions.push_back(name.text());
  }
}

// A base's calibration does not hold for a device that is made faster or slower than it.
void apply_calibration(const TomlValue& root, Device& device) {
  for (const char* key :
       {"class", "cores", "bandwidth_gb_per_s", "l1_kib", "l2_mib", "peak_tflops"}) {
    if (root.find(key) != nullptr) device.calibration = nullptr;
  }
  if (const TomlValue* table = root.find("calibration")) {
    device.calibration = std::make_shared<const Calibration>(read_calibration(*table));
  }
}

}  // namespace

void apply_device_file(const Source& source, Device& device) {
  const TomlValue& root = source.root;
  check_keys(root);
  const auto text_of = [&](std::string_view key, const std::string& otherwise) {
    const TomlValue* value = root.find(key);
    return value != nullptr ? value->text() : otherwise;
  };
  device.name = text_of("name", source.name);
  if (const TomlValue* name = root.find("name"); name != nullptr && device.name.empty()) {
    name->refuse("it is empty; give a name, or leave it out for the file's");
  }
  device.description = text_of("description", device.description);
  if (device.tuning == nullptr || root.find("class") != nullptr) {
    apply_class(root.at("class"), source, device);
  }
  Figures figures(root, device);
  figures.read();
  read_extensions(root, device);

  // The source of a base's figures must not vouch for those that replace them.
  std::string& origin = device.roofline.origin;
  if (figures.states_any() && !origin.empty()) {
    origin = fmt::format("The file '{}', and for the rest: {}", source.name, origin);
  }
  origin = text_of("origin", origin);
  apply_calibration(root, device);
  device.roofline.activations_in_cache = is_cpu(device);
  device.absence = why_absent(device);
}

Device read_device(Source source) {
  std::vector<Source> chain{std::move(source)};
  Device device{.l1_bytes = kUsualL1Bytes, .l2_bytes = kUsualL2Bytes};
  while (const TomlValue* base = chain.back().root.find("base")) {
    if (is_path(base->text())) {
      follow(chain, read_referenced(*base, chain.back()), *base);
      continue;
    }
    const std::vector<std::string> names = device_names();
    if (std::ranges::count(names, base->text()) == 0) {
      base->refuse(unknown_name_message("device", base->text(), names));
    }
    device = load_device(base->text());
    break;
  }
  for (const Source& file : std::views::reverse(chain)) apply_device_file(file, device);
  return device;
}

Device read_device_file(const std::filesystem::path& path) {
  return read_device(read_source(path));
}

}  // namespace ridgeline
