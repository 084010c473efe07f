// The weighted means and centred sums of products of some rows of X and y. Being centred, they lose
// nothing to a large offset in the data, and two sets merge without cancellation.
#pragma once

#include <string>
#include <string_view>

#include "api/solver/weighted.h"

namespace ridgeline::solver {

struct Moments {
  // Of no rows.
  static Moments none(int64_t columns, int64_t targets);

  // `y` is a set of vectors, and is used up.
  static Moments of(Steps& steps, const Design& x, const Tensor& y, const Tensor& weights);

  // Throws InputError for bytes that to_bytes() did not write.
  static Moments from_bytes(std::string_view bytes);
  std::string to_bytes() const;

  int64_t columns() const { return mean_x.size(); }
  int64_t targets() const { return mean_y.size(); }

  Moments clone() const;

  // Takes in other rows, of the same columns and targets.
  void absorb(const Moments& other);

  // Makes the sums those about zero.
  void uncentre();

  int64_t rows = 0;
  int64_t positive_rows = 0;
  double weight = 0;
  bool flat = true;  // Whether y came as a plain vector.
  Tensor mean_x;
  Tensor mean_y;
  Tensor xx;  // The upper triangle.
  Tensor xy;  // A vector for each target.
};

}  // namespace ridgeline::solver
