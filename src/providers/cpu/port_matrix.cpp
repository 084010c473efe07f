#include "providers/cpu/port_matrix.h"

#include <algorithm>
#include <utility>

#include "base/dtype.h"

namespace ridgeline::cpu {

PortMatrix::PortMatrix(std::vector<const View*> views, int column_axis, int64_t groups,
                       const Sizes& extra)
    : views_(std::move(views)), columns_(views_[0]->shape[column_axis] / groups) {
  const View& result = *views_[0];
  // The columns' axis gives way to the groups', which goes first.
  const auto row_axes = [&](Sizes sizes, int64_t of_groups) {
    std::rotate(sizes.begin(), sizes.begin() + column_axis, sizes.begin() + column_axis + 1);
    sizes[0] = of_groups;
    return sizes;
  };
  std::vector<Sizes> strides;
  strides.reserve(views_.size() + 1);
  column_strides_.reserve(views_.size());
  for (const View* view : views_) {
    Sizes own = view->broadcast_strides(result.rank());
    const int64_t stride = own[column_axis];
    column_strides_.push_back(columns_ == 1 ? 1 : stride);
    strides.push_back(row_axes(std::move(own), stride * columns_));
  }
  strides.push_back(extra.empty() ? Sizes(result.rank()) : extra);
  nest_ = LoopNest::merged(row_axes(result.shape, groups), strides);
}

Port PortMatrix::port(size_t index, int64_t row, int64_t column) const {
  const View& view = *views_[index];
  const int64_t offset = nest_.offset(index, row) + column * column_strides_[index];
  return {view.as<std::byte>() + offset * static_cast<int64_t>(dtype_size(view.dtype)),
          row_stride(index), column_strides_[index]};
}

Ports PortMatrix::ports(int64_t row, int64_t column) const {
  Ports ports;
  for (size_t i = 0; i < views_.size(); ++i) ports[i] = port(i, row, column);
  return ports;
}

}  // namespace ridgeline::cpu
