#include "providers/cpu/winograd_filters.h"

#include <algorithm>
#include <array>
#include <vector>

#include "providers/cpu/simd/winograd.h"

namespace ridgeline::cpu {
namespace {

// Tiles of 4 make the filters four times larger, and tiles of 2 under twice. Layers with more
// filters than this work on small images, where reading them takes longer than the arithmetic.
constexpr int64_t kMaxFiltersForLargeTiles = int64_t{1} << 17;

using Row = std::array<double, 3>;

// Evaluates a filter at each point, and divides by Lagrange's denominator.
std::vector<Row> filter_transform(int64_t tile) {
  const std::vector<double> points =
      tile == 2
          ? std::vector<double>{0, 1, -1}
          : std::vector<double>{0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar};
  std::vector<Row> rows;
  for (const double p : points) {
    double denominator = 1;
    for (const double q : points) denominator *= q == p ? 1 : p - q;
    rows.push_back({1 / denominator, p / denominator, p * p / denominator});
  }
  rows.push_back({0, 0, 1});
  return rows;
}

}  // namespace

WinogradFilters::WinogradFilters(const Sizes& shape)
    : outputs(shape[0]),
      channels(shape[1]),
      tile(outputs * channels <= kMaxFiltersForLargeTiles ? 4 : 2) {}

void WinogradFilters::pack(const float* weights, const GemmRoutines& gemm, float* packed) const {
  const std::vector<Row> transform = filter_transform(tile);
  const int64_t width = gemm.panel_width;
  const int64_t stride = position_floats(gemm);
  if (outputs % width != 0) std::fill_n(packed, positions() * stride, 0.0F);
  for (int64_t first = 0; first < outputs; first += width) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t i = 0; i < std::min(width, outputs - first); ++i) {
        const float* g = weights + ((first + i) * channels + channel) * 9;
        float* to = packed + first * channels + channel * width + i;
        for (const Row& down : transform) {
          Row mixed{};
          for (int x = 0; x < 3; ++x)
            mixed[x] = down[0] * g[x] + down[1] * g[3 + x] + down[2] * g[6 + x];
          for (const Row& across : transform) {
            *to = static_cast<float>(across[0] * mixed[0] + across[1] * mixed[1] +
                                     across[2] * mixed[2]);
            to += stride;
          }
        }
      }
    }
  }
}

}  // namespace ridgeline::cpu
