#include "plan/prediction.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "ops/composite.h"
#include "ops/elementwise.h"
#include "plan/cost.h"

namespace ridgeline {
namespace {

// A kernel shares its cost with its twins that run a program too, and programs are costed apart.
std::string key_of(const KernelDescriptor& descriptor) {
  std::string key = descriptor.id;
  // An extension's name may begin with its set's, and stays: it runs at another speed.
  const KernelDescriptor::Target& target = descriptor.target;
  const std::string set = target.extension.empty() ? target.instructions : "";
  for (const std::string& part : {"." + set, std::string("_epilogue"), {"elementwise_"}}) {
    const size_t start = key.rfind(part);
    if (part != "." && start != std::string::npos) key.erase(start, part.size());
  }
  return key;
}

double flops_per_element(const Program& program, const Calibration& calibration) {
  const auto& known = calibration.operator_flops;
  double flops = 0;
  for (const Program::Instruction& instruction : program.instructions) {
    if (instruction.op == nullptr) continue;
    auto entry = known.find(instruction.op->name);
    if (entry == known.end() || program.dtype_of(instruction.operands.back()) != DType::kFloat32) {
      entry = known.find(Calibration::kOtherOperator);
    }
    flops += entry->second;
  }
  return flops;
}

StepWork work_of_step(const Plan& plan, const MemoryLayout& layout, size_t index,
                      const Calibration& calibration) {
  const Step& step = plan.steps[index];
  const MemoryLayout::StepLayout& placed = layout.steps[index];
  if (!placed.has_work) return {};
  const StepCost cost = cost_of(plan, layout, index);
  // Without packing, a constant is read just as an input is.
  const bool packs = std::ranges::count(step.descriptor.input_layouts, Layout::kPacked) > 0;
  const double weight_bytes = packs ? cost.weight_bytes : 0;
  StepWork work{.kernel = key_of(step.kernel->descriptor),
                .descriptor = &step.kernel->descriptor,
                .flops = cost.flops,
                .weight_bytes = weight_bytes,
                .outer_bytes = cost.compulsory_bytes - weight_bytes,
                .inner_bytes = cost.bytes - cost.compulsory_bytes,
                .scratch_bytes = static_cast<double>(placed.scratch_bytes)};
  for (const Node* node : step.chain.nodes) {
    const Sizes shape = evaluate(node->output()->shape(), layout.bindings);
    const auto elements = static_cast<double>(element_count(shape));
    if (node->is(ops::kElementwise)) {
      const Program& program = node->attributes.program();
      work.flops -= elements * static_cast<double>(program.operators().size());
      work.program_flops += elements * flops_per_element(program, calibration);
    } else if (node->is(ops::kAttention)) {
      work.elements += static_cast<double>(shape[0] * shape[1] * shape[2]) *
                       static_cast<double>(placed.inputs[1].shape[2]);
    } else {
      work.elements += elements;
    }
  }
  if (work.elements == 0) work.elements = static_cast<double>(placed.outputs[0].size());
  work.flops = std::max(work.flops, 0.0);
  return work;
}

// The power law through (x0, y0) and (x1, y1), at x.
double interpolate(double x, double x0, double y0, double x1, double y1) {
  return y0 == y1 || y0 == 0 ? y0 : y0 * std::pow(y1 / y0, std::log(x / x0) / std::log(x1 / x0));
}

double bandwidth_at(const ThreadProfile& profile, double working_set, double Bandwidth::* kind) {
  const std::vector<Bandwidth>& rows = profile.bandwidths;
  const auto above = std::ranges::lower_bound(rows, working_set, {}, &Bandwidth::working_set);
  if (above == rows.begin()) return rows.front().*kind;
  const Bandwidth& below = *(above - 1);
  if (above == rows.end()) return below.*kind;
  return interpolate(working_set, below.working_set, below.*kind, above->working_set,
                     (*above).*kind);
}

Prediction predict_at(const PlanWork& work, const ThreadProfile& profile, const Device& device) {
  Prediction prediction{std::vector<double>(work.steps.size())};
  for (size_t i = 0; i < work.steps.size(); ++i) {
    const StepWork& step = work.steps[i];
    if (step.kernel.empty()) continue;
    auto cost = profile.kernels.find(step.kernel);
    const std::string& provider = step.descriptor->target.provider;
    const bool rough = cost == profile.kernels.end() || provider == "reference";
    if (cost == profile.kernels.end()) cost = profile.kernels.find(provider);
    if (cost == profile.kernels.end()) {
      return {.refusal = fmt::format("the calibration does not cover {}", step.descriptor->id)};
    }
    const std::string& measured = cost->second.implementation_id;
    if (!measured.empty() && measured != step.descriptor->implementation_id) {
      return {.refusal = "the calibration is of another build; run `ridgeline calibrate` again"};
    }
    prediction.seconds[i] = IdealSeconds(step, work.footprint, profile, device).at(cost->second);
    if (rough) prediction.rough_seconds += prediction.seconds[i];
  }
  return prediction;
}

}  // namespace

PlanWork work_of(const Plan& plan, const MemoryLayout& layout, const PackedWeights& packed,
                 const Calibration& calibration) {
  PlanWork work{.footprint = static_cast<double>(layout.arena_bytes)};
  double weights = 0;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    StepWork& step = work.steps.emplace_back(work_of_step(plan, layout, i, calibration));
    step.weight_bytes = std::max(step.weight_bytes + static_cast<double>(packed.growth[i]), 0.0);
    weights += step.weight_bytes;
    work.footprint += step.outer_bytes;
  }
  // Steps may share a weight, or read a few rows of a table.
  work.footprint += std::min(weights, static_cast<double>(packed.bytes));
  return work;
}

