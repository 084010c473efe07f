// The solver's results as JSON.
#include "report/json_value.h"
#include "report/solved.h"
#include "ridgeline/format.h"
#include "ridgeline/solver.h"

namespace ridgeline {
namespace {

Json encode(const SolveInfo& info) {
  return {{"form", to_string(info.form)},
          {"precision", dtype_name(info.precision)},
          {"iterations", info.iterations},
          {"backward_error", info.backward_error ? Json(*info.backward_error) : Json()},
          {"reused_gram", info.reused_gram},
          {"reused_factor", info.reused_factor},
          {"fallbacks", info.fallbacks}};
}

}  // namespace

std::string to_json(const SolveInfo& info) { return dump(encode(info)); }

std::string to_json(const Solved& solved) {
  Json json = encode(solved.info);
  json["outputs"] = Json::parse(to_json(solved.outputs));
  return dump(json);
}

std::string to_json(const SolverReport& report) {
  Json json{{"form", to_string(report.form)}};
  json.update(Json::parse(to_json(report.plan)));
  json["precision"] = dtype_name(report.precision);  // The factor's, in place of the plan's.
  return dump(json);
}

std::string to_json(const std::vector<SolverBenchResult>& results) {
  Json list = Json::array();
  for (const SolverBenchResult& result : results) {
    Json json{{"label", result.shape.label},
              {"n", result.shape.n},
              {"p", result.shape.p},
              {"device", result.device},
              {"device_description", result.device_description},
              {"threads", result.threads},
              {"rows_per_second", result.rows_per_second},
              {"target_rows_per_second", kTargetRowsPerSecond},
              {"target_ratio", result.target_ratio},
              {"solve_seconds", result.solve_seconds},
              {"setup_seconds", result.setup_seconds},
              {"first_solve_seconds", result.first_solve_seconds},
              {"error", result.error}};
    json.update(encode(result.info));
    list.push_back(std::move(json));
  }
  return dump(list);
}

}  // namespace ridgeline
