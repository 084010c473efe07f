// The one source of chance. Everything else in a random operator is arithmetic on its result.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "graph/op.h"

namespace ridgeline::ops {

// A uint64 scalar that is new in each evaluation. Text "node" tells it from others.
extern const Op kEntropy;

// While one lives, the evaluations on its thread give what they gave under any other, so that two
// plans of a model can be compared.
class RepeatedEntropy {
 public:
  RepeatedEntropy();
  ~RepeatedEntropy();
  RepeatedEntropy(const RepeatedEntropy&) = delete;
  RepeatedEntropy& operator=(const RepeatedEntropy&) = delete;

  uint64_t next(const std::string& node);

 private:
  RepeatedEntropy* outer_;
  std::map<std::string, uint64_t> counts_;
};

}  // namespace ridgeline::ops
