#include "formats/onnx/storage.h"

#include <algorithm>
#include <cstring>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/narrow.h"
#include "base/os/fork.h"
#include "formats/onnx/foreign.h"

namespace ridgeline::onnx {
namespace {

// A large copy gives its source back in steps of this, so that it is never in memory twice.
constexpr size_t kCopyStep = size_t{4} << 20;

Extent map_file(const std::filesystem::path& path, uint64_t key) {
  try {
    auto file = std::make_shared<const os::MappedFile>(path);
    return {file->bytes(), key, file};
  } catch (const InputError& error) {
    throw ModelError(error.what());
  }
}

Tensor part_of_tensor(const Tensor& whole, DType dtype, size_t offset, int64_t count) {
  return Tensor::borrow(dtype, {count}, static_cast<const std::byte*>(whole.data()) + offset,
                        std::make_shared<const Tensor>(whole));
}

void expect_file_unchanged(const Extent& extent) {
  if (extent.file && extent.file->was_modified()) {
    fail<ModelError>("'{}' was overwritten while in use; open the model again",
                     extent.file->path().string());
  }
}

}  // namespace

bool stays_in_folder(const std::filesystem::path& location) {
  return !location.empty() && location.is_relative() &&
         std::ranges::none_of(location, [](const auto& part) { return part == ".."; });
}

Extent Extent::part(std::string_view inner) const {
  return {inner, Hasher().add(key).add(inner.data() - bytes.data()).value(), file, memory};
}

Tensor Extent::copy(DType dtype, const Sizes& shape) const {
  Tensor tensor = Tensor::empty(dtype, shape);
  char* to = static_cast<char*>(tensor.mutable_data());
  for (size_t done = 0; done < bytes.size(); done += kCopyStep) {
    const std::string_view step = bytes.substr(done, kCopyStep);
    std::memcpy(to + done, step.data(), step.size());
    if (file && bytes.size() > kCopyStep) file->release(step);
  }
  // A bool that is neither 0 nor 1 would be undefined behaviour.
  if (dtype == DType::kBool) {
    std::transform(to, to + bytes.size(), to, [](char byte) { return byte != 0; });
  }
  return tensor;
}

Tensor Extent::view(DType dtype, const Sizes& shape) const {
  expect_file_unchanged(*this);
  const std::shared_ptr<const void> lease(bytes.data(), [extent = *this](const void*) {
    if (extent.file) extent.file->release(extent.bytes);
  });
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % dtype_size(dtype) == 0;
  if (!aligned || dtype == DType::kBool) return copy(dtype, shape);
  return Tensor::borrow(dtype, shape, bytes.data(), lease);
}

Tensor FileTensor::read(int64_t begin, int64_t count) const {
  std::function<Tensor()> recover;
  std::optional<Tensor> held;
  {
    const os::Lock lock(mutex_);
    recover = recover_;
    held = held_;
  }
  if (recover) return part_of_tensor(recover(), dtype_, begin * dtype_size(dtype_), count);
  const size_t offset = begin * bits_ / 8;
  const int64_t size = ceil_div(count * bits_, 8);
  const auto stored = [&](DType dtype, int64_t elements) {
    return held ? part_of_tensor(*held, dtype, offset, elements)
                : extent_.part(extent_.bytes.substr(offset, size)).view(dtype, {elements});
  };
  if (bits_ >= 8) return stored(dtype_, count);
  Tensor tensor = Tensor::empty(dtype_, {count});
  unpack_bits(stored(DType::kUint8, size).values<uint8_t>().data(), bits_, count,
              static_cast<uint8_t*>(tensor.mutable_data()));
  return tensor;
}

bool FileTensor::has_moved() const {
  const os::Lock lock(mutex_);
  return recover_ != nullptr;
}

void FileTensor::move_to(std::function<Tensor()> recover) {
  const os::Lock lock(mutex_);
  if (!recover_) recover_ = std::move(recover);
  held_.reset();
}

void FileTensor::hold() {
  const os::Lock lock(mutex_);
  if (recover_ || held_) return;
  held_ =
      extent_.copy(dtype_ == DType::kBool ? dtype_ : DType::kUint8, {std::ssize(extent_.bytes)});
  extent_.file->release(extent_.bytes);
}

Storage::Storage(const std::filesystem::path& path)
    : model_(map_file(path, 0)), folder_(path.parent_path()) {}

Storage::Storage(std::string bytes) {
  model_.memory = std::make_shared<const std::string>(std::move(bytes));
  model_.bytes = *model_.memory;
}

Extent Storage::open_external(const std::string& location) const {
  if (!folder_) {
    fail<ModelError>(
        "its external data is in '{}', which a model given as bytes cannot reach; give the "
        "model's path instead",
        location);
  }
  if (!stays_in_folder(location)) {
    fail<ModelError>(
        "its external data is at '{}', which is not a path inside the model's folder; save the "
        "model with its data beside it",
        location);
  }
  const std::filesystem::path path = *folder_ / location;
  try {
    return map_file(path, Hasher().add(location).value());
  } catch (const ModelError& error) {
    fail<ModelError>("its external data file '{}' must be copied along with the model: {}",
                     path.string(), error.what());
  }
}

Extent Storage::external(const std::string& location, uint64_t offset, uint64_t size) {
  auto known = external_.find(location);
  if (known == external_.end()) known = external_.emplace(location, open_external(location)).first;
  const std::string_view bytes = known->second.bytes;
  if (is_lfs_pointer(bytes)) {
    fail<ModelError>("its external data file '{}' is a Git LFS pointer; run `git lfs pull`",
                     location);
  }
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail<ModelError>(
        "it needs {} bytes at offset {} of the external data file '{}', which has only {}; that "
        "file is truncated or another model's, so download or export it again",
        size, offset, location, bytes.size());
  }
  return known->second.part(bytes.substr(offset, size));
}

std::vector<std::filesystem::path> Storage::files() const {
  std::vector<std::filesystem::path> paths;
  if (model_.file) paths.push_back(model_.file->path());
  for (const auto& [location, extent] : external_) paths.push_back(extent.file->path());
  return paths;
}

Constant::Pointer Storage::constant(const Extent& extent, DType dtype, int bits,
                                    const Sizes& shape) {
  const auto tensor = std::make_shared<FileTensor>(extent, dtype, bits);
  Constant::Pointer constant = Constant::lazy_in_ranges(
      dtype, shape, extent.key,
      [tensor](int64_t begin, int64_t count) { return tensor->read(begin, count); },
      [tensor] { return !tensor->has_moved(); });
  if (extent.file) tensors_.emplace(constant->key(), tensor);
  return constant;
}

void Storage::expect_unchanged() const {
  expect_file_unchanged(model_);
  for (const auto& [location, extent] : external_) expect_file_unchanged(extent);
}

void Storage::release() const {
  if (model_.file) model_.file->release(model_.bytes);
  for (const auto& [location, extent] : external_) extent.file->release(extent.bytes);
}

}  // namespace ridgeline::onnx
