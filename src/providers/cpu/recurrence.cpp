// The steps of an RNN, GRU or LSTM. A task takes a few samples of one direction through the whole
// sequence, so threads never wait for each other. Each step is a product with the packed weights
// that goes on from the projected input, and a few vector loops over gates that stay in L1.
#include "ops/recurrence.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/checkpoint.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/product.h"
#include "providers/cpu/routines.h"
#include "providers/cpu/simd/loops.h"

namespace ridgeline::cpu {
namespace {

using ops::Cell;

// Samples in a task: a few tiles of the product.
constexpr int64_t kMaxSamples = 24;

bool accepts_recurrence(const Chain& chain) {
  const Cell cell = Cell::from(chain.nodes[0]->attributes);
  for (size_t i = 0; i < cell.activations.size(); ++i) {
    if (cell.activations[i].name != cell.usual_activation(i)) return false;
  }
  return accepts_float32(chain) && !cell.peepholes && !cell.input_forget && cell.clip <= 0;
}

struct RecurrenceScratch : ScratchPlan {
  RecurrenceScratch(const Chain& /*chain*/, const Operands& operands, const Device& /*device*/,
                    int threads)
      : gates(add<float>(samples(operands) * operands.inputs[0].shape[3], threads)),
        spare(add<float>(samples(operands) * operands.outputs[0].shape[3], threads)) {}

  static int64_t samples(const Operands& operands) {
    return std::min(operands.inputs[0].shape[1], kMaxSamples);
  }

  Part gates;
  Part spare;
};

// One row for each sample of a task.
struct Rows {
  float* data;
  int64_t stride;

  float* operator[](int64_t row) const { return data + row * stride; }
  Rows from(int64_t column) const { return {data + column, stride}; }
  LoopOperand operand() const {
    return {reinterpret_cast<std::byte*>(data), stride * int64_t{sizeof(float)}};
  }
};

// Samples that take a step together.
struct RecurrenceBand {
  int64_t rows;
  Rows input;
  Rows state;
  Rows gates;
  Rows spare;
  const float* weights;
  float* extras;
};

class Recurrence : public Executor {
 public:
  explicit Recurrence(const LoadContext& context)
      : chain_(context.chain),
        device_(context.device),
        cell_(Cell::from(chain_.nodes[0]->attributes)),
        gemm_(routines_for<GemmRoutines>(device_.instructions)),
        hidden_(chain_.inputs[1]->constant->shape()[2]) {
    const auto find = routines_for<LoopRoutines>(device_.instructions).find;
    sigmoid_ = find("Sigmoid");
    tanh_ = find("Tanh");
    add_ = find("Add");
    subtract_ = find("Sub");
    multiply_ = find("Mul");
    const Constant& weights = *chain_.inputs[1]->constant;
    const int64_t gates = weights.shape()[0] * cell_.gates();
    packed_ = context.weights.packed(
        weights, fmt::format("gates in panels of {}", gemm_.panel_width),
        gates * gate_floats() * sizeof(float),
        [&](std::byte* to) {
          pack(weights.evaluate().values<float>().data(), gates, reinterpret_cast<float*>(to));
        },
        panel_permutation(gemm_, gates, {hidden_}, {1}, hidden_, hidden_));
  }

  void run(const Call& call) const override {
    const Sizes& shape = call.inputs[0].shape;
    ops::check_lengths({call.inputs[4].as<int64_t>(), static_cast<size_t>(shape[1])}, shape[0]);
    copy_view(call.inputs[3], call.outputs[1]);
    const RecurrenceScratch scratch(chain_, call, device_, call.team.threads());
    const int64_t for_threads = std::min(ceil_div(call.team.threads(), shape[2]), shape[1]);
    const int64_t bands = std::max(ceil_div(shape[1], kMaxSamples), for_threads);
    call.team.for_each(bands * shape[2], [&](int64_t task, int member) {
      const int64_t band = task % bands;
      run_samples(call, task / bands, shape[1] * band / bands, shape[1] * (band + 1) / bands,
                  {scratch.gates.in<float>(call.scratch, member), shape[3]},
                  {scratch.spare.in<float>(call.scratch, member), hidden_});
    });
  }

 private:
  int64_t gate_floats() const { return packed_size(gemm_, hidden_, hidden_); }

  void pack(const float* weights, int64_t gates, float* packed) const {
    for (int64_t gate = 0; gate < gates; ++gate) {
      for (int64_t first = 0; first < hidden_; first += gemm_.panel_width) {
        gemm_.pack_panel(weights + (gate * hidden_ + first) * hidden_, 1, hidden_, hidden_,
                         std::min(gemm_.panel_width, hidden_ - first),
                         packed + gate * gate_floats() + first * hidden_);
      }
    }
  }

