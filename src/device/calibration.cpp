#include "device/calibration.h"

#include <fmt/core.h>

#include <array>

#include "base/thread_pool.h"
#include "device/toml.h"

namespace ridgeline {
namespace {

// Rises whenever a figure changes its meaning.
constexpr int64_t kVersion = 1;

// Bounds that no machine reaches, and within which no prediction overflows.
constexpr double kLeastRate = 1e-6;
constexpr double kMost = 1e9;

constexpr double kGiga = 1e9;

struct CostKey {
  const char* name;
  double KernelCost::* member;
  double most = kMost;
};

constexpr std::array kCostKeys{
    CostKey{"call_seconds", &KernelCost::call_seconds},
    CostKey{"cold_seconds", &KernelCost::cold_seconds},
    CostKey{"element_flops", &KernelCost::element_flops},
    CostKey{"arithmetic", &KernelCost::arithmetic},
    CostKey{"program", &KernelCost::program},
    CostKey{"weights", &KernelCost::weights},
    CostKey{"traffic", &KernelCost::traffic},
    CostKey{"overlap", &KernelCost::overlap, 1},
};

KernelCost read_cost(const TomlValue& table) {
  std::vector<std::string> names{"implementation_id"};
  for (const CostKey& key : kCostKeys) names.emplace_back(key.name);
  table.allow_only(names);
  KernelCost cost;
  for (const CostKey& key : kCostKeys) cost.*key.member = table.at(key.name).number(0, key.most);
  if (const TomlValue* id = table.find("implementation_id")) cost.implementation_id = id->text();
  return cost;
}

double read_rate(const TomlValue& table, std::string_view key) {
  return table.at(key).number(kLeastRate, kMost) * kGiga;
}

const std::vector<TomlValue>& some_elements(const TomlValue& array) {
  if (array.elements().empty()) array.refuse("it is empty; run `ridgeline calibrate` again");
  return array.elements();
}

ThreadProfile read_profile(const TomlValue& table, int least_threads) {
  table.allow_only({"threads", "gflops", "bandwidths", "kernels"});
  ThreadProfile profile{static_cast<int>(table.at("threads").integer(least_threads, kMaxThreads)),
                        read_rate(table, "gflops")};
  int64_t bytes = 0;
  for (const TomlValue& row : some_elements(table.at("bandwidths"))) {
    row.allow_only({"bytes", "read_gb_per_s", "copy_gb_per_s"});
    bytes = row.at("bytes").integer(bytes + 1, int64_t{1} << 50);
    profile.bandwidths.push_back({static_cast<double>(bytes), read_rate(row, "read_gb_per_s"),
                                  read_rate(row, "copy_gb_per_s")});
  }
  for (const TomlValue& kernel : table.at("kernels").entries()) {
    profile.kernels[kernel.key()] = read_cost(kernel);
  }
  return profile;
}

std::string to_toml(const ThreadProfile& profile) {
  std::string text = fmt::format("\n[[calibration.profiles]]\nthreads = {}\ngflops = {:.5g}\n",
                                 profile.threads, profile.flops_per_second / kGiga);
  text += "bandwidths = [\n";
  for (const Bandwidth& row : profile.bandwidths) {
    text += fmt::format("  {{ bytes = {:.0f}, read_gb_per_s = {:.4g}, copy_gb_per_s = {:.4g} }},\n",
                        row.working_set, row.read / kGiga, row.copy / kGiga);
  }
  text += "]\n\n[calibration.profiles.kernels]\n";
  for (const auto& [name, cost] : profile.kernels) {
    text += toml_quoted(name) + " = { implementation_id = " + toml_quoted(cost.implementation_id);
    for (const CostKey& key : kCostKeys) {
      text += fmt::format(", {} = {:.4g}", key.name, cost.*key.member);
    }
    text += " }\n";
  }
  return text;
}

}  // namespace

Calibration read_calibration(const TomlValue& table) {
  if (const TomlValue& version = table.at("version"); version.integer(0, INT32_MAX) != kVersion) {
    version.refuse("another version of Ridgeline wrote this; run `ridgeline calibrate` again");
  }
  table.allow_only({"version", "operator_flops", "profiles"});
  Calibration calibration;
  const TomlValue& operators = table.at("operator_flops");
  operators.at(Calibration::kOtherOperator);
  for (const TomlValue& entry : operators.entries()) {
    calibration.operator_flops[entry.key()] = entry.number(0, kMost);
  }
  int threads = 0;
  for (const TomlValue& profile : some_elements(table.at("profiles"))) {
    threads = calibration.profiles.emplace_back(read_profile(profile, threads + 1)).threads;
  }
  return calibration;
}

std::string to_toml(const Calibration& calibration) {
  std::string text =
      fmt::format("[calibration]\nversion = {}\n\n[calibration.operator_flops]\n", kVersion);
  for (const auto& [name, flops] : calibration.operator_flops) {
    text += fmt::format("{} = {:.4g}\n", toml_quoted(name), flops);
  }
  for (const ThreadProfile& profile : calibration.profiles) text += to_toml(profile);
  return text;
}

}  // namespace ridgeline