IdealSeconds::IdealSeconds(const StepWork& work, double footprint, const ThreadProfile& profile,
                           const Device& device)
    : arithmetic(work.flops / profile.flops_per_second),
      elements(work.elements / profile.flops_per_second),
      program(work.program_flops / profile.flops_per_second),
      weights(work.weight_bytes / bandwidth_at(profile, footprint, &Bandwidth::read)),
      coldness(footprint / (footprint + static_cast<double>(device.l2_bytes + 1))) {
  // A neighbouring step has just touched an activation, so only this step's own bytes evict it.
  const double own = work.inner_bytes + work.outer_bytes + work.weight_bytes + work.scratch_bytes;
  traffic = work.inner_bytes / bandwidth_at(profile, own, &Bandwidth::copy) +
            work.outer_bytes / bandwidth_at(profile, footprint, &Bandwidth::copy);
}

double IdealSeconds::at(const KernelCost& cost) const {
  const double computing =
      cost.arithmetic * arithmetic + cost.element_flops * elements + cost.program * program;
  const double moving = cost.weights * weights + cost.traffic * traffic;
  return cost.call_seconds + cost.cold_seconds * coldness + computing + moving -
         cost.overlap * std::min(computing, moving);
}

double IdealSeconds::least() const { return std::max(arithmetic + program, weights + traffic); }

Prediction predict(const Plan& plan, const MemoryLayout& layout, const PackedWeights& packed,
                   int threads) {
  const Calibration& calibration = *plan.device.calibration;
  if (!calibration.fault.empty()) return {.refusal = calibration.fault};
  const PlanWork work = work_of(plan, layout, packed, calibration);
  const std::vector<ThreadProfile>& profiles = calibration.profiles;
  const auto above = std::ranges::lower_bound(profiles, threads, {}, &ThreadProfile::threads);
  // Threads beyond the cores add nothing.
  if (above == profiles.end()) return predict_at(work, profiles.back(), plan.device);
  Prediction high = predict_at(work, *above, plan.device);
  if (above->threads == threads || above == profiles.begin() || !high.refusal.empty()) return high;

  const ThreadProfile& below = *(above - 1);
  Prediction between = predict_at(work, below, plan.device);
  for (size_t i = 0; i < between.seconds.size(); ++i) {
    between.seconds[i] =
        interpolate(threads, below.threads, between.seconds[i], above->threads, high.seconds[i]);
  }
  between.rough_seconds = interpolate(threads, below.threads, between.rough_seconds, above->threads,
                                      high.rough_seconds);
  return between;
}

}  // namespace ridgeline
