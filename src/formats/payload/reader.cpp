#include "formats/payload/reader.h"

#include <algorithm>
#include <cstring>
#include <protozero/exception.hpp>
#include <utility>

#include "base/checksum.h"
#include "base/dtype.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/narrow.h"
#include "base/os/fork.h"
#include "base/os/memory.h"
#include "base/thread_pool.h"

namespace ridgeline::payload {

uint64_t salted(uint64_t key, uint64_t salt) {
  return salt == 0 ? key : Hasher().add(salt).add(key).value();
}

Reader::Reader(onnx::Extent extent, const Header& header, std::string label, bool copy)
    : extent_(std::move(extent)), label_(std::move(label)), digest_(header.digest) {
  // An embedded payload loses its alignment when another tool saves the model.
  if (copy || reinterpret_cast<uintptr_t>(extent_.bytes.data()) % kAlignment != 0) {
    const size_t size = extent_.bytes.size();
    copy_ = os::allocate(size);
    std::memcpy(copy_.get(), extent_.bytes.data(), size);
    if (extent_.file) extent_.file->release(extent_.bytes);
    extent_ = {{reinterpret_cast<const char*>(copy_.get()), size}};
  }
  try {
    directory_ = read_directory(extent_.bytes, header);
  } catch (const ModelError& error) {
    fail<ModelError>("{} {}", label_, error.what());
  }
  verified_.resize(directory_.blobs.size());
}

void Reader::fail_corrupt(std::string_view cause) const {
  fail<ModelError>("{} {}", label_, corruption(cause));
}

std::string_view Reader::bytes_of(int64_t blob) const {
  return extent_.bytes.substr(directory_.blobs[blob].offset, directory_.blobs[blob].size);
}

void Reader::expect_unchanged() const {
  if (extent_.file && extent_.file->was_modified()) {
    fail<ModelError>(
        "{} was overwritten while mapped; open the model again, and replace it only by renaming",
        label_);
  }
}

// The caller holds the lock.
void Reader::verify(const std::vector<int64_t>& blobs, int threads) {
  expect_unchanged();
  std::vector<std::pair<int64_t, size_t>> chunks;
  for (const int64_t blob : blobs) {
    const size_t count = verified_[blob] ? 0 : directory_.blobs[blob].checksums.size();
    for (size_t chunk = 0; chunk < count; ++chunk) chunks.emplace_back(blob, chunk);
  }
  // This is also the first touch, so the page faults are spread over the threads too.
  Team(threads).for_each(std::ssize(chunks), [&](int64_t task, int) {
    const auto [blob, chunk] = chunks[task];
    const Blob& entry = directory_.blobs[blob];
    if (checksum(bytes_of(blob).substr(chunk * kChunk, kChunk)) != entry.checksums[chunk]) {
      fail_corrupt(fmt::format("the weights from byte {} fail their checksum",
                               entry.offset + chunk * kChunk));
    }
  });
  for (const int64_t blob : blobs) verified_[blob] = true;
}

std::shared_ptr<const std::byte> Reader::lend(int64_t blob) {
  const os::Lock lock(mutex_);
  lent_.push_back(blob);
  // An owner of its own, so that the weight store sees when the last plan that uses it has gone.
  return {reinterpret_cast<const std::byte*>(bytes_of(blob).data()),
          [self = shared_from_this()](const std::byte*) mutable { self.reset(); }};
}

void Reader::verify_lent(int threads) {
  const os::Lock lock(mutex_);
  if (lent_.empty()) return;
  verify(lent_, threads);
  lent_.clear();
}

std::string_view Reader::read(int64_t blob) {
  const os::Lock lock(mutex_);
  verify({blob}, 1);
  return bytes_of(blob);
}

Tensor Reader::read_tensor(int64_t blob, DType dtype, const Sizes& shape) {
  const std::string_view bytes = read(blob);
  if (bytes.size() != element_count(shape) * dtype_size(dtype)) {
    fail_corrupt("a weight has the wrong size");
  }
  if (dtype == DType::kBool) return onnx::Extent{bytes}.copy(dtype, shape);
  return Tensor::borrow(dtype, shape, bytes.data(), shared_from_this());
}

Tensor Reader::recover(const Weight& weight, const Constant* parent) {
  if (parent != nullptr && weight.packed_bits != 0) {
    Tensor bytes = Tensor::empty(weight.dtype, weight.shape);
    pack_bits(static_cast<const uint8_t*>(parent->evaluate().data()),
              static_cast<int>(weight.packed_bits), bytes.size() * 8 / weight.packed_bits,
              bytes.mutable_values<uint8_t>().data());
    return bytes;
  }
  if (weight.permutation.empty()) {
    return parent != nullptr ? parent->evaluate().reshaped(weight.shape)
                             : read_tensor(weight.blob, weight.dtype, weight.shape);
  }
  const Tensor whole = parent != nullptr ? parent->evaluate() : Tensor();
  Tensor tensor = Tensor::empty(weight.dtype, weight.shape);
  // Blocks that overlap would leave other elements unwritten.
  std::memset(tensor.mutable_data(), 0, tensor.byte_size());
  const auto recover_from = weight.packed_bits != 0 ? from_form : unpermute;
  recover_from(weight.permutation, weight.dtype,
               parent != nullptr ? whole.data() : read(weight.blob).data(), tensor.mutable_data());
  if (parent == nullptr && extent_.file) extent_.file->release(bytes_of(weight.blob));
  return tensor;
}

std::vector<Constant::Pointer> Reader::weights(uint64_t salt) {
  std::vector<Constant::Pointer> constants;
  constants.reserve(directory_.weights.size());
  for (const Weight& weight : directory_.weights) {
    Constant::Pointer parent = weight.parent == kNone ? nullptr : constants[weight.parent];
    constants.push_back(Constant::saved(weight.dtype, weight.shape, salted(weight.key, salt),
                                        [self = shared_from_this(), &weight, parent] {
                                          return self->recover(weight, parent.get());
                                        }));
  }
  return constants;
}

onnx::FileGraph Reader::graph_of(const Partition& partition, uint64_t salt) const {
  expect_unchanged();
  // A copy, since its tensors may be read at any later time.
  const auto bytes = std::make_shared<const std::string>(partition.model);
  onnx::Storage storage(
      onnx::Extent{*bytes, Hasher().add(salt).add(partition.name).value(), nullptr, bytes});
  onnx::FileGraph graph;
  try {
    graph = onnx::parse_model_proto(storage).graph;
  } catch (const protozero::exception&) {
    fail_corrupt("a source graph is malformed");
  } catch (const ModelError& error) {
    fail_corrupt(fmt::format("in a source graph, {}", error.what()));
  }
  if (graph.nodes.size() != partition.opsets.size() ||
      graph.inputs.size() != partition.weights.size()) {
    fail_corrupt("a source graph does not match its partition");
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    graph.nodes[i].opset = partition.opsets[i];
    for (onnx::FileAttribute& attribute : graph.nodes[i].attributes) {
      if (const auto* view = std::get_if<onnx::FileBytes>(attribute.content.get())) {
        attribute.content =
            std::make_shared<const onnx::FileAttribute::Content>(std::string(view->bytes));
      }
    }
  }
  return graph;
}

}  // namespace ridgeline::payload
