// Kernels that only move elements, at every element width.
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/sources.h"
#include "ops/window.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

using namespace ops;

Value* indices(Sketch& s, DType dtype, Sizes shape, double bound) {
  return s.input(random_tensor(dtype, std::move(shape), 7, -bound, bound));
}

void add_cases_for(DType dtype, std::vector<KernelCase>& cases) {
  const auto data = [=](Sketch& s, Sizes shape) {
    return s.input(
        random_tensor(dtype, std::move(shape), static_cast<uint32_t>(s.feed().size()), 0, 100));
  };
  const auto add = [&](const char* kernel, Drawing draw) {
    cases.push_back({kernel, std::string(dtype_name(dtype)), std::move(draw), 0});
  };
  for (const Sizes& shape :
       std::vector<Sizes>{{2, 3, 1000}, {2, 1000, 3}, {3, 67, 131}, {1, 4, 4}}) {
    add("to_row_major", [=](Sketch& s) { return transpose(s, data(s, shape), {0, 2, 1}); });
  }
  add("to_row_major", [=](Sketch& s) { return transpose(s, data(s, {9, 40, 33}), {1, 0, 2}); });
  add("to_row_major", [=](Sketch& s) { return broadcast(s, data(s, {5, 1}), {2, 5, 900}); });
  add("to_row_major",
      [=](Sketch& s) { return slice(s, data(s, {9, 9}), {8, 1}, {4, 3}, {-2, 3}); });
  add("concat", [=](Sketch& s) {
    return concat(s, {data(s, {3, 70, 50}), transpose(s, data(s, {3, 50, 9}), {0, 2, 1})}, 1);
  });
  add("pad", [=](Sketch& s) {
    return s.add(
        kPad, {data(s, {2, 5, 6}), s.scalar(dtype, 7)},
        {{"before", Shape{0, 2, 1}}, {"after", Shape{1, 0, 3}}, {"mode", std::string("constant")}});
  });
  for (const int64_t n : {1, 2, 3, 4, 9}) {
    add("concat", [=](Sketch& s) { return concat(s, {data(s, {700, n}), data(s, {700, 2})}, 1); });
  }
  for (const char* mode : {"reflect", "edge", "wrap"}) {
    add("pad", [=](Sketch& s) {
      return s.add(
          kPad, {transpose(s, data(s, {1, 6, 3}), {0, 2, 1}), s.scalar(dtype, 0)},
          {{"before", Shape{2, 8, 1}}, {"after", Shape{0, 2, 14}}, {"mode", std::string(mode)}});
    });
  }
  add("gather_elements", [=](Sketch& s) {
    Value* rows = broadcast(s, indices(s, DType::kInt32, {2, 130, 1}, 9), {2, 130, 37});
    return s.add(kGatherElements, {data(s, {2, 9, 40}), rows}, {{"axis", int64_t{1}}});
  });
  for (const int64_t axis : {0, 1, 2}) {
    add("gather", [=](Sketch& s) {
      return s.add(kGather, {data(s, {6, 7, 300}), indices(s, DType::kInt32, {4, 9}, 6)},
                   {{"axis", axis}});
    });
    add("gather_elements", [=](Sketch& s) {
      return s.add(kGatherElements, {data(s, {6, 7, 8}), indices(s, DType::kInt64, {5, 7, 3}, 6)},
                   {{"axis", axis}});
    });
  }
  for (const int64_t batch : {0, 1}) {
    add("gather_nd", [=](Sketch& s) {
      return s.add(kGatherND, {data(s, {4, 5, 6, 3}), indices(s, DType::kInt64, {4, 9, 2}, 4)},
                   {{"batch_dims", batch}});
    });
  }
}

}  // namespace

void add_movement_cases(std::vector<KernelCase>& cases) {
  for (const DType dtype : {DType::kUint8, DType::kFloat16, DType::kFloat32, DType::kInt64}) {
    add_cases_for(dtype, cases);
  }
  cases.push_back({"to_channels_last", "",
                   [](Sketch& s) {
                     return s.add(kMaxPool, {s.input({2, 3, 9, 11})},
                                  Window{{2, 2}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}.to_attributes());
                   },
                   0});
  cases.push_back(
      {"dims", "", [](Sketch& s) { return dims(s, {Dim::symbol("n") * 2, 5}, {2}); }, 0});
  cases.push_back(
      {"iota", "", [](Sketch& s) { return iota(s, 3, -2, Dim::symbol("n") * 1000); }, 0});
}

}  // namespace ridgeline::testing
