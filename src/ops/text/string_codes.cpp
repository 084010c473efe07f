#include "ops/text/string_codes.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "base/fail.h"

namespace ridgeline::ops {

int64_t StringCodes::add(const Tensor& strings) {
  const int64_t before = ends_.empty() ? 0 : ends_.back();
  sources_.push_back(strings);
  ends_.push_back(before + strings.size());
  return before + 1;
}

Tensor StringCodes::encode(const Tensor& strings) {
  Tensor result = Tensor::empty(DType::kInt64, strings.shape());
  const std::span<int64_t> codes = result.mutable_values<int64_t>();
  std::iota(codes.begin(), codes.end(), add(strings));
  return result;
}

Tensor StringCodes::encode_in_order(const Tensor& strings) {
  const std::span<const std::string> texts = strings.values<std::string>();
  std::vector<std::string> sorted(texts.begin(), texts.end());
  std::ranges::sort(sorted);
  const int64_t first = add(Tensor::of({strings.size()}, sorted));
  Tensor result = Tensor::empty(DType::kInt64, strings.shape());
  std::ranges::transform(texts, result.mutable_values<int64_t>().begin(), [&](const auto& text) {
    return text.empty() ? 0 : first + (std::ranges::lower_bound(sorted, text) - sorted.begin());
  });
  return result;
}

Tensor StringCodes::decode(const Tensor& codes) const {
  Tensor result = Tensor::empty(DType::kString, codes.shape());
  auto text = result.mutable_values<std::string>().begin();
  for (const int64_t code : codes.values<int64_t>()) {
    if (code != 0) {
      const auto end = std::ranges::lower_bound(ends_, code);
      if (code < 0 || end == ends_.end()) fail<Error>("a kernel made up the string code {}", code);
      *text = sources_[end - ends_.begin()].values<std::string>().rbegin()[*end - code];
    }
    ++text;
  }
  return result;
}

}  // namespace ridgeline::ops
