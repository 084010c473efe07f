// The parts of a graph as a stream of bytes. Only the build that wrote a stream reads it, so it has
// no version and no field numbers; but it comes from a file, so nothing in it is trusted.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "graph/attributes.h"
#include "graph/type.h"

namespace ridgeline::compiled {

class Encoder {
 public:
  void put(int64_t number);
  void put(std::string_view text);
  void put(double number);
  void put(DType dtype) { put(static_cast<int64_t>(dtype)); }
  void put(const Sizes& sizes);
  void put(const Dim& dim);
  void put(const Shape& shape);
  void put(const Type& type);
  void put(const Attributes& attributes);
  void put(const std::shared_ptr<const Program>& program);
  void put_count(size_t count) { put(static_cast<int64_t>(count)); }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Each member throws ModelError if the stream does not hold what it reads.
class Decoder {
 public:
  // What stands for each symbol that the stream names.
  using Symbols = std::function<Dim(const std::string& name)>;

  Decoder(std::string_view bytes, Symbols symbols) : rest_(bytes), symbols_(std::move(symbols)) {}

  int64_t number();
  size_t index(size_t limit);

  // Of things that take a byte or more each.
  size_t count() { return index(rest_.size()); }

  std::string_view text();
  DType dtype();
  Sizes sizes();
  Dim dim(int depth = 0);
  Shape shape();
  Type type();
  const Op& op();
  Attributes attributes();

 private:
  Attribute attribute();
  std::shared_ptr<const Program> program();
  std::vector<int> registers();

  std::string_view rest_;
  Symbols symbols_;
};

}  // namespace ridgeline::compiled