  void run_samples(const Call& call, int64_t direction, int64_t begin, int64_t end, Rows gates,
                   Rows spare) const {
    const Sizes& shape = call.inputs[0].shape;
    const int64_t* lengths = call.inputs[4].as<int64_t>();
    // The rows of a tensor of [..., samples, directions, width], from the sample `first` on.
    const auto rows_of = [&](const View& view, int64_t first) {
      const int64_t width = view.shape.back();
      return Rows{view.as<float>() + (first * shape[2] + direction) * width, shape[2] * width};
    };
    Pace pace;
    for (int64_t turn = 0; turn < shape[0]; ++turn) {
      pace.add((end - begin) * gate_floats());
      const int64_t step = cell_.step(direction, turn, shape[0]);
      const auto has_ended = [&](int64_t length) { return step >= length; };
      for (int64_t first = begin; first < end;) {
        const Rows out = rows_of(call.outputs[0], step * shape[1] + first);
        const int64_t rows =
            std::find_if(lengths + first, lengths + end, has_ended) - lengths - first;
        if (rows == 0) {
          std::fill_n(out.data, hidden_, 0.0F);
          ++first;
          continue;
        }
        const RecurrenceBand band{rows,
                                  rows_of(call.inputs[0], step * shape[1] + first),
                                  rows_of(call.outputs[1], first),
                                  gates,
                                  spare,
                                  reinterpret_cast<const float*>(packed_.get()) +
                                      direction * cell_.gates() * gate_floats(),
                                  call.inputs[2].as<float>() + direction * shape[3]};
        advance(band);
        for (int64_t row = 0; row < rows; ++row) std::copy_n(band.state[row], hidden_, out[row]);
        first += rows;
      }
    }
  }

  void advance(const RecurrenceBand& band) const {
    if (cell_.kind == Cell::Kind::kGru) return advance_gru(band);
    project(band, 0, cell_.gates(), band.state, band.input);
    if (cell_.kind == Cell::Kind::kPlain) return apply(tanh_, band, band.state, band.gates);
    const Rows input = band.gates;
    const Rows output = input.from(hidden_);
    const Rows forget = output.from(hidden_);
    const Rows candidate = forget.from(hidden_);
    const Rows cell = band.state.from(hidden_);
    const LoopOperand three_gates = input.operand();
    sigmoid_(&three_gates, three_gates, band.rows, 3 * hidden_);
    apply(tanh_, band, candidate, candidate);
    apply(multiply_, band, candidate, candidate, input);
    apply(multiply_, band, cell, cell, forget);
    apply(add_, band, cell, cell, candidate);
    apply(tanh_, band, candidate, cell);
    apply(multiply_, band, band.state, candidate, output);
  }

  void advance_gru(const RecurrenceBand& band) const {
    const Rows update = band.gates;
    const Rows reset = update.from(hidden_);
    const Rows candidate = reset.from(hidden_);
    project(band, 0, 2, band.state, band.input);
    const LoopOperand two_gates = update.operand();
    sigmoid_(&two_gates, two_gates, band.rows, 2 * hidden_);
    if (cell_.linear_before_reset) {
      project(band, 2, 1, band.state, {band.extras, 0});
      apply(multiply_, band, candidate, candidate, reset);
      apply(add_, band, candidate, candidate, band.input.from(2 * hidden_));
    } else {
      apply(multiply_, band, band.spare, band.state, reset);
      project(band, 2, 1, band.spare, band.input);
    }
    apply(tanh_, band, candidate, candidate);
    apply(subtract_, band, band.spare, band.state, candidate);
    apply(multiply_, band, band.spare, band.spare, update);
    apply(add_, band, band.state, band.spare, candidate);
  }

  // Sets `count` gates from `first` on to those of `start`, plus `left` times their weights.
  void project(const RecurrenceBand& band, int64_t first, int64_t count, Rows left,
               Rows start) const {
    std::array<const float*, kMaxSamples> rows;
    for (int64_t row = 0; row < band.rows; ++row) {
      rows[row] = left[row];
      std::copy_n(start[row] + first * hidden_, count * hidden_, band.gates[row] + first * hidden_);
    }
    const Segment whole{0, hidden_};
    for (int64_t gate = first; gate < first + count; ++gate) {
      gemm_.multiply({.rows = {rows.data(), static_cast<size_t>(band.rows)},
                      .segments = {&whole, 1},
                      .panels = band.weights + gate * gate_floats(),
                      .panel_stride = hidden_ * gemm_.panel_width,
                      .columns = hidden_,
                      .out = band.gates.data + gate * hidden_,
                      .out_stride = band.gates.stride,
                      .accumulate = true});
    }
  }

  void apply(VectorLoop loop, const RecurrenceBand& band, Rows out, Rows a, Rows b = {}) const {
    const std::array inputs{a.operand(), b.operand()};
    loop(inputs.data(), out.operand(), band.rows, hidden_);
  }

  const Chain& chain_;
  const Device& device_;
  Cell cell_;
  const GemmRoutines& gemm_;
  int64_t hidden_;
  VectorLoop sigmoid_;
  VectorLoop tanh_;
  VectorLoop add_;
  VectorLoop subtract_;
  VectorLoop multiply_;
  WeightStore::Bytes packed_;
};

}  // namespace

KernelSpecs recurrence_kernels() {
  return {{.name = "recurrence",
           .source = "recurrence.cpp",
           .implements = {"Recurrence"},
           .inputs = {Layout::kRowMajor, Layout::kPacked, Layout::kRowMajor},
           .outputs = {Layout::kRowMajor},
           .accepts = accepts_recurrence,
           .load = load<Recurrence>,
           .scratch_bytes = bytes_of<RecurrenceScratch>}};
}

}  // namespace ridgeline::cpu
