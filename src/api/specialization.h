// Plans for calls that the general one cannot serve: what each takes for granted about its calls,
// and a bounded cache of them.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "api/variant.h"

namespace ridgeline {

// Keeps as much symbolic as it can, so that one plan serves similar calls: only sizes 0 and 1
// become constants, and a name that the call gives several sizes becomes several symbols.
onnx::ImportOptions symbolic_specialization(const InputTable& table, const Arguments& arguments);

// Replaces the shapes by the call's own.
void fix_shapes(const InputTable& table, const Arguments& arguments, onnx::ImportOptions& options);

// Whether it takes no more for granted than the file says.
bool is_general(const onnx::ImportOptions& options);

// What came of planning. Failures are kept too, as finding one out costs as much as a plan.
struct Attempt {
  std::shared_ptr<const Variant> variant;

  // Without a variant: the inputs whose contents it must know. If none, it must know the shapes.
  std::set<std::string> needed_values;
  std::string reason;

  bool needs_segments = false;  // No call can give it one plan.
};

class AttemptCache {
 public:
  std::optional<Attempt> find(const onnx::ImportOptions& options);

  // Drops the least recently used if it is full. The options must own their values.
  void insert(onnx::ImportOptions options, Attempt attempt);

 private:
  static constexpr size_t kCapacity = 16;

  std::mutex mutex_;
  std::list<std::pair<onnx::ImportOptions, Attempt>> entries_;  // The most recently used first.
};

}  // namespace ridgeline
