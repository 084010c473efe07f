// Names for what is inlined into a graph, which must not collide with those that it has.
#pragma once

#include <string>
#include <unordered_map>

namespace ridgeline::onnx {

class UniqueNames {
 public:
  // Whether the name was still free.
  bool reserve(const std::string& name) { return suffixes_.emplace(name, 0).second; }

  // `wish`, with a number added if it is taken.
  std::string make(const std::string& wish) {
    std::string name = wish;
    while (!reserve(name)) name = wish + "_" + std::to_string(++suffixes_[wish]);
    return name;
  }

 private:
  std::unordered_map<std::string, int> suffixes_;
};

}  // namespace ridgeline::onnx
