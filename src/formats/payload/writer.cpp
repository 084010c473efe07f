#include "formats/payload/writer.h"

#include <array>
#include <utility>

#include "base/checksum.h"

namespace ridgeline::payload {

int64_t Writer::add_blob(std::string_view bytes, std::shared_ptr<const void> owner) {
  static constexpr std::array<char, kAlignment> kZeros{};
  Blob& blob = directory_.blobs.emplace_back(Blob{end_, bytes.size()});
  for (size_t start = 0; start < bytes.size(); start += kChunk) {
    blob.checksums.push_back(checksum(bytes.substr(start, kChunk)));
  }
  const size_t padding = (kAlignment - bytes.size() % kAlignment) % kAlignment;
  parts_.insert(parts_.end(), {bytes, {kZeros.data(), padding}});
  owners_.push_back(std::move(owner));
  end_ += bytes.size() + padding;
  return std::ssize(directory_.blobs) - 1;
}

int64_t Writer::add_blob(const Tensor& tensor) {
  return add_blob({static_cast<const char*>(tensor.data()), tensor.byte_size()},
                  std::make_shared<const Tensor>(tensor));
}

uint64_t Writer::fingerprint() const { return checksum(write_directory(directory_)); }

std::vector<std::string_view> Writer::finish() {
  parts_.push_back(keep(write_directory(directory_)));
  header_ = make_header(parts_.back(), end_);
  return parts_;
}

}  // namespace ridgeline::payload
