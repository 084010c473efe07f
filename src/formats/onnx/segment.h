// Cuts from a model the next graph that can be planned: all the nodes that wait for nothing which
// only a run can tell.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/onnx/model.h"

namespace ridgeline::onnx {

// What a plan may take for granted about a value that comes from outside it.
struct Fact {
  Type type;
  Constant::Pointer constant;
  std::optional<Shape> elements;  // In terms of symbols. Never set beside `constant`.

  bool needs_tensor() const { return !constant && !elements; }
  bool operator==(const Fact& other) const;
};
using FactPointer = std::shared_ptr<const Fact>;

FactPointer fact_of(Constant::Pointer constant);

// What a later segment must know about a value, from the least to the most.
enum class Demand : uint8_t {
  kSizes,     // Its shape as numbers.
  kSymbols,   // Each element as a symbol, so that one plan serves all values.
  kContents,  // Its elements as numbers.
};

// Values are named by their indices into Model::values.
struct Segment {
  struct Read {
    int id;
    FactPointer fact;  // Null for an optional value that was left out.
  };
  struct Result {
    int id;  // Absent for a part.
    FactPointer fact;
    int output = kAbsent;   // Its place among the graph's outputs, if it is computed,
    int same_as = kAbsent;  // or the value that it merely passes on,

    // or else what wraps it (see wrapped.h), with that node's inputs and attributes.
    const Op* wrapper = nullptr;
    std::vector<Result> parts;
    Attributes attributes;
  };

  std::vector<Read> reads;  // The segment is right wherever these facts are.
  std::vector<int> inputs;  // The graph's. It takes the codes of strings.
  std::vector<Result> results;
  std::map<int, Demand> demands;
  std::vector<const FileNode*> dynamic;  // To be run after the graph, in order.
  std::vector<const FileNode*> rest;     // For later segments.
  std::vector<int> spent;                // Values that those do not need.

  std::string error;              // Why a node refused the facts. If set, only `reads` is complete.
  bool is_error_certain = false;  // Whether it would refuse any sizes.
};

// `facts` has an entry for each value, null for those that are yet to be computed. The graph has no
// outputs if there is nothing to compute. Throws UnsupportedError.
Graph import_segment(const Model& model, std::span<const FileNode* const> nodes,
                     std::span<const int> outputs, std::span<const FactPointer> facts,
                     NodeHandler* handler, Segment& segment);

}  // namespace ridgeline::onnx
