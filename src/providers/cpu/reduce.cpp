// Sum, mean, min and max over any axes, of a tensor or of an elementwise group that is never
// stored.
//
// The reduced elements are taken in the order in which they lie, and folded as reduction_order.h
// says. Where they are the innermost ones, vectors run along them; otherwise vectors run across the
// results, with a row of accumulators for each lane. The bits are the same either way.
#include "providers/cpu/simd/reduce.h"

#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "base/dtype.h"
#include "ops/reduce.h"
#include "providers/cpu/block_program.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/reduction_order.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

// Results that are accumulated side by side. Their lanes fill one chunk's buffer.
constexpr int64_t kStripColumns = kReductionChunk / kReductionLanes;

const Program* reduced_program(const Chain& chain) {
  return chain.nodes.size() > 1 ? &chain.nodes[0]->attributes.program() : nullptr;
}

struct ReduceScratch : ScratchPlan {
  ReduceScratch(const Chain& chain, const Operands& operands, const Device& /*device*/, int threads)
      : domain(evaluate(chain.nodes.back()->inputs[0]->shape(), operands.bindings)),
        results(operands.outputs.back().size()),
        length(element_count(domain) / results),
        chunks(ceil_div(length, kReductionChunk)),
        partials(add<float>(results * chunks)),
        terms(add<float>(kReductionChunk, threads)),
        lanes(add<float>(kReductionChunk, threads)) {
    if (const Program* program = reduced_program(chain)) {
      prologue = add(BlockProgram::scratch_bytes(*program), threads);
    }
  }

  Sizes domain;
  int64_t results;
  int64_t length;  // Of the sequence behind each result.
  int64_t chunks;
  Part partials;  // For each chunk, for each result.
  Part terms;
  Part lanes;
  Part prologue;
};

// The loops of one call. Operand 0 is the result. The others are the prologue's remaining ports, or
// else the one input.
struct Loops {
  Loops(const Call& call, const Sizes& domain, const Sizes& axes, std::optional<size_t> guide) {
    views.push_back(&call.outputs.back());
    for (const View& view : call.outputs.first(call.outputs.size() - 1)) views.push_back(&view);
    for (const View& view : call.inputs) views.push_back(&view);
    std::vector<Sizes> strides;
    strides.reserve(views.size());
    for (const View* view : views) strides.push_back(view->broadcast_strides(views[0]->rank()));

    // in_memory_order() follows operand 0, so the guide stands in for the result while it sorts.
    strides.insert(strides.begin(),
                   guide ? call.inputs[*guide].strides : row_major_strides(domain));
    Sizes reduced_shape(domain.size(), 1);
    for (const int64_t axis : axes) reduced_shape[axis] = domain[axis];
    kept = LoopNest::in_memory_order(views[0]->shape, strides);
    reduced = LoopNest::in_memory_order(reduced_shape, strides);
    runs_across = kept.row_length() > 1 &&
                  (reduced.row_length() < kReductionLanes ||
                   std::abs(kept.strides[0].back()) < std::abs(reduced.strides[0].back()));
    kept.strides.erase(kept.strides.begin());
    reduced.strides.erase(reduced.strides.begin());
  }

  std::byte* at(size_t operand, int64_t result, int64_t element) const {
    const int64_t offset = kept.offset(operand, result) + reduced.offset(operand, element);
    return views[operand]->as<std::byte>() +
           offset * static_cast<int64_t>(dtype_size(views[operand]->dtype));
  }

  std::vector<const View*> views;
  LoopNest kept;
  LoopNest reduced;
  bool runs_across;
};

class Reduce : public Executor {
 public:
  explicit Reduce(const LoadContext& context)
      : chain_(context.chain), node_(*chain_.nodes.back()), device_(context.device) {
    const auto& routines = routines_for<ReduceRoutines>(device_.instructions);
    const bool min = node_.is(ops::kReduceMin);
    const bool max = node_.is(ops::kReduceMax);
    const float infinity = std::numeric_limits<float>::infinity();
    identity_ = min ? infinity : max ? -infinity : 0;
    fold_ = min ? routines.min : max ? routines.max : routines.sum;
    combine_ = routines_for<LoopRoutines>(device_.instructions)
                   .find(min   ? "Min"
                         : max ? "Max"
                               : "Add");
    if (const Program* program = reduced_program(chain_)) prologue_.emplace(*program, device_);
    // Chosen by symbolic shape: by a call's sizes, the order could depend on the batch.
    for (size_t i = chain_.inputs.size(); i-- > 0;) {
      if (chain_.inputs[i]->shape() == node_.inputs[0]->shape()) guide_ = i;
    }
  }

