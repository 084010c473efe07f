// A depthwise convolution with the 1×1 convolutions on either side of it, a line at a time. The
// wide images between them exist only as the few lines that a window covers, which stay in cache.
// Each stage runs the routines of its own kernel, so the bits are the same as theirs.
#include <algorithm>
#include <array>
#include <iterator>
#include <optional>

#include "device/tuning.h"
#include "providers/cpu/arithmetic.h"
#include "providers/cpu/convolution.h"
#include "providers/cpu/depthwise.h"
#include "providers/cpu/epilogue.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/gemm.h"
#include "providers/cpu/stencil_axis.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// A smaller image stays in L2 without help, and its lines are too short for the product's tiles.
constexpr int64_t kMinImageElements = int64_t{1} << 17;

// Every line reads all the 1×1 filters, so they must stay in L2 beside it.
constexpr int64_t kMaxFilterElements = int64_t{1} << 15;

// A task expands again the lines that its first window shares with the task above.
constexpr int64_t kMinTaskLines = 24;

// Pixels that are rounded and then multiplied while they are in L1.
constexpr int64_t kRoundedPixels = 60;

// A stage is a Conv and its Elementwise. Each but the last has two ports: filters and a bias.
size_t stage_count(const Chain& chain) { return chain.nodes.size() / 2; }
const Node& conv_of(const Chain& chain, size_t stage) { return *chain.nodes[2 * stage]; }
Chain chain_of(const Chain& chain, size_t stage) {
  return Chain::of({chain.nodes[2 * stage], chain.nodes[2 * stage + 1]});
}
size_t depthwise_stage(const Chain& chain) { return is_depthwise(conv_of(chain, 0)) ? 0 : 1; }

bool is_pointwise(const Node& conv) {
  const ops::Window window = ops::Window::from(conv.attributes);
  return conv.attributes.integer("groups") == 1 && window.size == Sizes{1, 1} &&
         window.strides == Sizes{1, 1} && window.pads_before == Shape{0, 0} &&
         window.pads_after == Shape{0, 0};
}

// Whether the stage gives one image, and treats all its pixels alike.
bool can_feed_lines(const Chain& stage) {
  if (stage.inputs.size() != 3 || stage.outputs.size() != 1) return false;
  Shape bias = stage.inputs[2]->shape();
  if (bias.size() >= 3) bias.erase(bias.end() - 3);
  return product(bias) == 1;
}

bool accepts_separable(const Chain& chain) {
  const size_t stages = stage_count(chain);
  const size_t middle = depthwise_stage(chain);
  if (chain.inputs[0]->rank() != 4 || stages > middle + 2) return false;
  int64_t filter_elements = 0;
  for (size_t i = 0; i < stages; ++i) {
    const Node& conv = conv_of(chain, i);
    const Chain stage = chain_of(chain, i);
    if (!conv.inputs[1]->is_constant() || !Epilogue::accepts(stage) ||
        !(i == middle ? is_depthwise(conv) : is_pointwise(conv)) ||
        (i + 1 < stages && !can_feed_lines(stage))) {
      return false;
    }
    if (i != middle) filter_elements += conv.inputs[1]->constant->size();
  }
  const Shape& wide = conv_of(chain, middle).inputs[0]->shape();
  const Dim image = wide[1] * wide[2] * wide[3];
  return filter_elements <= kMaxFilterElements &&
         (!image.is_constant() || image.constant() >= kMinImageElements);
}

struct SeparableScratch : ScratchPlan {
  SeparableScratch(const Chain& chain, const Operands& operands, const Device& device, int threads,
                   bool native) {
    const size_t middle = depthwise_stage(chain);
    Sizes wide = operands.inputs[0].shape;
    wide[1] = channels = operands.inputs[2 * middle + 1].shape[0];
    axes = StencilAxis::of(wide, operands.outputs[0].shape,
                           ops::Window::from(conv_of(chain, middle).attributes), operands.bindings);
    ring_lines = std::min(axes[0].extent(), axes[0].inputs);
    if (middle == 1) ring = add<float>(ring_lines * axes[0].input_stride, threads);
    if (middle + 1 < stage_count(chain)) line = add<float>(axes[1].outputs * channels, threads);
    int64_t most = 0;
    int64_t words = 0;
    for (size_t i = 0; i < stage_count(chain); ++i) {
      most = std::max(most, Epilogue::scratch_bytes(chain_of(chain, i)));
      const Arithmetic arithmetic(conv_of(chain, i), device, native);
      if (arithmetic.rounds()) {
        words = std::max(words, arithmetic.words(operands.inputs[2 * i + 1].shape[1]));
      }
    }
    epilogue = add(most, threads);
    rounded = add<float>(kRoundedPixels * words, threads);
  }

