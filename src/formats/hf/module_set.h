// The modules that a quantisation declaration lists, by name, pattern or type.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "formats/hf/json.h"

namespace ridgeline::hf {

inline constexpr size_t kMaxPatterns = 4096;
inline constexpr size_t kMaxPatternLength = 1024;

class ModuleSet {
 public:
  // Where two sets hold a module, the closer match decides.
  enum class Match : uint8_t { kNone, kType, kPattern, kName };

  // Takes a type ("Linear", "Embedding"), a regular expression after "re:", a glob, or a name. A
  // name also stands for the modules within it, and may lack its outer parts. Errors name `field`.
  void add(const std::string& entry, const Field& field);
  void add_all(const Field& list);

  Match match(const std::string& name, bool is_embedding) const;

  // Whether one of a layer's experts might be in it and another not.
  bool numbers_experts() const { return numbers_experts_; }

 private:
  std::set<std::string, std::less<>> names_;
  std::vector<std::function<bool(const std::string&)>> patterns_;
  bool numbers_experts_ = false;
};

}  // namespace ridgeline::hf