  void run(const Call& call) const override {
    const ReduceScratch scratch(chain_, call, device_, call.team.threads());
    const Loops loops(call, scratch.domain, node_.attributes.integers("axes"), guide_);
    auto* partials = scratch.partials.in<float>(call.scratch);

    const int64_t line = loops.kept.row_length();
    const int64_t width = std::clamp<int64_t>(
        loops.runs_across ? kStripColumns : kReductionChunk / std::max<int64_t>(scratch.length, 1),
        1, line);
    const int64_t strips = ceil_div(line, width);
    for_ranges(call.team, loops.kept.row_count() * strips * scratch.chunks,
               width * std::min(scratch.length, kReductionChunk),
               [&](int64_t begin, int64_t end, int member) {
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t chunk = i % scratch.chunks;
                   const int64_t column = i / scratch.chunks % strips * width;
                   const Piece piece{call,
                                     scratch,
                                     loops,
                                     member,
                                     i / scratch.chunks / strips * line + column,
                                     chunk * kReductionChunk,
                                     std::min((chunk + 1) * kReductionChunk, scratch.length)};
                   float* to = partials + chunk * scratch.results + piece.result;
                   if (loops.runs_across) {
                     fold_across(piece, std::min(width, line - column), to);
                   } else {
                     fold_along(piece, std::min(width, line - column), to);
                   }
                 }
               });

