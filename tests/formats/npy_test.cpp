#include "formats/npy.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "ridgeline/error.h"
#include "support/tensors.h"

namespace ridgeline {
namespace {

class Npy : public ::testing::Test {
 protected:
  ~Npy() override { std::filesystem::remove(path_); }

  Tensor read(const std::string& bytes) const {
    std::ofstream(path_, std::ios::binary) << bytes;
    return npy::read(path_);
  }

  const Tensor tensor_ = testing::random_floats({2, 3}, 1);
  const std::string file_ =
      npy::header_of(tensor_) +
      std::string(static_cast<const char*>(tensor_.data()), tensor_.byte_size());
  const std::filesystem::path path_ =
      ::testing::TempDir() + std::to_string(std::random_device()()) + ".npy";
};

TEST_F(Npy, ComesBackEqual) { EXPECT_TRUE(testing::has_same_bits(read(file_), tensor_)); }

TEST_F(Npy, EveryTruncationIsRefused) {
  for (size_t size = 0; size < file_.size(); ++size) {
    EXPECT_THROW(read(file_.substr(0, size)), InputError) << size;
  }
}

TEST_F(Npy, DamageNeverReadsPastTheFile) {
  std::mt19937 random(1);
  const std::string_view letters = "0189(),:'\"{}[ -\xff";
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = file_;
    damaged[random() % 72] = letters[random() % letters.size()];
    try {
      EXPECT_LT(read(damaged).byte_size(), damaged.size());
    } catch (const InputError& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with(path_.string()));
    }
  }
}

TEST_F(Npy, RefusesATypeThatNumpyLacks) {
  EXPECT_THROW(npy::header_of(Tensor::empty(DType::kBFloat16, {1})), UnsupportedError);
}

}  // namespace
}  // namespace ridgeline
