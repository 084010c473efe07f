// An open payload. Its header and directory are verified at once, and each blob only when something
// needs it, so an original that is kept for replanning costs a start-up nothing.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "formats/onnx/model_proto.h"
#include "formats/payload/directory.h"

namespace ridgeline::payload {

// Any number of threads may use one at once. Errors are ModelError, and start with its label.
class Reader : public std::enable_shared_from_this<Reader> {
 public:
  // `header` is what read_header() gave. With `copy` it no longer depends on the file.
  Reader(onnx::Extent extent, const Header& header, std::string label, bool copy);

  const Directory& directory() const { return directory_; }
  uint64_t digest() const { return digest_; }

  // A blob that is not yet verified. Nothing may be computed from it until verify_lent() returns.
  std::shared_ptr<const std::byte> lend(int64_t blob);
  void verify_lent(int threads);

  // A verified blob.
  std::string_view read(int64_t blob);

  // A verified blob that holds exactly such a tensor.
  Tensor read_tensor(int64_t blob, DType dtype, const Sizes& shape);

  // The directory's weights, which are read only when evaluated. `salt` goes into their keys.
  std::vector<Constant::Pointer> weights(uint64_t salt);

  // A partition's source graph, with each node's opset. `salt` is as above.
  onnx::FileGraph graph_of(const Partition& partition, uint64_t salt) const;

  [[noreturn]] void fail_corrupt(std::string_view cause) const;

 private:
  std::string_view bytes_of(int64_t blob) const;
  void expect_unchanged() const;
  void verify(const std::vector<int64_t>& blobs, int threads);
  Tensor recover(const Weight& weight, const Constant* parent);

  onnx::Extent extent_;
  std::shared_ptr<std::byte> copy_;
  std::string label_;
  uint64_t digest_;
  Directory directory_;
  std::mutex mutex_;
  std::vector<bool> verified_;
  std::vector<int64_t> lent_;
};

// Keys tell the constants of one model apart. Where several models meet, each gets a salt.
uint64_t salted(uint64_t key, uint64_t salt);

}  // namespace ridgeline::payload