    for_ranges(call.team, scratch.results, scratch.chunks, [&](int64_t begin, int64_t end, int) {
      for (int64_t result = begin; result < end;) {
        auto* to = reinterpret_cast<float*>(loops.at(0, result, 0));
        const int64_t step = loops.kept.strides[0].back();
        const int64_t count = std::min(end - result, line - result % line);
        for (int64_t i = 0; i < count; ++i) to[i * step] = total(partials + result++, scratch);
      }
    });
  }

 private:
  // One chunk, [begin, end), of a result's sequence.
  struct Piece {
    const Call& call;
    const ReduceScratch& scratch;
    const Loops& loops;
    int member;
    int64_t result;
    int64_t begin;
    int64_t end;
  };

  // Computes or copies terms into `ports[0]`, which is dense.
  void produce(const Piece& piece, const Ports& ports, int64_t rows, int64_t columns) const {
    if (prologue_) {
      prologue_->run(ports, rows, columns,
                     piece.scratch.prologue.in(piece.call.scratch, piece.member));
      return;
    }
    copy_rectangle(ports[1], ports[0], rows, columns, sizeof(float));
  }

  // The port that holds the terms in contiguous rows: the input's own, if it can.
  const Port& find_terms(const Piece& piece, const Ports& ports, int64_t rows,
                         int64_t columns) const {
    if (!prologue_ && ports[1].column_stride == 1) return ports[1];
    produce(piece, ports, rows, columns);
    return ports[0];
  }

  // The same chunk of `count` results in a row, whose terms together fit one chunk's buffer.
  void fold_along(Piece piece, int64_t count, float* to) const {
    const Loops& loops = piece.loops;
    if (loops.reduced.shape.size() > 1) {
      for (int64_t i = 0; i < count; ++i, ++piece.result) to[i] = fold_patches(piece);
      return;
    }
    const int64_t length = piece.end - piece.begin;
    Ports ports;
    ports[0] = {piece.scratch.terms.in(piece.call.scratch, piece.member), length, 1};
    for (size_t i = 1; i < loops.views.size(); ++i) {
      ports[i] = {loops.at(i, piece.result, piece.begin), loops.kept.strides[i].back(),
                  loops.reduced.strides[i].back()};
    }
    const Port& terms = find_terms(piece, ports, count, length);
    for (int64_t i = 0; i < count; ++i) {
      to[i] = fold_(reinterpret_cast<const float*>(terms.data) + i * terms.row_stride, length);
    }
  }

  float fold_patches(const Piece& piece) const {
    const Loops& loops = piece.loops;
    const LoopNest& nest = loops.reduced;
    auto* terms = piece.scratch.terms.in<float>(piece.call.scratch, piece.member);
    for_patches(nest, piece.begin, piece.end, [&](const Patch& patch) {
      const int64_t element = patch.row * nest.row_length() + patch.column;
      Ports ports;
      ports[0] = {reinterpret_cast<std::byte*>(terms + (element - piece.begin)), patch.columns, 1};
      for (size_t i = 1; i < loops.views.size(); ++i) {
        const Sizes& strides = nest.strides[i];
        ports[i] = {loops.at(i, piece.result, element),
                    patch.rows > 1 ? strides[strides.size() - 2] : 0, strides.back()};
      }
      produce(piece, ports, patch.rows, patch.columns);
    });
    return fold_(terms, piece.end - piece.begin);
  }

  void fold_across(const Piece& piece, int64_t columns, float* to) const {
    const Loops& loops = piece.loops;
    auto* lanes = piece.scratch.lanes.in<float>(piece.call.scratch, piece.member);
    const auto dense = [&](float* data) {
      return LoopOperand{reinterpret_cast<std::byte*>(data), columns * int64_t{sizeof(float)}};
    };
    const auto add_into = [&](float* sums, const LoopOperand& terms, int64_t rows) {
      const bool flat = terms.row_bytes == dense(sums).row_bytes;
      combine_(std::array{dense(sums), terms}.data(), dense(sums), flat ? 1 : rows,
               flat ? rows * columns : columns);
    };
    // Lanes that get no term would change nothing.
    const auto used = static_cast<int64_t>(
        std::bit_ceil(static_cast<size_t>(std::min(piece.end - piece.begin, kReductionLanes))));
    std::fill_n(lanes, used * columns, identity_);
    const int64_t line = loops.reduced.row_length();
    for (int64_t element = piece.begin; element < piece.end;) {
      const int64_t lane = element % kReductionLanes;
      const int64_t rows =
          std::min({kReductionLanes - lane, line - element % line, piece.end - element});
      Ports ports;
      ports[0] = {piece.scratch.terms.in(piece.call.scratch, piece.member), columns, 1};
      for (size_t i = 1; i < loops.views.size(); ++i) {
        ports[i] = {loops.at(i, piece.result, element), loops.reduced.strides[i].back(),
                    loops.kept.strides[i].back()};
      }
      const Port& terms = find_terms(piece, ports, rows, columns);
      add_into(lanes + lane * columns, {terms.data, terms.row_stride * int64_t{sizeof(float)}},
               rows);
      element += rows;
    }
    for (int64_t half = used / 2; half > 0; half /= 2) {
      add_into(lanes, dense(lanes + half * columns), half);
    }
    std::copy_n(lanes, columns, to);
  }

  float total(const float* partials, const ReduceScratch& scratch) const {
    const bool averages = node_.is(ops::kReduceMean);
    if (scratch.chunks == 1 && !averages) return *partials;
    double total = identity_;
    for (int64_t chunk = 0; chunk < scratch.chunks; ++chunk) {
      const double part = partials[chunk * scratch.results];
      if (identity_ == 0) {
        total += part;
      } else if (std::isnan(part) || (identity_ > 0 ? part < total : part > total)) {
        total = part;
      }
    }
    if (averages) total /= static_cast<double>(scratch.length);
    return static_cast<float>(total);
  }

  const Chain& chain_;
  const Node& node_;
  const Device& device_;
  float identity_;
  ReduceRoutines::Fold fold_;
  VectorLoop combine_;
  std::optional<BlockProgram> prologue_;
  std::optional<size_t>
      guide_;  // The first input that spans the domain; its layout sets the order.
};

bool accepts_reduction(const Chain& chain) {
  const Program* prologue = reduced_program(chain);
  return accepts_float32(chain) && (prologue == nullptr || BlockProgram::accepts(*prologue));
}

}  // namespace

KernelSpecs reduce_kernels() {
  KernelSpecs specs;
  for (const auto& [name, op] : {std::pair{"sum", "ReduceSum"},
                                 {"mean", "ReduceMean"},
                                 {"min", "ReduceMin"},
                                 {"max", "ReduceMax"}}) {
    KernelSpec spec{name,
                    "reduce.cpp",
                    {op},
                    {Layout::kStrided},
                    {Layout::kStrided},
                    accepts_reduction,
                    load<Reduce>,
                    bytes_of<ReduceScratch>};
    specs.push_back(spec);
    spec.name.insert(0, "elementwise_");
    spec.implements.insert(spec.implements.begin(), "Elementwise");
    specs.push_back(spec);
  }
  return specs;
}

}  // namespace ridgeline::cpu
