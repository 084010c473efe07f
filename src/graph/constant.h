// A constant is a lazy recipe: bytes in a file, a tensor in memory, or an operator applied to other
// constants. Folding only adds to the recipe, so planning reads no large weight; the recipe is
// evaluated once, when the weight is packed.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/view.h"
#include "graph/number_format.h"
#include "graph/op.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

struct CodedWeight;

class Constant {
 public:
  using Pointer = std::shared_ptr<const Constant>;

  // Up to this many elements, a constant is cheap enough to evaluate while planning.
  static constexpr int64_t kSmall = 1024;

  // Keeps the tensor, whose elements must not change afterwards.
  static Pointer of(Tensor tensor);

  // `key` tells these bytes from all others of the same model, without reading them.
  static Pointer lazy(DType dtype, Sizes shape, uint64_t key, std::function<Tensor()> read);

  // The same, for elements that can be read a range at a time, in row-major order. Once
  // `still_in_ranges` says no, a range costs as much as the whole.
  using ReadRange = std::function<Tensor(int64_t begin, int64_t count)>;
  static Pointer lazy_in_ranges(DType dtype, const Sizes& shape, uint64_t key, ReadRange read,
                                std::function<bool()> still_in_ranges = nullptr);

  // A constant that a compiled model saved, with the key() that it had then.
  static Pointer saved(DType dtype, Sizes shape, uint64_t key, std::function<Tensor()> read);

  // Output `index` of an operator whose results have the static types `outputs`.
  static Pointer computed(const Op& op, const Attributes& attributes, std::vector<Pointer> inputs,
                          std::vector<Type> outputs, int index);

  // The same constant, noting that it is also `source` read through these static strides.
  static Pointer seen_through(const Constant& constant, Pointer source, const Strides& strides);

  // The form in which a weight stays in memory, whichever kernels read it. evaluate() still gives
  // the values that it stands for, in dtype().
  struct Storage {
    NumberFormat format;
    uint64_t key = 0;  // Shared by all views of one weight.
    uint64_t bytes = 0;
    double element_bytes = 0;  // With its share of the scales.
    bool is_declared = false;  // Whether there is only the format, and no codes are in it.
  };

  // The same values, held in `format` as rows of `row_length` elements.
  static Pointer stored_as(const Pointer& constant, const NumberFormat& format, int64_t row_length);

  // The same values, held as the parts of `coded`, which take `bytes`. See ops::keep_coded().
  static Pointer coded_as(const Pointer& constant, std::shared_ptr<const CodedWeight> coded,
                          const NumberFormat& format, double bytes);

  // Null unless coded_as() made it. A view of it has none.
  const CodedWeight* coded() const { return coded_.get(); }

  // Null for plain elements of dtype(). A view of a constant has the same storage.
  const Storage* storage() const { return storage_.get(); }

  struct Recipe {
    const Op* op = nullptr;
    Attributes attributes;
    std::vector<Pointer> inputs;
  };

  // Null unless it is computed.
  const Recipe* recipe() const { return recipe_.get(); }

  DType dtype() const { return dtype_; }
  const Sizes& shape() const { return shape_; }
  int64_t size() const { return element_count(shape_); }

  // Within one model, constants with equal keys have equal contents, in every plan.
  uint64_t key() const { return key_; }

  // Operators between it and its deepest source.
  int depth() const { return depth_; }

  // Whether it is small, and evaluating it reads nothing large.
  bool is_cheap() const { return cheap_; }

  // Whether its recipe is within the budget for folding (see kMaxFoldWork).
  bool is_affordable() const;

  // The result is kept only if it is small, so that no weight stays in memory twice.
  Tensor evaluate() const;

  // If lazy_in_ranges() made it, some of its elements as a vector. `begin` is a multiple of 8.
  bool has_ranges() const { return read_range_ && (!still_in_ranges_ || still_in_ranges_()); }
  Tensor range(int64_t begin, int64_t count) const { return read_range_(begin, count); }

  // The elements as strides over a tensor that keeps them alive. Unlike evaluate(), it does not
  // copy a weight only to transpose or slice it.
  struct Strided {
    Tensor owner;
    View view;
  };
  Strided strided() const;

 private:
  Constant(DType dtype, Sizes shape, uint64_t key, std::function<Tensor()> read);

  DType dtype_;
  Sizes shape_;
  uint64_t key_;
  int depth_ = 0;
  bool cheap_;
  // What the recipe costs, and the elements that it starts from. A shared part counts each time.
  double work_ = 0;
  double sources_ = 0;
  std::function<Tensor()> read_;
  ReadRange read_range_;
  std::function<bool()> still_in_ranges_;
  std::shared_ptr<const Recipe> recipe_;
  Pointer source_;
  Strides strides_;  // Within `source_`.
  std::shared_ptr<const Storage> storage_;
  std::shared_ptr<const CodedWeight> coded_;
  mutable std::mutex mutex_;
  mutable Tensor kept_;
};

// Allocates outputs of the static types `outputs`, and runs the reference evaluation.
std::vector<Tensor> evaluate_op(const Op& op, const Attributes& attributes,
                                std::span<const Tensor> inputs, std::span<const Type> outputs);

}  // namespace ridgeline
