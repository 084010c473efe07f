// Payloads that are damaged, forged or stale, where the sanitizers see them. tests/python covers
// the rest of compiling.
#include <gmock/gmock.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "api/model_sketch.h"
#include "base/checksum.h"
#include "base/hash.h"
#include "formats/payload/directory.h"
#include "ridgeline/compile.h"

namespace ridgeline {
namespace {

using ::testing::HasSubstr;
using testing::have_same_bits;
using testing::small_network;
using ::testing::ThrowsMessage;

class Payload : public testing::InFolder {
 protected:
  Payload() : file_(*compile(small_network(), path_).payload) {
    bytes_ = (std::ostringstream() << std::ifstream(file_).rdbuf()).str();
    header_ = payload::read_header(bytes_, "");
    directory_ = payload::read_directory(bytes_, header_);
  }

  // A new file each time, which the system has no reason to flush.
  void write(const std::string& bytes) const {
    std::filesystem::remove(file_);
    std::ofstream(file_) << bytes;
  }

  // The payload with another directory, and checksums to match.
  void forge(const std::string& directory) const {
    std::string bytes = bytes_.substr(0, header_.directory_offset) + directory;
    const payload::Header header = payload::make_header(directory, header_.directory_offset);
    std::memcpy(bytes.data(), &header, sizeof(header));
    write(bytes);
  }

  void expect_replanned(const std::string& reason) const {
    int notices = 0;
    const Session session(path_, {.on_notice = [&](std::string_view) { ++notices; }});
    EXPECT_THAT(session.replanned().value_or(""), HasSubstr(reason));
    EXPECT_TRUE(have_same_bits(session.run(inputs_), Session(small_network()).run(inputs_)));
    EXPECT_EQ(notices, 1);
    EXPECT_THAT([&] { Session(path_, {.replan = false}); },
                ThrowsMessage<ModelError>(HasSubstr(reason)));
  }

  const TensorMap inputs_{{"ids", Tensor::of<int64_t>({3}, {39, 0, 17})},
                          {"image", testing::random_floats({2, 8, 6, 6}, 9)}};
  std::filesystem::path file_;
  std::string bytes_;
  payload::Header header_;
  payload::Directory directory_;
};

TEST_F(Payload, DamageGivesAnErrorOrTheRightAnswer) {
  // The saved plan reads the packed weights. Without optimisation the source's are recovered.
  const std::array<TensorMap, 2> expected{
      Session(small_network(), {.optimize = false}).run(inputs_),
      Session(small_network()).run(inputs_)};
  const std::array<std::pair<size_t, size_t>, 3> regions{
      {{0, sizeof(header_)},
       {sizeof(header_), header_.directory_offset},
       {header_.directory_offset, header_.size}}};
  std::mt19937 random(5);
  int answers = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const auto [begin, end] = regions[trial % 3];
    const size_t place = begin + random() % (end - begin);
    std::string damaged = bytes_;
    if (trial % 5 == 0) {
      damaged.resize(place);
    } else {
      damaged[place] = static_cast<char>(damaged[place] ^ (1 + random() % 255));
    }
    write(damaged);
    const bool optimize = trial % 2 == 1;
    try {
      const Session session(path_, {.optimize = optimize, .mmap = trial % 7 != 0});
      ASSERT_TRUE(have_same_bits(session.run(inputs_), expected[optimize])) << "trial " << trial;
      ++answers;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), HasSubstr(file_.filename().string()));
    }
  }
  // Each plan leaves one copy of the filters unread, and so unverified.
  EXPECT_GT(answers, 0);
}

