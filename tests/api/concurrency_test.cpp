// Many callers at once, in C++ so that ThreadSanitizer sees them.
#include <gtest/gtest.h>

#include <functional>
#include <thread>
#include <vector>

#include "api/model_sketch.h"
#include "ridgeline/compile.h"
#include "ridgeline/error.h"

namespace ridgeline {
namespace {

constexpr int kCallers = 8;

void at_once(const std::function<void(int caller)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) threads.emplace_back(work, caller);
}

// The first is empty, which takes a plan of its own. The last is large enough to be shared out.
std::vector<TensorMap> network_calls() {
  std::vector<TensorMap> calls;
  for (const int64_t size : {0, 1, 7, 96}) {
    calls.push_back({{"ids", Tensor::of<int64_t>({size}, std::vector<int64_t>(size, size % 40))},
                     {"image", testing::random_floats({size, 8, 6, 6}, size)}});
  }
  return calls;
}

void expect_own_answers(const Session& shared, const Session& alone,
                        const std::vector<TensorMap>& calls) {
  std::vector<TensorMap> expected;
  expected.reserve(calls.size());
  for (const TensorMap& call : calls) expected.push_back(alone.run(call));
  at_once([&](int caller) {
    for (size_t turn = caller; turn < caller + 3 * calls.size(); ++turn) {
      const size_t index = turn % calls.size();
      EXPECT_TRUE(testing::have_same_bits(shared.run(calls[index]), expected[index]));
    }
    EXPECT_FALSE(shared.explain({.inputs = calls.back()}).steps.empty());
  });
}

using Concurrency = testing::InFolder;

TEST_F(Concurrency, CallersShareASession) {
  expect_own_answers(Session(testing::small_network(), {.threads = 3}),
                     Session(testing::small_network(), {.threads = 1}), network_calls());
}

TEST_F(Concurrency, CallersShareACompiledModel) {
  compile(testing::small_network(), path_);
  expect_own_answers(Session(path_), Session(testing::small_network()), network_calls());
}

TEST_F(Concurrency, CallersShareSegments) {
  testing::ModelSketch sketch;
  sketch.input("x", {Dim::symbol("n")});
  sketch.node("kept", "Relu", {"x"});
  sketch.node("places", "NonZero", {"kept"});
  sketch.node("y", "Gather", {"x", "places"});
  const ModelBytes model = sketch.finish({"y"});
  std::vector<TensorMap> calls;
  for (const int64_t size : {0, 1, 50, 5000}) {
    calls.push_back({{"x", testing::random_floats({size}, 1)}});
  }
  expect_own_answers(Session(model), Session(model), calls);
}

TEST_F(Concurrency, SessionsOpenRunAndAreCancelledSideBySide) {
  const ModelBytes model = testing::small_network();
  const TensorMap call = network_calls().back();
  const TensorMap expected = Session(model).run(call);
  const CancelToken token;
  at_once([&](int caller) {
    const Session session(model);
    EXPECT_TRUE(testing::have_same_bits(session.run(call), expected));
    if (caller == 0) token.cancel();
    const auto run_until_cancelled = [&] {
      while (true) session.run(call, RunOptions{.cancel = token});
    };
    EXPECT_THROW(run_until_cancelled(), Cancelled);
  });
}

}  // namespace
}  // namespace ridgeline
