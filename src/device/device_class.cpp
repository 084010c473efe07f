#include "device/device_class.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/names.h"
#include "device/host.h"
#include "device/tuning.h"
#include "ops/registry.h"

namespace ridgeline {
namespace {

Source read_class(const TomlValue& reference, const Source& from) {
  if (is_path(reference.text())) return read_referenced(reference, from);
  const std::vector<std::string> names = embedded_names(kClassFolder);
  if (std::ranges::count(names, reference.text()) == 0) {
    reference.refuse(unknown_name_message("class name", reference.text(), names));
  }
  return read_embedded(kClassFolder, reference.text());
}

// The class itself first.
std::vector<Source> ancestry(Source own) {
  std::vector<Source> chain{std::move(own)};
  while (true) {
    Source& last = chain.back();
    last.root.allow_only(
        {"name", "parent", "afresh", "providers", "instructions", "rules", "routes", "families"});
    if (const TomlValue* name = last.root.find("name")) last.name = name->text();
    const TomlValue* parent = last.root.find("parent");
    if (parent == nullptr) return chain;
    follow(chain, read_class(*parent, last), *parent);
  }
}

// What the classes give, as each in turn overrides those before it.
class Inheritance {
 public:
  void apply(const Source& source) {
    const auto entries_of = [&](std::string_view key) {
      const TomlValue* table = source.root.find(key);
      return table != nullptr ? std::span(table->entries()) : std::span<const TomlValue>();
    };
    for (const TomlValue& entry : entries_of("rules")) apply_rule(entry, source.name);
    for (const TomlValue& entry : entries_of("families")) apply_family(entry, source.name);
    for (const TomlValue& entry : entries_of("routes")) apply_route(entry, source.name);
    std::erase_if(given.routes, [&](const auto& route) { return !has_family(route.family); });
  }

  DeviceClass given;

 private:
  bool has_family(std::string_view name) const {
    return std::ranges::count(given.families, name, &Resolved::Family::name) > 0;
  }

  // The item that `entry` overrides or adds. Null if it is `false`, which drops the item.
  template <class Item>
  static Item* target(std::vector<Item>& items, const TomlValue& entry, std::string_view kind) {
    const auto item = std::ranges::find(items, entry.key(), &Item::name);
    if (!entry.is_boolean()) {
      return item != items.end() ? &*item : &items.emplace_back(Item{entry.key()});
    }
    if (entry.boolean()) entry.refuse("it can be false, to drop it; to keep it, leave it out");
    if (item == items.end()) {
      std::vector<std::string> names(items.size());
      std::ranges::transform(items, names.begin(), &Item::name);
      entry.refuse("nothing to drop: " + unknown_name_message(kind, entry.key(), names));
    }
    items.erase(item);
    return nullptr;
  }

  void apply_rule(const TomlValue& entry, const std::string& from) {
    Resolved::Rule* rule = target(given.rules, entry, "inherited rule");
    if (rule == nullptr) return;
    *rule = {entry.key(), entry.texts(), from};
    if (rule->operators.size() < 2) entry.refuse("a fusion has at least two operators");
    for (const TomlValue& element : entry.elements()) {
      if (ops::find_op(element.text()) != nullptr) continue;
      std::vector<std::string> names;
      for (const Op* op : ops::all_ops()) names.emplace_back(op->name);
      element.refuse(unknown_name_message("core operator", element.text(), names));
    }
  }

  void apply_family(const TomlValue& entry, const std::string& from) {
    std::vector<std::string> names;
    for (const PointSpec& point : points_) {
      if (std::ranges::count(routes_, point.owner, &RouteSpec::name) == 0 &&
          std::ranges::count(names, point.owner) == 0) {
        names.emplace_back(point.owner);
      }
    }
    if (std::ranges::count(names, entry.key()) == 0) {
      entry.refuse(unknown_name_message("family name", entry.key(), names));
    }
    if (Resolved::Family* family = target(given.families, entry, "inherited family name")) {
      family->from = from;
      set_points(entry, family->points);
    }
  }

  void apply_route(const TomlValue& entry, const std::string& from) {
    const auto spec = std::ranges::find(routes_, entry.key(), &RouteSpec::name);
    if (spec == routes_.end()) {
      std::vector<std::string> names(routes_.size());
      std::ranges::transform(routes_, names.begin(), &RouteSpec::name);
      entry.refuse(unknown_name_message("route", entry.key(), names));
    }
    Resolved::Route* route = target(given.routes, entry, "inherited route");
    if (route == nullptr) return;
    if (!has_family(spec->family)) {
      entry.refuse(fmt::format("it belongs to the family '{}', which the class lacks; add that",
                               spec->family));
    }
    route->family = spec->family;
    route->description = spec->description;
    route->from = from;
    set_points(entry, route->thresholds);
  }

  // What is not inherited must be given.
  void set_points(const TomlValue& table, std::map<std::string, double>& values) const {
    const auto owned = [&](const PointSpec& point) { return point.owner == table.key(); };
    std::vector<std::string> names;
    for (const PointSpec& point : std::views::filter(points_, owned))
      names.emplace_back(point.name);
    table.allow_only(names);
    for (const PointSpec& point : std::views::filter(points_, owned)) {
      const std::string name(point.name);
      if (values.contains(name) && table.find(name) == nullptr) continue;
      const TomlValue& value = table.at(name);
      values[name] = std::holds_alternative<double*>(point.field)
                         ? value.number(point.least, point.most)
                         : static_cast<double>(value.integer(static_cast<int64_t>(point.least),
                                                             static_cast<int64_t>(point.most)));
    }
  }

  Tuning unused_{};  // Only the specs' names and ranges matter here.
  std::vector<PointSpec> points_ = points_of(unused_);
  std::vector<RouteSpec> routes_ = routes_of(unused_);
};

const TomlValue* nearest(const std::vector<Source>& chain, std::string_view key) {
  for (const Source& source : chain) {
    if (const TomlValue* value = source.root.find(key)) return value;
  }
  return nullptr;
}

void set_target(const std::vector<Source>& chain, Device& device) {
  const TomlValue* providers = nearest(chain, "providers");
  if (providers == nullptr) chain[0].root.refuse("a class needs 'providers' or a 'parent'");
  device.providers = providers->texts();
  if (device.providers.empty()) providers->refuse("it must name a provider");

  const TomlValue* instructions = nearest(chain, "instructions");
  device.instructions = instructions != nullptr ? instructions->text() : "";
  if (instructions == nullptr || !is_cpu(device)) return;
  const std::vector<std::string> sets = instruction_sets();
  if (std::ranges::count(sets, device.instructions) == 0) {
    instructions->refuse(unknown_name_message("instruction set", device.instructions, sets));
  }
}

}  // namespace

void apply_class(const TomlValue& value, const Source& file, Device& device) {
  const std::vector<Source> chain = ancestry(
      value.is_table() ? Source{device.name, "", file.folder, value} : read_class(value, file));
  set_target(chain, device);

  Inheritance inheritance;
  DeviceClass& given = inheritance.given;
  for (const Source& source : std::views::reverse(chain)) {
    const TomlValue* afresh = source.root.find("afresh");
    if (afresh != nullptr && afresh->boolean()) given = {.chain = given.chain};
    given.chain.insert(given.chain.begin(), source.name);
    given.planning.insert(given.planning.begin(), source.name);
    inheritance.apply(source);
  }
  given.providers = device.providers;
  device.tuning = std::make_shared<Tuning>(tuning_of(given));
  device.device_class = std::move(given);
}

}  // namespace ridgeline
