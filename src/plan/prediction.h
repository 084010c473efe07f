// How long a step will take on a calibrated device. Its work is first put in seconds at the
// measured peak and bandwidths, and the kernel's fitted cost then says what it makes of each part:
//
//   computing = arithmetic + the result's elements + the elementwise program
//   moving    = weights + activations, each at the bandwidth of the cache level that it comes from
//   time      = call + computing + moving - overlap * min(computing, moving)
#pragma once

#include <string>
#include <vector>

#include "device/calibration.h"
#include "plan/memory_layout.h"
#include "plan/packed_weights.h"

namespace ridgeline {

struct StepWork {
  std::string kernel;  // Its key in ThreadProfile::kernels. Empty if it has nothing to do.
  const KernelDescriptor* descriptor = nullptr;
  double flops = 0;          // Without an elementwise program's.
  double program_flops = 0;  // By Calibration::operator_flops.
  double elements = 0;       // Of its stages' results; for attention, of its scores.
  double weight_bytes = 0;   // Of a kernel that packs them, as packed.
  double outer_bytes = 0;    // Of the graph's inputs and outputs, and of other constants.
  double inner_bytes = 0;    // Of tensors that pass between steps.
  double scratch_bytes = 0;
};

struct PlanWork {
  std::vector<StepWork> steps;

  // All that a run touches, which is what comes between two readings of a weight.
  double footprint = 0;
};

// Reads only the calibration's operator_flops.
PlanWork work_of(const Plan& plan, const MemoryLayout& layout, const PackedWeights& packed,
                 const Calibration& calibration);

// The parts of a step's work, in seconds at a profile's peak and bandwidths.
struct IdealSeconds {
  IdealSeconds(const StepWork& work, double footprint, const ThreadProfile& profile,
               const Device& device);

  // The formula above.
  double at(const KernelCost& cost) const;

  // With nothing lost and everything overlapped.
  double least() const;

  double arithmetic;
  double elements;  // At one FLOP each.
  double program;
  double weights;
  double traffic;
  double coldness;  // From 0 to 1: how much of a run does not stay in L2 until the next.
};

struct Prediction {
  std::vector<double> seconds;  // For each step of a warm run.
  std::string refusal;          // Why there are none, if so.

  // Of steps whose kernels were not timed, or like the reference's only on small fp32 shapes.
  double rough_seconds = 0;
};

// Between two calibrated thread counts, a step's time follows a power law. The plan's device must
// have a calibration.
Prediction predict(const Plan& plan, const MemoryLayout& layout, const PackedWeights& packed,
                   int threads);

}  // namespace ridgeline
