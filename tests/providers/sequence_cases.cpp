// Kernels that walk along one axis: recurrences and resampling.
#include "ops/movement.h"
#include "ops/recurrence.h"
#include "ops/resample.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

using namespace ops;

void add_recurrence(std::vector<KernelCase>& cases, Cell cell, int64_t directions, int64_t batch,
                    int64_t hidden) {
  constexpr int64_t kSteps = 4;
  for (int64_t i = 0; i < directions * cell.functions(); ++i) {
    cell.activations.push_back({std::string(cell.usual_activation(i))});
  }
  const int64_t gates = cell.gates() * hidden;
  cases.push_back({"recurrence", cell.to_attributes().to_string(), [=](Sketch& s) {
                     Sizes lengths(batch, kSteps);
                     for (int64_t i = 2; i < batch; i += 9) lengths[i] = i % kSteps;
                     const Tensor weights =
                         random_tensor(DType::kFloat32, {directions, gates, hidden}, 3, -0.2, 0.2);
                     const Node* node =
                         s.add_node(kRecurrence,
                                    {s.input({kSteps, batch, directions, gates}),
                                     s.constant(weights), s.weight({directions, gates}),
                                     s.input({batch, directions, cell.states() * hidden}),
                                     s.input(Tensor::of({batch}, lengths))},
                                    cell.to_attributes());
                     s.output(node->outputs[1]);
                     return node->output();
                   }});
}

Value* resample(Sketch& s, Value* x, int64_t axis, const char* mode, int64_t size) {
  return s.add(kResample, {x},
               {{"axis", axis},
                {"sizes", Shape{size, size, x->shape()[axis]}},
                {"mode", std::string(mode)},
                {"coordinates", std::string(size % 2 == 0 ? "half_pixel" : "tf_crop_and_resize")},
                {"rounding", std::string("floor")},
                {"antialias", int64_t{1}},
                {"exclude_outside", int64_t{0}},
                {"cubic_a", -0.75},
                {"crop_start", 0.2},
                {"crop_end", 1.3},
                {"outside", 0.5}});
}

}  // namespace

void add_sequence_cases(std::vector<KernelCase>& cases) {
  using enum Cell::Kind;
  for (const Cell& cell : {Cell{kPlain, true}, Cell{kGru}, Cell{kGru, false, true}, Cell{kLstm}}) {
    add_recurrence(cases, cell, 1, 1, 70);
    add_recurrence(cases, cell, 2, 29, 19);
  }
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    for (const int64_t size : {4, 31}) {
      for (const int64_t axis : {1, 2, 3}) {
        cases.push_back({"resample", mode, [=](Sketch& s) {
                           return resample(s, s.input({2, 9, 30, 21}), axis, mode, size);
                         }});
      }
      cases.push_back({"resample_channels_last", mode, [=](Sketch& s) {
                         Value* x = transpose(s, s.input({2, 9, 30, 21}), {0, 3, 1, 2});
                         x = resample(s, resample(s, x, 3, mode, size), 2, mode, size);
                         return transpose(s, x, {0, 2, 3, 1});
                       }});
    }
  }
}

}  // namespace ridgeline::testing
