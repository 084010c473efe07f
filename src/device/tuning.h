// A class's points and routes as plain fields, which kernels read in a run. tuning.cpp gives each
// its name and range, and devices/classes/cpu.toml its value and the reason for it. Nothing that
// changes a result's bits belongs here.
#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "device/device.h"

namespace ridgeline {

// Kernels size arrays by these, so they bound the points of the same names.
inline constexpr int64_t kMaxBlockRows = 384;
inline constexpr int64_t kMaxChunkTiles = 192;
inline constexpr int64_t kMaxStripRows = 96;
inline constexpr int64_t kMaxBlockElements = 1024;

// A route that the class lacks is never taken.
struct Tuning {
  struct Gemm {
    int64_t max_depth;
    int64_t max_block_rows;
    int64_t min_task_work;
    double left_block_share;
    double result_block_share;
  } gemm;
  struct ResidentWeights {
    bool on;
    double max_l2_share;
  } resident_weights;
  struct OwnRows {
    bool on;
    int64_t min_rows;
  } own_rows;
  struct StreamedWeights {
    bool on;
    int64_t max_rows;
  } streamed_weights;

  struct Winograd {
    int64_t shared_chunk_tiles;
  } winograd;
  struct OwnChunks {
    bool on;
    int64_t chunk_tiles;
    int64_t max_channels;
  } own_chunks;

  struct Attention {
    int64_t strip_rows;
  } attention;
  struct FewQueries {
    bool on;
    int64_t max_queries;
    int64_t min_split_elements;
  } few_queries;

  struct Stencil {
    int64_t run_pixels;
  } stencil;
  struct PrefetchedInput {
    bool on;
    int64_t min_elements;
  } prefetched_input;

  struct Elementwise {
    int64_t block_elements;
  } elementwise;

  struct Normalize {
    int64_t band_elements;
  } normalize;

  struct MatVec {
    int64_t group_elements;
    int64_t packed_columns;
  } matvec;
};

// A family's point, or a route's threshold. Kernels are right for every value in its range.
struct PointSpec {
  std::string_view owner;  // The family or the route.
  std::string_view name;
  std::variant<int64_t*, double*> field;
  double least;
  double most;
};

struct RouteSpec {
  std::string_view name;
  std::string_view family;
  bool* on;
  std::string_view description;
};

// Every point and route that a class can give, bound to the fields of `tuning`.
std::vector<PointSpec> points_of(Tuning& tuning);
std::vector<RouteSpec> routes_of(Tuning& tuning);

// A point that the class lacks gets the least of its range.
Tuning tuning_of(const DeviceClass& device_class);

}  // namespace ridgeline
