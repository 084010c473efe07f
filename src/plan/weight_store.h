// The weights of one model, in the forms that kernels read. All plans of a session share one store,
// so a weight is evaluated and packed once however many plans use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "graph/constant.h"

namespace ridgeline {

class WeightStore {
 public:
  using Bytes = std::shared_ptr<const std::byte>;
  using Pack = std::function<void(std::byte* packed)>;

  // `format` names everything that `pack` depends on besides the constant. The result is aligned to
  // a cache line, and lives as long as someone holds it.
  Bytes packed(const Constant& constant, std::string_view format, size_t bytes, const Pack& pack);

  // A row-major copy, which no longer depends on the model's file.
  Bytes plain(const Constant& constant);

 private:
  std::shared_ptr<std::byte> allocate(size_t bytes);

  std::mutex mutex_;
  std::map<std::pair<uint64_t, std::string>, std::weak_ptr<const std::byte>> entries_;
  size_t sweep_at_ = 64;
  std::shared_ptr<std::byte> slab_;
  size_t slab_used_ = 0;
  size_t slab_size_ = 0;
};

}  // namespace ridgeline
