// Kernels whose work depends on the data: searches, scatters and sampling. And running sums and
// Fourier transforms, which walk along an axis as the searches do.
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduce.h"
#include "ops/sample.h"
#include "ops/scatter.h"
#include "ops/transforms.h"
#include "providers/cases.h"
#include "support/tensors.h"

namespace ridgeline::testing {
namespace {

using namespace ops;

Value* uniform_input(Sketch& s, DType dtype, Sizes shape, double low, double high) {
  return s.input(
      random_tensor(dtype, std::move(shape), static_cast<uint32_t>(s.feed().size()), low, high));
}

// With a few infinities, and NaN where x was 0.
Value* with_special_values(Sketch& s, Value* x) {
  const Sizes shape = evaluate(x->shape());
  Value* rare = s.add(kLess, {uniform_input(s, DType::kFloat32, shape, 0, 1), s.number(0.02)});
  return s.add(kWhere, {rare, s.add(kDiv, {x, s.number(0)}), x});
}

void add_search_cases(std::vector<KernelCase>& cases) {
  const std::vector<std::pair<Sizes, int64_t>> lines{
      {{9, 1}, 1},       {{40, 5}, 1},     {{7, 37}, 1},   {{5, 2100}, 1},
      {{3, 21, 301}, 1}, {{600, 3, 2}, 0}, {{2, 70, 1}, 1}};
  for (const auto& [shape, axis] : lines) {
    for (const int64_t flag : {0, 1}) {
      for (const double bound : {3, 900}) {
        // Whole numbers, so that there are ties.
        const auto input = [shape = shape, bound](Sketch& s) {
          return with_special_values(
              s, s.add(kRound, {uniform_input(s, DType::kFloat32, shape, -bound, bound)}));
        };
        const std::string label = format_sizes(shape) + std::to_string(flag);
        for (const auto& [name, op] : {std::pair{"arg_max", &kArgMax}, {"arg_min", &kArgMin}}) {
          cases.push_back({name, label,
                           [=, op = op, axis = axis](Sketch& s) {
                             return s.add(*op, {input(s)}, {{"axis", axis}, {"last", flag}});
                           },
                           0});
        }
        for (const int64_t count : {int64_t{1}, (shape[axis] + 9) / 10, shape[axis]}) {
          cases.push_back({"top_indices", label,
                           [=, axis = axis](Sketch& s) {
                             return s.add(
                                 kTopIndices, {input(s)},
                                 {{"axis", axis}, {"largest", flag}, {"count", Shape{count}}});
                           },
                           0});
        }
      }
    }
  }
  cases.push_back({"arg_max", "backwards",
                   [](Sketch& s) {
                     return s.add(kArgMax, {slice(s, s.input({6, 90}), {0, 89}, {6, 45}, {1, -2})},
                                  {{"axis", int64_t{1}}, {"last", int64_t{0}}});
                   },
                   0});
}

void add_running_sum_cases(std::vector<KernelCase>& cases) {
  for (const DType dtype : {DType::kFloat32, DType::kInt32, DType::kInt64}) {
    for (const int64_t axis : {0, 1, 2}) {
      for (const int64_t flags : {0, 1, 2, 3}) {
        cases.push_back({"running_sum", std::string(dtype_name(dtype)),
                         [=](Sketch& s) {
                           return s.add(
                               kCumSum, {uniform_input(s, dtype, {1, 230, 37}, -2e9, 2e9)},
                               {{"axis", axis}, {"exclusive", flags % 2}, {"reverse", flags / 2}});
                         },
                         0});
      }
    }
  }
}

// Many updates share each place.
void add_scatter_cases(std::vector<KernelCase>& cases, DType dtype, const std::string& reduction) {
  const auto data = [=](Sketch& s, Sizes shape) {
    return uniform_input(s, dtype, std::move(shape), 0, dtype == DType::kFloat32 ? 2 : 100);
  };
  const auto add = [&](const char* kernel, Drawing draw) {
    cases.push_back({kernel, std::string(dtype_name(dtype)) + " " + reduction, std::move(draw)});
  };
  for (const int64_t axis : {0, 2}) {
    add("scatter_elements", [=](Sketch& s) {
      Value* places = uniform_input(s, DType::kInt32, {5, 7, 3}, -6, 6);
      return s.add(kScatterElements, {data(s, {6, 7, 8}), places, data(s, {5, 7, 3})},
                   {{"axis", axis}, {"reduction", reduction}});
    });
  }
  add("scatter_elements", [=](Sketch& s) {
    Value* places = broadcast(s, uniform_input(s, DType::kInt64, {400, 1}, -90, 90), {400, 35});
    return s.add(kScatterElements,
                 {transpose(s, data(s, {37, 90}), {1, 0}), places, data(s, {400, 35})},
                 {{"axis", int64_t{0}}, {"reduction", reduction}});
  });
  for (const int64_t count : {0, 400}) {
    add("scatter_nd", [=](Sketch& s) {
      Value* places = uniform_input(s, DType::kInt64, {count, 2}, -9, 9);
      return s.add(kScatterND, {data(s, {9, 10, 35}), places, data(s, {count, 35})},
                   {{"reduction", reduction}});
    });
  }
  add("scatter_nd", [=](Sketch& s) {
    Value* places = uniform_input(s, DType::kInt32, {4, 5, 2}, -3, 3);
    return s.add(kScatterND, {data(s, {3, 4}), places, data(s, {4, 5})},
                 {{"reduction", reduction}});
  });
}

void add_sample_cases(std::vector<KernelCase>& cases) {
  for (const auto& [mode, padding] : {std::pair<std::string, std::string>{"linear", "zeros"},
                                      {"nearest", "border"},
                                      {"cubic", "reflection"}}) {
    const Attributes attributes{
        {"mode", mode}, {"padding", padding}, {"align_corners", int64_t{mode == "linear"}}};
    const auto points = [](Sketch& s, int64_t axes) {
      return uniform_input(s, DType::kFloat32, {2, 150, axes}, -3, 11);
    };
    cases.push_back({"sample", mode, [=](Sketch& s) {
                       return s.add(kSample, {s.input({2, 6, 5, 7, 9}), points(s, 3)}, attributes);
                     }});
    cases.push_back({"sample_channels_last", mode, [=](Sketch& s) {
                       Value* image = transpose(s, s.input({2, 7, 9, 35}), {0, 3, 1, 2});
                       Value* samples = s.add(kSample, {image, points(s, 2)}, attributes);
                       return attributes.text("mode") == "linear" ? transpose(s, samples, {0, 2, 1})
                                                                  : samples;
                     }});
  }
  for (const int64_t samples : {0, 2}) {
    cases.push_back(
        {"region_average", std::to_string(samples), [=](Sketch& s) {
           return s.add(
               kRegionPool,
               {s.input({2, 19, 12, 14}), uniform_input(s, DType::kFloat32, {40, 4}, -4, 18),
                uniform_input(s, DType::kInt64, {40}, 0, 2)},
               {{"mode", std::string("avg")}, {"samples", samples}, {"size", Sizes{3, 4}}});
         }});
  }
}

}  // namespace

void add_indexing_cases(std::vector<KernelCase>& cases) {
  add_search_cases(cases);
  add_running_sum_cases(cases);
  for (const char* reduction : {"none", "add", "mul", "max", "min"}) {
    add_scatter_cases(cases, DType::kFloat32, reduction);
  }
  for (const DType dtype : {DType::kUint8, DType::kInt64}) add_scatter_cases(cases, dtype, "none");
  add_sample_cases(cases);
  for (const int64_t length : {64, 100}) {
    cases.push_back({"fourier", std::to_string(length),
                     [=](Sketch& s) { return s.add(kFourier, {s.input({5, 21, length, 2})}); }, 0});
  }
}

}  // namespace ridgeline::testing