  int64_t channels;  // Of the depthwise stage.
  std::vector<StencilAxis> axes;
  int64_t ring_lines;
  Part ring;  // Expanded line y is at y % ring_lines.
  Part line;  // The depthwise stage's result.
  Part epilogue;
  Part rounded;  // The pixels that a 1×1 stage is multiplying.
};

struct Stage {
  WeightStore::Bytes filters;
  Epilogue epilogue;
  Arithmetic arithmetic;

  const float* weights() const { return reinterpret_cast<const float*>(filters.get()); }
};

struct Stages {
  std::optional<Stage> expand;
  std::optional<Stage> depthwise;
  std::optional<Stage> project;
};

// One member's way down a band of lines.
class Band {
 public:
  Band(const Stages& stages, const Device& device, const Call& call,
       const SeparableScratch& scratch, int member)
      : stages_(stages),
        stencil_(routines_for<StencilRoutines>(device.instructions)),
        call_(call),
        scratch_(scratch),
        down_(scratch.axes[0]),
        across_(scratch.axes[1]),
        spans_(across_.spans(device.tuning->stencil.run_pixels)),
        epilogue_scratch_(scratch.epilogue.in(call.scratch, member)),
        rounded_(scratch.rounded.in<float>(call.scratch, member)),
        ring_(pixels_in(scratch.ring, member, scratch.ring_lines * across_.inputs)),
        line_(pixels_in(scratch.line, member, across_.outputs)) {
    size_t stage = 0;
    if (stages.expand) expanded_.emplace(result_of(*stages.expand, stage++, &ring_));
    filtered_.emplace(result_of(*stages.depthwise, stage++, stages.project ? &line_ : nullptr));
    if (stages.project) projected_.emplace(result_of(*stages.project, stage, nullptr));
  }

  // Lines are numbered through the whole batch.
  void run(int64_t begin, int64_t end) {
    int64_t ready = 0;
    for (int64_t line = begin; line < end; ++line) {
      const int64_t image = line / down_.outputs;
      const int64_t y = line % down_.outputs;
      if (expanded_) {
        const int64_t top = down_.origin(y);
        const int64_t bottom = std::min(top + down_.extent(), down_.inputs);
        for (ready = std::max(y == 0 ? 0 : ready, top); ready < bottom; ++ready) {
          expand(image, ready);
        }
      }
      filter(image, y, projected_ ? 0 : line * across_.outputs);
      if (projected_) {
        multiply(*stages_.project, line_.as<float>(), scratch_.channels, across_.outputs,
                 *projected_, line * across_.outputs);
      }
    }
  }

 private:
  View pixels_in(const ScratchPlan::Part& part, int member, int64_t count) const {
    const int64_t channels = scratch_.channels;
    return {DType::kFloat32,
            part.in(call_.scratch, member),
            {1, channels, 1, count},
            {0, 1, 0, channels}};
  }

  // The stage's own part of the call. Only the last stage, which has no `target`, writes outputs.
  Result result_of(const Stage& stage, size_t index, const View* target) const {
    const std::span<const View> inputs = call_.inputs.subspan(2 * index);
    const Operands operands = target != nullptr
                                  ? Operands{inputs.first(3), {target, 1}, call_.bindings}
                                  : Operands{inputs, call_.outputs, call_.bindings};
    return {stage.epilogue, {operands, call_.scratch, call_.team}, 1};
  }

  void expand(int64_t image, int64_t y) const {
    const View& input = call_.inputs[0];
    const int64_t depth = input.shape[1];
    multiply(*stages_.expand,
             input.as<float>() + (image * down_.inputs + y) * across_.inputs * depth, depth,
             across_.inputs, *expanded_, y % scratch_.ring_lines * across_.inputs);
  }

  void multiply(const Stage& stage, const float* pixels, int64_t depth, int64_t count,
                const Result& result, int64_t first) const {
    const Arithmetic& arithmetic = stage.arithmetic;
    const GemmRoutines& gemm = arithmetic.gemm();
    const int64_t words = arithmetic.words(depth);
    const int64_t most = arithmetic.rounds() ? kRoundedPixels : kMaxBlockRows;
    const Segment segment{0, words};
    std::array<const float*, kMaxBlockRows> rows;
    for (int64_t done = 0; done < count; done += most) {
      const int64_t height = std::min(most, count - done);
      const float* left = pixels + done * depth;
      const float* upcoming = nullptr;
      if (arithmetic.rounds()) {
        arithmetic.round_rows(left, depth, rounded_, words, height, depth);
        upcoming = left + height * depth;
        left = rounded_;
      }
      for (int64_t r = 0; r < height; ++r) rows[r] = left + r * words;
      gemm.multiply({.rows = std::span(rows).first(height),
                     .segments = {&segment, 1},
                     .panels = stage.weights(),
                     .panel_stride = words * arithmetic.panel_row(),
                     .columns = result.columns(),
                     .out = result.data(first + done, 0),
                     .out_stride = result.row_stride(),
                     .finish = result.finish(first + done, 0),
                     .rows_first = true,
                     .lead = expanded_ && &result == &*expanded_ ? -1 : gemm.tile_rows,
                     .left_stride = depth,
                     .upcoming_left = upcoming});
      result.complete(first + done, height, 0, result.columns(), epilogue_scratch_);
    }
  }

