// Protobuf's wire format. protozero only asserts that a field has the type asked for; this checks.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace ridgeline::onnx {

// Walks the fields of one message. Malformed bytes throw a protozero::exception.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  // Moves to the next field, past the current one if it was not read.
  bool next();
  uint32_t field() const { return reader_.tag(); }

  // Each reads the current field.
  int64_t integer();
  uint64_t fixed64();
  float real();
  std::string_view bytes();
  std::string text() { return std::string(bytes()); }

  // For repeated fields, which may come packed or one element at a time.
  void append_integers(std::vector<int64_t>& values);
  std::string_view fixed_width_elements(size_t width);

 private:
  void consume(protozero::pbf_wire_type type);

  protozero::pbf_reader reader_;
  bool unread_ = false;
};

// ONNX's StringStringEntryProto.
struct Entry {
  std::string key;
  std::string value;
};

Entry parse_entry(std::string_view bytes);

}  // namespace ridgeline::onnx
