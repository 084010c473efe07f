// Puts a payload together, from blobs that stay where they are until it has been written.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/payload/directory.h"
#include "ridgeline/tensor.h"

namespace ridgeline::payload {

class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  Directory& directory() { return directory_; }

  // Each returns the blob's index.
  int64_t add_blob(std::string_view bytes, std::shared_ptr<const void> owner);
  int64_t add_blob(const Tensor& tensor);

  // A view that lasts as long as the writer.
  std::string_view keep(std::string bytes) { return kept_.emplace_back(std::move(bytes)); }

  // A hash of everything so far.
  uint64_t fingerprint() const;

  // Ends the directory. The payload is these parts in order, which last as long as the writer.
  std::vector<std::string_view> finish();

  // Once it is finished.
  const Header& header() const { return header_; }

 private:
  Header header_;
  Directory directory_;
  uint64_t end_ = sizeof(Header);
  std::vector<std::string_view> parts_{{reinterpret_cast<const char*>(&header_), sizeof(Header)}};
  std::vector<std::shared_ptr<const void>> owners_;
  std::deque<std::string> kept_;
};

}  // namespace ridgeline::payload
