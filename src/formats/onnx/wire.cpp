#include "formats/onnx/wire.h"

#include <bit>

namespace ridgeline::onnx {

using protozero::pbf_wire_type;

static_assert(std::endian::native == std::endian::little, "tensors are used as the file has them");

bool Message::next() {
  if (unread_) reader_.skip();
  unread_ = reader_.next();
  return unread_;
}

void Message::consume(pbf_wire_type type) {
  if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
  unread_ = false;
}

int64_t Message::integer() {
  consume(pbf_wire_type::varint);
  return reader_.get_int64();
}

uint64_t Message::fixed64() {
  consume(pbf_wire_type::fixed64);
  return reader_.get_fixed64();
}

float Message::real() {
  consume(pbf_wire_type::fixed32);
  return reader_.get_float();
}

std::string_view Message::bytes() {
  consume(pbf_wire_type::length_delimited);
  const protozero::data_view view = reader_.get_view();
  return {view.data(), view.size()};
}

void Message::append_integers(std::vector<int64_t>& values) {
  if (reader_.wire_type() == pbf_wire_type::varint) {
    values.push_back(integer());
    return;
  }
  consume(pbf_wire_type::length_delimited);
  for (const int64_t value : reader_.get_packed_int64()) values.push_back(value);
}

std::string_view Message::fixed_width_elements(size_t width) {
  if (reader_.wire_type() == pbf_wire_type::length_delimited) {
    const std::string_view packed = bytes();
    if (packed.size() % width != 0) throw protozero::invalid_length_exception();
    return packed;
  }
  consume(width == sizeof(float) ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64);
  const char* start = reader_.data().data();
  reader_.skip();
  return {start, width};
}

Entry parse_entry(std::string_view bytes) {
  enum : uint8_t { kKey = 1, kValue = 2 };
  Entry entry;
  for (Message message(bytes); message.next();) {
    if (message.field() == kKey)
      entry.key = message.text();
    else if (message.field() == kValue)
      entry.value = message.text();
  }
  return entry;
}

}  // namespace ridgeline::onnx