// With valid checksums the file may describe another model, so any answer is allowed.
TEST_F(Payload, AForgedDirectoryStaysInBounds) {
  const std::string directory = bytes_.substr(header_.directory_offset);
  std::mt19937 random(7);
  int refusals = 0;
  int replans = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    std::string forged = directory;
    char& byte = forged[random() % forged.size()];
    byte = static_cast<char>(trial % 2 == 0 ? byte ^ 1 << random() % 8 : random());
    forge(forged);
    try {
      const Session session(path_);
      session.run(inputs_);
      if (trial % 3 == 0) Session(path_, {.outputs = {{"scores", "features"}}}).run(inputs_);
      replans += session.replanned() ? 1 : 0;
    } catch (const Error&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 150);
  EXPECT_GT(replans, 150);
}

TEST_F(Payload, NoOffsetOrSizeIsTrusted) {
  using payload::Directory;
  const auto permuted =
      std::ranges::find_if(directory_.weights,
                           [](const auto& weight) { return !weight.permutation.empty(); }) -
      directory_.weights.begin();
  const std::vector<std::function<void(Directory&)>> forgeries{
      [](Directory& d) { d.blobs.back().offset = UINT64_MAX - 63; },
      [](Directory& d) { d.blobs.back().size += 64; },
      [](Directory& d) { d.blobs[0].checksums.clear(); },
      [](Directory& d) { d.forms[0].blob = -2; },
      [](Directory& d) { d.weights[0].shape = {int64_t{1} << 40, int64_t{1} << 40}; },
      [](Directory& d) { d.weights[0].parent = 0; },
      [&](Directory& d) { d.weights[permuted].permutation[0].offset = -1; },
      [&](Directory& d) { d.weights[permuted].permutation[0].stored_offset += 1 << 20; },
      [&](Directory& d) { d.weights[permuted].permutation[0].strides.back() = INT64_MAX; },
      [](Directory& d) { d.partitions[0].port_count = 99; },
      [](Directory& d) { d.partitions[0].opsets.clear(); },
  };
  for (const auto& alter : forgeries) {
    Directory forged = directory_;
    alter(forged);
    forge(payload::write_directory(forged));
    EXPECT_THAT([&] { Session(path_, {.optimize = false}); },
                ThrowsMessage<ModelError>(HasSubstr("is corrupt")));
  }
}

TEST_F(Payload, AlteredKernelIdsArePlannedAgain) {
  directory_.kernels.back().implementation_id = "0123";
  forge(payload::write_directory(directory_));
  expect_replanned(directory_.kernels.back().id + " has changed");

  directory_.kernels[0].id = "cpu.retired";
  forge(payload::write_directory(directory_));
  expect_replanned("cpu.retired has gone");
}

TEST_F(Payload, AnotherBuildsPlanAndFormsAreNeverRead) {
  directory_.build = "another";
  directory_.partitions[0].saved_plan = "\xff\xff\xff";
  std::swap(directory_.forms[0].blob, directory_.forms[1].blob);
  forge(payload::write_directory(directory_));
  expect_replanned("another build");
}

TEST_F(Payload, ARestoredPlanNeitherImportsNorPacks) {
  // A source graph that cannot be imported, and weights that cannot be recovered from it.
  std::string source(directory_.partitions[0].model);
  source.replace(source.find("Softmax"), 7, "Unknown");
  directory_.partitions[0].model = source;
  for (payload::Weight& weight : directory_.weights) weight.key = 0;
  forge(payload::write_directory(directory_));
  const Session session(path_, {.replan = false});
  EXPECT_TRUE(have_same_bits(session.run(inputs_), Session(small_network()).run(inputs_)));
  EXPECT_THROW(Session(path_, {.optimize = false}), UnsupportedError);
}

TEST(Checksum, IsXxh3OnEveryInstructionSet) {
  EXPECT_EQ(checksum(""), 0x2d06800538d394c2U);
  const Tensor noise = testing::random_floats({5000}, 1);
  for (const size_t size : {1, 240, 241, 1024, 1025, 19999}) {
    const std::string_view bytes(static_cast<const char*>(noise.data()) + 1, size);
    EXPECT_EQ(checksum(bytes), Hasher().add(bytes).value());
  }
}

}  // namespace
}  // namespace ridgeline
