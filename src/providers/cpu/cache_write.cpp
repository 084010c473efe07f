// CacheWrite. Where the cache is state, its input and output are one buffer and only the new rows
// move.
#include "ops/cache_write.h"

#include <cstring>

#include "base/dtype.h"
#include "providers/cpu/copy.h"
#include "providers/cpu/kernels.h"
#include "providers/cpu/tasks.h"

namespace ridgeline::cpu {
namespace {

class CacheWrite : public Executor {
 public:
  explicit CacheWrite(const LoadContext& context) : device_(context.device) {}

  void run(const Call& call) const override {
    const View& rows = call.inputs[1];
    const View& starts = call.inputs[2];
    const View& cache = call.outputs[0];
    if (cache.data != call.inputs[0].data) copy(call.inputs[0], cache, device_, call.team);

    const int64_t heads = rows.shape[1];
    const int64_t tokens = rows.shape[2];
    const auto width = static_cast<int64_t>(dtype_size(cache.dtype));
    const auto write_head = [&](int64_t batch, int64_t head) {
      const int64_t start = starts.as<int64_t>()[starts.shape[0] == 1 ? 0 : batch];
      ops::expect_slots(start, tokens, cache.shape[2]);
      const int64_t from = batch * rows.strides[0] + head * rows.strides[1];
      const int64_t to = batch * cache.strides[0] + head * cache.strides[1];
      for (int64_t token = 0; token < tokens; ++token) {
        std::memcpy(cache.as<std::byte>() + (to + (start + token) * cache.strides[2]) * width,
                    rows.as<std::byte>() + (from + token * rows.strides[2]) * width,
                    rows.shape[3] * width);
      }
    };
    for_ranges(call.team, tokens == 0 ? 0 : rows.shape[0] * heads, tokens * rows.shape[3],
               [&](int64_t begin, int64_t end, int) {
                 for (int64_t i = begin; i < end; ++i) write_head(i / heads, i % heads);
               });
  }

 private:
  const Device& device_;
};

}  // namespace

KernelSpecs cache_write_kernels() {
  return {{.name = "cache_write",
           .source = "cache_write.cpp",
           .implements = {"CacheWrite"},
           .inputs = {Layout::kStrided, Layout::kRows},
           .outputs = {Layout::kRowMajor},
           .accepts = accepts_any,
           .load = load<CacheWrite>}};
}

}  // namespace ridgeline::cpu
