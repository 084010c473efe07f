// 3×3 convolution by Winograd's method, with up to a quarter of the multiplications. A chunk of
// tiles goes through three stages: the input transform, a matrix product for each position, and the
// output transform with the epilogue. An infinity or NaN spreads to all the outputs of its tiles.
#include "providers/cpu/simd/winograd.h"

#include <fmt/core.h>

#include <array>

#include "base/rounding.h"
#include "device/tuning.h"
#include "graph/rounding.h"
#include "ops/window.h"
#include "providers/cpu/arithmetic.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/tasks.h"
#include "providers/cpu/winograd_filters.h"

namespace ridgeline::cpu {
namespace {

// With fewer channels the transforms cost more than the products save. This decides a
// result's bits, so no class can tune it.
constexpr int64_t kMinChannels = 16;

bool accepts_winograd(const Chain& chain) {
  const Attributes& attributes = chain.nodes[0]->attributes;
  const ops::Window window = ops::Window::from(attributes);
  const Sizes& shape = chain.inputs[1]->constant->shape();
  return Epilogue::accepts(chain) && attributes.integer("groups") == 1 &&
         window.size == Sizes{3, 3} && window.strides == Sizes{1, 1} &&
         window.dilations == Sizes{1, 1} && std::min(shape[0], shape[1]) >= kMinChannels;
}

struct Tiling {
  explicit Tiling(const Operands& operands)
      : filters(operands.inputs[1].shape),
        down(ceil_div(operands.outputs[0].shape[2], filters.tile)),
        across(ceil_div(operands.outputs[0].shape[3], filters.tile)),
        tiles(operands.outputs[0].shape[0] * down * across) {}

  WinogradFilters filters;
  int64_t down;
  int64_t across;
  int64_t tiles;
};

double count_flops(const Chain& /*chain*/, const Operands& operands) {
  const Tiling tiling(operands);
  const WinogradFilters& filters = tiling.filters;
  // The one-dimensional transforms, as simd/winograd.cpp writes them.
  const int64_t spread = filters.tile == 4 ? 24 : 4;
  const int64_t gather = filters.tile == 4 ? 16 : 4;
  return static_cast<double>(tiling.tiles) *
         static_cast<double>(2 * filters.positions() * filters.channels * filters.outputs +
                             2 * filters.side() * spread * filters.channels +
                             (filters.side() + filters.tile) * gather * filters.outputs);
}

struct WinogradScratch : ScratchPlan, Tiling {
  WinogradScratch(const Chain& chain, const Operands& operands, const Device& device, int threads)
      : Tiling(operands) {
    // With tiles enough, each member keeps chunks of its own in its cache and reads all the
    // filters. Otherwise the members share each chunk, and divide the filters.
    const Tuning::OwnChunks& own = device.tuning->own_chunks;
    shared = !own.on || tiles < threads * own.chunk_tiles || filters.channels > own.max_channels;
    chunks = shared ? ceil_div(tiles, device.tuning->winograd.shared_chunk_tiles)
                    : round_up(ceil_div(tiles, own.chunk_tiles), threads);
    // An odd number of lines apart, so that a tile's positions fall into different cache sets.
    const auto stride_for = [&](int64_t channels) {
      return (ceil_div(ceil_div(tiles, chunks) * channels, 16) | 1) * 16;
    };
    input_stride = stride_for(filters.channels);
    product_stride = stride_for(filters.outputs);
    inputs = add<float>(filters.positions() * input_stride, shared ? 1 : threads);
    products = add<float>(filters.positions() * product_stride, shared ? 1 : threads);
    epilogue = add(Epilogue::scratch_bytes(chain), threads);
    if (rounding_of(*chain.nodes[0]) != Precision::kModel) {
      rounded = add<float>(operands.inputs[0].size());
    }
  }