  void filter(int64_t image, int64_t y, int64_t first) {
    const Reach reach = down_.reach(y);
    outer_.clear();
    for (int64_t i = reach.first; i < reach.end; ++i) {
      const int64_t from = down_.origin(y) + i * down_.dilation;
      const int64_t place = expanded_ ? from % scratch_.ring_lines : image * down_.inputs + from;
      outer_.push_back({place * down_.input_stride, i * down_.weight_stride});
    }
    const int64_t channels = scratch_.channels;
    const int64_t below = image * down_.inputs + down_.origin(y) + down_.extent();
    const int64_t spread = expanded_ ? 0 : std::min<int64_t>(down_.stride * across_.stride, 4);
    for (const ReachSpan& span : spans_) {
      across_.extend(outer_, span.reach, taps_);
      const int64_t pixel = first + span.start;
      stencil_.convolve({.input = (expanded_ ? ring_ : call_.inputs[0]).as<float>(),
                         .origin = across_.origin(span.start) * channels,
                         .input_step = across_.stride * channels,
                         .taps = taps_,
                         .weights = stages_.depthwise->weights(),
                         .out = filtered_->data(pixel, 0),
                         .pixels = span.pixels,
                         .channels = channels,
                         .upcoming = below * down_.input_stride + span.start * channels * spread,
                         .spread = spread,
                         .finish = filtered_->finish(pixel, 0)});
    }
    filtered_->complete(first, across_.outputs, 0, channels, epilogue_scratch_);
  }

  const Stages& stages_;
  const StencilRoutines& stencil_;
  const Call& call_;
  const SeparableScratch& scratch_;
  const StencilAxis& down_;
  const StencilAxis& across_;
  std::vector<ReachSpan> spans_;
  std::byte* epilogue_scratch_;
  float* rounded_;
  View ring_;
  View line_;
  std::optional<Result> expanded_;
  std::optional<Result> filtered_;
  std::optional<Result> projected_;
  std::vector<Tap> outer_;
  std::vector<Tap> taps_;
};

class Separable : public Executor {
 public:
  Separable(const LoadContext& context, bool native)
      : chain_(context.chain), device_(context.device), native_(native) {
    const size_t middle = depthwise_stage(chain_);
    for (size_t i = 0; i < stage_count(chain_); ++i) {
      const Chain chain = chain_of(chain_, i);
      const LoadContext own{chain, device_, context.weights};
      const Arithmetic arithmetic(conv_of(chain_, i), device_, native);
      if (i == middle) {
        stages_.depthwise.emplace(packed_taps(own), Epilogue(own), arithmetic);
      } else {
        (i < middle ? stages_.expand : stages_.project)
            .emplace(packed_filters(own, arithmetic), Epilogue(own), arithmetic);
      }
    }
  }

  void run(const Call& call) const override {
    const int threads = call.team.threads();
    const SeparableScratch scratch(chain_, call, device_, threads, native_);
    const int64_t lines = call.outputs[0].shape[0] * call.outputs[0].shape[2];
    const int64_t each = std::clamp<int64_t>(lines / (threads * kMinTaskLines), 1, kTasksPerMember);
    const int64_t tasks = threads == 1 ? 1 : std::min(lines, threads * each);
    call.team.for_each(tasks, [&](int64_t task, int member) {
      Band(stages_, device_, call, scratch, member)
          .run(lines * task / tasks, lines * (task + 1) / tasks);
    });
  }

 private:
  const Chain& chain_;
  const Device& device_;
  bool native_;
  Stages stages_;
};

}  // namespace

KernelSpecs separable_kernels() {
  KernelSpec spec{.source = "separable.cpp",
                  .implements = {"Conv", "Elementwise"},
                  .inputs = {Layout::kChannelsLast, Layout::kPacked, Layout::kStrided},
                  .outputs = {Layout::kChannelsLast},
                  .accepts = accepts_separable,
                  .families = {"stencil"}};
  KernelSpecs specs;
  for (const char* name : {"separable", "bottleneck"}) {
    spec.name = name;
    spec.implements.insert(spec.implements.end(), {"Conv", "Elementwise"});
    spec.inputs.insert(spec.inputs.end(), {Layout::kPacked, Layout::kStrided});
    std::ranges::move(plain_and_native<Separable, SeparableScratch>(spec),
                      std::back_inserter(specs));
  }
  return specs;
}

}  // namespace ridgeline::cpu
