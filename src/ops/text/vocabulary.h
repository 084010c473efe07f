// Looking up the elements of a tensor in a fixed list, singly or as n-grams.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/sizes.h"
#include "ridgeline/tensor.h"

namespace ridgeline::ops {

// Strings, or numbers of any type. NaN equals NaN, and -0 equals 0.
class Vocabulary {
 public:
  explicit Vocabulary(const Tensor& entries);

  // The place of each element among the entries: the last of equal ones, and past them if it has
  // none. The elements must be strings, floats or integers as the entries are.
  Sizes places_of(const Tensor& x) const;

 private:
  std::unordered_map<std::string, int64_t> places_;
  int64_t size_;
};

// ONNX's TfIdfVectorizer.
class NgramCounter {
 public:
  struct Options {
    Tensor pool;    // The 1-grams, then the 2-grams, and so on.
    Sizes starts;   // Where those of each length begin in the pool.
    Sizes columns;  // Each n-gram's place in a row of the result.
    int64_t least_length = 1;
    int64_t most_length = 1;
    int64_t most_skipped = 0;
    bool counts = true;           // Or else it only notes which occur.
    std::vector<double> weights;  // For each n-gram; empty for ones.
  };

  // Throws ModelError if the options do not agree.
  explicit NgramCounter(Options options);

  int64_t width() const { return width_; }

  // A float32 row for each row of x, which has rank 1 or 2.
  Tensor operator()(const Tensor& x) const;

 private:
  static constexpr int64_t kNoColumn = -1;

  void add_ngram(std::span<const int64_t> tokens, int64_t column);
  void count_row(std::span<const int64_t> tokens, std::span<float> row) const;

  Options options_;
  Vocabulary vocabulary_;
  int64_t width_ = 0;
  std::vector<std::pair<int64_t, float>> weights_;  // Of the columns that are used.

  // A trie whose root is state 0: the state after a state and a token, and what each state counts.
  std::map<std::pair<int64_t, int64_t>, int64_t> next_;
  Sizes column_of_{kNoColumn};
};

}  // namespace ridgeline::ops
