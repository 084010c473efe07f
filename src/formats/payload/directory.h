// The payload of a compiled model, format 1. Every later release must read it, so fields may be
// added to the directory but none may change its meaning.
//
//   header     64 bytes: see Header
//   blobs      weights and providers' contexts, each at a multiple of 64
//   directory  a protobuf message, up to the end: see Directory. Fields are numbered from 1, in the
//              order in which these structs list them.
//
// Numbers are little-endian, and checksums are XXH3-64. Nothing outside `Partition::saved_plan` and
// the forms depends on the build that wrote it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/permutation.h"

namespace ridgeline::payload {

inline constexpr uint64_t kFormat = 1;
inline constexpr uint64_t kAlignment = 64;
inline constexpr uint64_t kChunk = uint64_t{64} << 10;

// In place of an index.
inline constexpr int64_t kNone = -1;

struct Header {
  // A transfer that alters line ends or the high bit spoils it.
  static constexpr uint64_t kMagic = 0x0a0d'4547'4449'5289;  // "\x89RIDGE\r\n"

  uint64_t magic = kMagic;
  uint64_t format = kFormat;
  uint64_t size = 0;  // Of the whole payload.
  uint64_t directory_offset = 0;
  uint64_t directory_checksum = 0;
  uint64_t unused[2] = {};
  uint64_t digest = 0;  // Of the fields above, and so of everything. It is here in every format.
};

struct Blob {
  uint64_t offset = 0;
  uint64_t size = 0;
  std::vector<uint64_t> checksums;  // Of each kChunk bytes.
};

// A large tensor of the source, or one on the way to it. An element narrower than a byte has a byte
// of its own, unless `packed_bits` says otherwise.
struct Weight {
  DType dtype = DType::kUndefined;
  Sizes shape;
  uint64_t key = 0;  // Constant::key() in the build that wrote it.

  // Its stored form is a blob, or else an earlier weight in row-major order.
  int64_t blob = kNone;
  int64_t parent = kNone;
  Permutation permutation;  // Empty if it is stored in row-major order.

  // 0, or else 2 or 4: the blob holds each element in that many bits, from the lowest up, or the
  // weight is the bytes that its parent's elements make in that way.
  int64_t packed_bits = 0;
};

// What one EPContext node stands for.
struct Partition {
  std::string name;
  std::string source;

  // An ONNX model without functions. Its inputs are the node's, then its large initializers, and
  // its outputs are the node's.
  std::string_view model;
  Sizes opsets;   // For each of its nodes.
  Sizes weights;  // For each of its inputs, the weight that it is or defaults to, or kNone.
  int64_t port_count = 0;

  std::string_view saved_plan;  // Empty if the model cannot be planned until a call says more.
};

struct KernelVersion {
  std::string provider;
  std::string id;
  std::string implementation_id;
};

// A constant as a kernel reads it: see WeightStore::packed().
struct Form {
  uint64_t key = 0;
  std::string format;
  int64_t blob = 0;
};

// What Provider::save() gave.
struct Context {
  std::string provider;
  int64_t blob = 0;
};

struct Directory {
  std::string release;
  std::string build;         // A hash of every source that has a say in a plan.
  std::string instructions;  // The target's.
  bool optimized = true;
  std::vector<KernelVersion> kernels;  // Of all the steps.
  std::vector<Blob> blobs;
  std::vector<Weight> weights;
  std::vector<Partition> partitions;
  std::vector<Form> forms;
  std::vector<Context> contexts;
};

// Checks the header against the bytes, and the directory's checksum. Errors start with `label`:
// UnsupportedError for a newer format, and else ModelError.
Header read_header(std::string_view payload, std::string_view label);

// Every index, offset and permutation of the result is in range, and its views are of `payload`.
// Throws ModelError, whose message reads on from a label.
Directory read_directory(std::string_view payload, const Header& header);

std::string write_directory(const Directory& directory);

// The header of a payload in which this directory starts at `offset`.
Header make_header(std::string_view directory, uint64_t offset);

// "is corrupt (cause); remedy"
std::string corruption(std::string_view cause);

}  // namespace ridgeline::payload