  bool shared;
  int64_t chunks;
  int64_t input_stride;  // Between positions.
  int64_t product_stride;
  Part inputs;
  Part products;
  Part epilogue;
  Part rounded;  // The input.
};

class Winograd : public Executor {
 public:
  explicit Winograd(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        gemm_(routines_for<GemmRoutines>(device_.instructions)),
        arithmetic_(*chain_.nodes[0], device_, false),
        pads_(ops::Window::from(chain_.nodes[0]->attributes).pads_before),
        epilogue_(context) {
    const Constant& weights = *chain_.inputs[1]->constant;
    const WinogradFilters filters(weights.shape());
    const auto& routines = routines_for<WinogradRoutines>(device_.instructions);
    transforms_ = filters.tile == 4 ? routines.by_4 : routines.by_2;
    zeros_.resize(filters.channels);
    const Precision rounding = rounding_of(*chain_.nodes[0]);
    packed_ = context.weights.packed(
        weights,
        fmt::format("Winograd positions in panels of {}{}", gemm_.panel_width,
                    arithmetic_.rounds() ? fmt::format(", from {}", to_string(rounding)) : ""),
        filters.positions() * filters.position_floats(gemm_) * sizeof(float), [&](std::byte* to) {
          filters.pack(rounded(weights.evaluate(), rounding).values<float>().data(), gemm_,
                       reinterpret_cast<float*>(to));
        });
  }

  void run(const Call& call) const override {
    const WinogradScratch scratch(chain_, call, device_, call.team.threads());
    const Result result(epilogue_, call, 1);
    const Sizes pads = evaluate(pads_, call.bindings);
    const float* image = image_of(call, scratch);
    const auto run_chunk = [&](int64_t index, int owner, const auto& for_each) {
      const int64_t first = scratch.tiles * index / scratch.chunks;
      const Chunk chunk{call,
                        scratch,
                        image,
                        first,
                        scratch.tiles * (index + 1) / scratch.chunks - first,
                        scratch.inputs.in<float>(call.scratch, owner),
                        scratch.products.in<float>(call.scratch, owner)};
      for_each(chunk.tiles, [&](int64_t tile, int) { transform_input(chunk, tile, pads); });
      for_each(scratch.filters.positions(),
               [&](int64_t position, int) { multiply(chunk, position); });
      for_each(chunk.tiles,
               [&](int64_t tile, int member) { transform_output(chunk, tile, result, member); });
    };
    if (scratch.shared) {
      for (int64_t index = 0; index < scratch.chunks; ++index) {
        run_chunk(index, 0,
                  [&](int64_t count, const auto& body) { call.team.for_each(count, body); });
      }
      return;
    }
    call.team.for_each(scratch.chunks, [&](int64_t index, int member) {
      run_chunk(index, member, [&](int64_t count, const auto& body) {
        for (int64_t i = 0; i < count; ++i) body(i, member);
      });
    });
  }

 private:
  struct Chunk {
    struct Corner {
      int64_t image;
      int64_t y;
      int64_t x;
    };

    Corner corner(int64_t tile) const {
      const int64_t line = (first + tile) / scratch.across;
      return {line / scratch.down, line % scratch.down * scratch.filters.tile,
              (first + tile) % scratch.across * scratch.filters.tile};
    }

    const Call& call;
    const WinogradScratch& scratch;
    const float* image;
    int64_t first;
    int64_t tiles;
    float* inputs;
    float* products;
  };

  const float* image_of(const Call& call, const WinogradScratch& scratch) const {
    const View& input = call.inputs[0];
    if (!arithmetic_.rounds()) return input.as<float>();
    auto* copy = scratch.rounded.in<float>(call.scratch);
    const int64_t channels = input.shape[1];
    for_ranges(call.team, input.size() / channels, channels, [&](int64_t begin, int64_t end, int) {
      arithmetic_.round_rows(input.as<float>() + begin * channels, 0, copy + begin * channels, 0, 1,
                             (end - begin) * channels);
    });
    return copy;
  }

  void transform_input(const Chunk& chunk, int64_t tile, const Sizes& pads) const {
    const View& input = chunk.call.inputs[0];
    const int64_t channels = input.shape[1];
    const int64_t height = input.shape[2];
    const int64_t width = input.shape[3];
    const int64_t side = chunk.scratch.filters.side();
    const Chunk::Corner corner = chunk.corner(tile);
    std::array<const float*, 36> pixels;
    const float** next = pixels.data();
    for (int64_t y = corner.y - pads[0]; y < corner.y - pads[0] + side; ++y) {
      for (int64_t x = corner.x - pads[1]; x < corner.x - pads[1] + side; ++x) {
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        *next++ = inside ? chunk.image + ((corner.image * height + y) * width + x) * channels
                         : zeros_.data();
      }
    }
    transforms_.input(pixels.data(), channels, chunk.inputs + tile * channels,
                      chunk.scratch.input_stride);
  }

  void multiply(const Chunk& chunk, int64_t position) const {
    const WinogradFilters& filters = chunk.scratch.filters;
    std::array<const float*, kMaxChunkTiles> rows;
    for (int64_t tile = 0; tile < chunk.tiles; ++tile) {
      rows[tile] = chunk.inputs + position * chunk.scratch.input_stride + tile * filters.channels;
    }
    const auto matrix = [&](int64_t index) {
      return reinterpret_cast<const float*>(packed_.get()) +
             index % filters.positions() * filters.position_floats(gemm_);
    };
    const Segment depth{0, filters.channels};
    gemm_.multiply({.rows = std::span(rows).first(chunk.tiles),
                    .segments = {&depth, 1},
                    .panels = matrix(position),
                    .panel_stride = filters.channels * gemm_.panel_width,
                    .columns = filters.outputs,
                    .out = chunk.products + position * chunk.scratch.product_stride,
                    .out_stride = filters.outputs,
                    .upcoming = matrix(position + 1)});
  }

  void transform_output(const Chunk& chunk, int64_t tile, const Result& result, int member) const {
    const Sizes& shape = chunk.call.outputs[0].shape;
    const Chunk::Corner corner = chunk.corner(tile);
    const int64_t height = std::min(chunk.scratch.filters.tile, shape[2] - corner.y);
    const int64_t width = std::min(chunk.scratch.filters.tile, shape[3] - corner.x);
    const auto pixel = [&](int64_t y) {
      return (corner.image * shape[2] + corner.y + y) * shape[3] + corner.x;
    };
    std::array<WinogradRow, 4> rows;
    for (int64_t y = 0; y < height; ++y)
      rows[y] = {result.data(pixel(y), 0), result.finish(pixel(y), 0)};
    transforms_.output(chunk.products + tile * shape[1], chunk.scratch.product_stride, shape[1],
                       rows.data(), height, width);
    for (int64_t y = 0; y < height; ++y) {
      result.complete(pixel(y), width, 0, shape[1],
                      chunk.scratch.epilogue.in(chunk.call.scratch, member));
    }
  }

  const Chain& chain_;
  const Device& device_;
  const GemmRoutines& gemm_;
  Arithmetic arithmetic_;  // Only rounds the input: what the transforms give stays float32.
  Shape pads_;
  Epilogue epilogue_;
  WinogradRoutines::Transforms transforms_;
  std::vector<float> zeros_;  // Stands in for a pixel of padding.
  WeightStore::Bytes packed_;
};

}  // namespace

KernelSpecs winograd_kernels() {
  KernelSpecs specs;
  Epilogue::declare({.name = "winograd",
                     .source = "winograd.cpp",
                     .implements = {"Conv"},
                     .inputs = {Layout::kChannelsLast, Layout::kPacked},
                     .outputs = {Layout::kChannelsLast},
                     .accepts = accepts_winograd,
                     .load = load<Winograd>,
                     .scratch_bytes = bytes_of<WinogradScratch>,
                     .flops = count_flops,
                     .efficiency = 2,
                     .families = {"winograd"},
                     .rounds = true},
                    specs);
  return specs;
}

}  // namespace ridgeline::cpu
