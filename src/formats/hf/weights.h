// Makes a decoder's weights, which have shapes and formats but no contents, and keeps their count.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/hf/config.h"
#include "graph/builder.h"
#include "ridgeline/language_model.h"

namespace ridgeline::hf {

struct Inventory {
  std::vector<WeightGroupReport> groups;       // Of every parameter.
  std::vector<WeightGroupReport> projections;  // Of the layers' matrices alone.
  uint64_t parameters = 0;
  uint64_t active_parameters = 0;
  bool has_quantised = false;
};

struct Weight {
  Value* value = nullptr;
  std::optional<NumberFormat> activations;
};

class WeightMaker {
 public:
  WeightMaker(const Config& config, Builder& builder) : config_(config), builder_(builder) {}

  // A norm's scale, or a bias.
  Value* vector(const std::string& name, int64_t size);

  // [inputs, outputs], or [experts, inputs, outputs]. An embedding is [outputs, inputs], as its
  // rows are those of the head that it may be tied to.
  Weight matrix(Module module, int64_t inputs, int64_t outputs);

  // A constant that follows from the config, and is no parameter.
  Value* table(const std::string& name, DType dtype, Sizes shape);

  // Each list has its largest group first.
  Inventory inventory() const;

 private:
  Value* add(const std::string& name, DType dtype, Sizes shape, const NumberFormat& format,
             int64_t row_length);
  void count(const Value& value, const Scheme& scheme,
             std::vector<WeightGroupReport>& groups) const;

  const Config& config_;
  Builder& builder_;
  Inventory inventory_;
  uint64_t unchosen_ = 0;
};

}  // namespace ridgeline::hf
