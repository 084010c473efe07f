// Where a model's bytes live: its own file or string, and the files of its external data.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/os/mapped_file.h"
#include "base/sizes.h"
#include "graph/constant.h"
#include "ridgeline/tensor.h"

namespace ridgeline::onnx {

// Some bytes, and what keeps them alive.
struct Extent {
  std::string_view bytes;
  uint64_t key = 0;  // Tells their place from every other in the model.
  std::shared_ptr<const os::MappedFile> file;
  std::shared_ptr<const std::string> memory;

  // A part of `bytes`.
  Extent part(std::string_view inner) const;

  // The bytes, which must fill the shape, as a tensor that owns a copy of them.
  Tensor copy(DType dtype, const Sizes& shape) const;

  // The same in place, if they are aligned. The file's pages leave memory with the tensor. Throws
  // ModelError if the file was overwritten since it was opened.
  Tensor view(DType dtype, const Sizes& shape) const;
};

// Whether a path that a model names is relative and has no "..". Symbolic links are followed
// wherever they lead: a hub's cache is made of them.
bool stays_in_folder(const std::filesystem::path& location);

// A large tensor of a file, which a session can move out of it, so that the file may change.
class FileTensor {
 public:
  // Each element takes `bits` of the extent.
  FileTensor(Extent extent, DType dtype, int bits)
      : extent_(std::move(extent)), dtype_(dtype), bits_(bits) {}

  // Some of its elements, with at least a byte each. `begin` is a multiple of 8.
  Tensor read(int64_t begin, int64_t count) const;

  bool has_moved() const;

  // From now on `recover` gives its elements. Only the first call counts. It frees a held copy.
  void move_to(std::function<Tensor()> recover);

  // Copies it into memory, unless it has been moved.
  void hold();

 private:
  Extent extent_;
  DType dtype_;
  int bits_;
  mutable std::mutex mutex_;
  std::function<Tensor()> recover_;
  std::optional<Tensor> held_;  // The extent's bytes.
};

class Storage {
 public:
  explicit Storage(const std::filesystem::path& path);
  explicit Storage(std::string bytes);
  explicit Storage(Extent model) : model_(std::move(model)) {}

  const Extent& model() const { return model_; }

  // Nothing if the model is not a file.
  const std::optional<std::filesystem::path>& folder() const { return folder_; }

  // The model's file, and those of its external data.
  std::vector<std::filesystem::path> files() const;

  // `size` bytes of the file at `location`, relative to the model's folder.
  Extent external(const std::string& location, uint64_t offset, uint64_t size);

  // A constant that reads `extent`, which must fill the shape, when it is evaluated. Whatever reads
  // a file after parsing must do so through one of these.
  Constant::Pointer constant(const Extent& extent, DType dtype, int bits, const Sizes& shape);

  // Those that lie in a file, by their constants' keys.
  using Tensors = std::multimap<uint64_t, std::weak_ptr<FileTensor>>;
  const Tensors& tensors() const { return tensors_; }

  // Throws ModelError if one of its files was written in place since it was opened.
  void expect_unchanged() const;

  // Drops from memory the pages that parsing touched.
  void release() const;

 private:
  Extent open_external(const std::string& location) const;

  Extent model_;
  std::optional<std::filesystem::path> folder_;
  std::map<std::string, Extent> external_;
  Tensors tensors_;
};

}  // namespace ridgeline::onnx
