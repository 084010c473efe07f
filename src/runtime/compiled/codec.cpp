#include "runtime/compiled/codec.h"

#include <bit>
#include <limits>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "base/dtype.h"
#include "base/fail.h"
#include "formats/onnx/tensor_proto.h"
#include "graph/polynomial.h"
#include "ops/registry.h"

namespace ridgeline::compiled {
namespace {

// Minima, maxima and divisions within one another.
constexpr int kMaxDimDepth = 256;

[[noreturn]] void fail_malformed() { fail<ModelError>("it is malformed"); }

}  // namespace

void Encoder::put(int64_t number) {
  protozero::add_varint_to_buffer(&bytes_, protozero::encode_zigzag64(number));
}

int64_t Decoder::number() {
  const char* next = rest_.data();
  try {
    const uint64_t bits = protozero::decode_varint(&next, rest_.data() + rest_.size());
    rest_.remove_prefix(next - rest_.data());
    return protozero::decode_zigzag64(bits);
  } catch (const protozero::exception&) {
    fail_malformed();
  }
}

size_t Decoder::index(size_t limit) {
  const auto value = static_cast<size_t>(number());
  if (value >= limit) fail_malformed();
  return value;
}

void Encoder::put(std::string_view text) {
  put_count(text.size());
  bytes_ += text;
}

std::string_view Decoder::text() {
  const auto size = static_cast<size_t>(number());
  if (size > rest_.size()) fail_malformed();
  return std::exchange(rest_, rest_.substr(size)).substr(0, size);
}

void Encoder::put(double number) { put(std::bit_cast<int64_t>(number)); }

DType Decoder::dtype() {
  const DType dtype = onnx::dtype_from_code(number());
  if (!is_storable(dtype)) fail_malformed();
  return dtype;
}

void Encoder::put(const Sizes& sizes) {
  put_count(sizes.size());
  for (const int64_t size : sizes) put(size);
}

Sizes Decoder::sizes() {
  Sizes sizes(count());
  for (int64_t& size : sizes) size = number();
  return sizes;
}

void Encoder::put(const Dim& dim) {
  const std::vector<Term> terms = terms_of(dim);
  put_count(terms.size());
  for (const Term& term : terms) {
    put(term.coefficient);
    put_count(term.atoms.size());
    for (const Atom& atom : term.atoms) {
      put(static_cast<int64_t>(atom.kind));
      if (atom.kind == Atom::Kind::kSymbol) {
        put(atom.name);
      } else {
        put(atom.left);
        put(atom.right);
      }
    }
  }
}

// By arithmetic, which works out the ranges that proofs rest on, and simplifies what was
// substituted.
Dim Decoder::dim(int depth) {
  if (depth > kMaxDimDepth) fail_malformed();
  Dim sum;
  for (size_t terms = count(); terms > 0; --terms) {
    Dim term = number();
    for (size_t atoms = count(); atoms > 0; --atoms) {
      const auto kind = static_cast<Atom::Kind>(index(static_cast<size_t>(Atom::Kind::kMax) + 1));
      if (kind == Atom::Kind::kSymbol) {
        term = term * symbols_(std::string(text()));
        continue;
      }
      const Dim left = dim(depth + 1);
      const Dim right = dim(depth + 1);
      term = term * (kind == Atom::Kind::kFloorDiv ? floor_div(left, right)
                     : kind == Atom::Kind::kMin    ? min(left, right)
                                                   : max(left, right));
    }
    sum = sum + term;
  }
  return sum;
}

void Encoder::put(const Shape& shape) {
  put_count(shape.size());
  for (const Dim& dim : shape) put(dim);
}

Shape Decoder::shape() {
  Shape shape(count());
  for (Dim& size : shape) size = dim();
  return shape;
}

void Encoder::put(const Type& type) {
  put(type.dtype);
  put(type.shape);
}

Type Decoder::type() { return {dtype(), shape()}; }

const Op& Decoder::op() {
  const Op* op = ops::find_op(text());
  if (op == nullptr) fail_malformed();
  return *op;
}

void Encoder::put(const std::shared_ptr<const Program>& program) {
  const auto put_registers = [&](const std::vector<int>& list) {
    put(Sizes(list.begin(), list.end()));
  };
  put_count(program->inputs.size());
  for (const DType dtype : program->inputs) put(dtype);
  put_count(program->instructions.size());
  for (const Program::Instruction& instruction : program->instructions) {
    put(instruction.dtype);
    put_count(instruction.op != nullptr ? 1 : 0);
    if (instruction.op != nullptr) put(instruction.op->name);
    put_registers(instruction.operands);
    put(static_cast<int64_t>(instruction.literal));
  }
  put_registers(program->outputs);
}

std::vector<int> Decoder::registers() {
  std::vector<int> list(count());
  for (int& entry : list) entry = static_cast<int>(index(std::numeric_limits<int>::max()));
  return list;
}

// The shape rule of the node that holds it checks that it is well formed.
std::shared_ptr<const Program> Decoder::program() {
  auto program = std::make_shared<Program>();
  for (size_t left = count(); left > 0; --left) program->inputs.push_back(dtype());
  for (size_t left = count(); left > 0; --left) {
    Program::Instruction& instruction = program->instructions.emplace_back();
    instruction.dtype = dtype();
    if (number() != 0) instruction.op = &op();
    instruction.operands = registers();
    instruction.literal = static_cast<uint64_t>(number());
    if (instruction.dtype == DType::kBool && instruction.literal > 1) fail_malformed();
  }
  program->outputs = registers();
  return program;
}

void Encoder::put(const Attributes& attributes) {
  put_count(attributes.entries().size());
  for (const auto& [name, attribute] : attributes.entries()) {
    put(name);
    put_count(attribute.index());
    std::visit([&](const auto& content) { put(content); }, attribute);
  }
}

Attribute Decoder::attribute() {
  static_assert(std::variant_size_v<Attribute> == 7, "read the new kind of attribute here");
  switch (index(std::variant_size_v<Attribute>)) {
    case 0:
      return number();
    case 1:
      return std::bit_cast<double>(number());
    case 2:
      return std::string(text());
    case 3:
      return dtype();
    case 4:
      return sizes();
    case 5:
      return shape();
    default:
      return program();
  }
}

Attributes Decoder::attributes() {
  Attributes attributes;
  for (size_t left = count(); left > 0; --left) {
    std::string name(text());
    attributes.set(std::move(name), attribute());
  }
  return attributes;
}

}  // namespace ridgeline::compiled
