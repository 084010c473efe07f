// Added providers: priority, transfers, partitions and contexts.
#include "ridgeline/provider.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cstring>

#include "api/model_sketch.h"
#include "ridgeline/compile.h"

namespace ridgeline {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::have_same_bits;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

// A device's address is not one that the host can follow, nor the other way round.
template <class T>
T* across(const T* pointer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(pointer) ^ uintptr_t{1} << 54);
}

struct FarMemory : DeviceMemory {
  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    const auto block = std::make_shared<std::vector<std::byte>>(bytes + 1);
    return {block, across(block->data())};
  }
  void upload(const void* host, void* device, size_t bytes) override {
    std::memcpy(across(device), host, bytes);
    ++uploads;
  }
  void download(const void* device, void* host, size_t bytes) override {
    std::memcpy(host, across(device), bytes);
  }

  std::atomic<int> uploads = 0;
};

// y = x + factor * bias, with the bias repeated.
struct AddScaled : LoadedKernel {
  explicit AddScaled(int64_t factor) : factor(factor) {}

  void run(const KernelCall& call) const override {
    const auto floats = [](const KernelCall::Port& port) {
      return static_cast<float*>(across(port.data));
    };
    call.parallel_for(call.outputs[0].size, [&](int64_t i) {
      floats(call.outputs[0])[i] =
          floats(call.inputs[0])[i] +
          static_cast<float>(factor) * floats(call.inputs[1])[i % call.inputs[1].size];
    });
  }

  int64_t factor;
};

// It runs Add, and test.AddScaled unless the factor is negative.
struct FarProvider : Provider {
  explicit FarProvider(std::string name = "far") : id(std::move(name)) {}

  std::string name() const override { return id; }
  std::shared_ptr<DeviceMemory> memory() const override { return far; }

  std::vector<KernelDescriptor> kernels() const override {
    std::vector<KernelDescriptor> kernels;
    for (const std::string op : {"Add", "test.AddScaled"}) {
      kernels.push_back({.id = id + "." + op,
                         .implements = {op},
                         .implementation_id = version,
                         .input_layouts = {Layout::kRowMajor},
                         .output_layouts = {Layout::kRowMajor},
                         .determinism = Determinism::kRepeatable});
    }
    return kernels;
  }

  static int64_t factor_of(const NodeInfo& node) {
    return node.op == "Add" ? 1 : std::get<int64_t>(node.attributes.at("factor"));
  }

  std::optional<Claim> claim(const NodeInfo& node) const override {
    if (factor_of(node) < 0) return std::nullopt;
    return Claim{id + "." + node.op, {node.inputs[0].type}};
  }

  std::shared_ptr<const LoadedKernel> load(const NodeInfo& node,
                                           const std::string&) const override {
    ++loads;
    return std::make_shared<AddScaled>(factor_of(node));
  }

  std::optional<std::string> save(const LoadedKernels& kernels) const override {
    if (!saves) return std::nullopt;
    std::string factors;
    for (const auto& kernel : kernels)
      factors += static_cast<char>(dynamic_cast<const AddScaled&>(*kernel).factor);
    return factors;
  }

  LoadedKernels restore(std::string_view context) const override {
    ++restores;
    LoadedKernels kernels;
    for (const char factor : context) kernels.push_back(std::make_shared<AddScaled>(factor));
    return kernels;
  }

  std::string id;
  std::string version = "1";
  bool saves = true;
  std::shared_ptr<FarMemory> far = std::make_shared<FarMemory>();
  mutable std::atomic<int> loads = 0;
  mutable int restores = 0;
};

// The two Adds cannot share a partition, as `turned` lies on a path between them. Sizes of `x`
// cross every border on their way to the Reshape.
ModelBytes zigzag() {
  testing::ModelSketch model;
  model.input("x", {Dim::symbol("n"), 40});
  model.weight("w", {40, 40});
  model.weight("bias", {40});
  model.node("sizes", "Shape", {"x"});
  model.node("product", "MatMul", {"x", "w"});
  model.node("first", "Add", {"product", "bias"});
  model.node("turned", "Transpose", {"first"});
  model.node("flat", "Flatten", {"turned"}, {{"axis", int64_t{0}}});
  model.node("row", "Flatten", {"first"}, {{"axis", int64_t{0}}});
  model.node("second", "Add", {"flat", "row"});
  model.node("back", "Reshape", {"second", "sizes"}, {{"allowzero", int64_t{1}}});
  model.node("y", "MatMul", {"back", "w"});
  return model.finish({"y", "first"});
}

ModelBytes custom(int64_t factor) {
  testing::ModelSketch model;
  model.input("x", {2});
  model.node("once", "test.AddScaled", {"x", "x"}, {{"factor", factor}});
  model.node("y", "Add", {"once", "x"});
  return model.finish({"y"});
}

std::vector<std::string> kernels_of(const Session& session) {
  std::vector<std::string> kernels;
  for (const StepReport& step : session.explain().steps) kernels.push_back(step.kernel);
  return kernels;
}

class Providers : public testing::InFolder {
 protected:
  static void expect_zigzag(const Session& session) {
    const Session plain(zigzag());
    for (const int64_t n : {3, 1, 0, 17}) {
      const TensorMap inputs{{"x", testing::random_floats({n, 40}, 3)}};
      EXPECT_TRUE(have_same_bits(session.run(inputs), plain.run(inputs))) << n << " rows";
    }
  }

  const std::shared_ptr<FarProvider> far_ = std::make_shared<FarProvider>();
  const SessionOptions options_{.providers = {far_}};
  const TensorMap pair_{{"x", Tensor::of<float>({2}, {1, -2})}};
};

TEST_F(Providers, ValuesCrossInStepsAndWeightsOnce) {
  const Session session(custom(3), options_);
  EXPECT_THAT(kernels_of(session),
              ElementsAre("far.upload", "far.test.AddScaled", "far.Add", "far.download"));
  EXPECT_THAT(session.run(pair_).at("y").values<float>(), ElementsAre(5, -10));
  EXPECT_EQ(far_->far->uploads, 1);

  const Session split(zigzag(), options_);
  EXPECT_EQ(far_->far->uploads, 2);  // The bias.
  expect_zigzag(split);
}

TEST_F(Providers, PlacementFollowsPriority) {
  const auto other = std::make_shared<FarProvider>("other");
  EXPECT_EQ(kernels_of(Session(custom(3), {.providers = {other, far_}}))[1],
            "other.test.AddScaled");
  EXPECT_EQ(kernels_of(Session(custom(3), {.providers = {far_, other}}))[1], "far.test.AddScaled");
  EXPECT_THAT([&] { Session(custom(3), {.providers = {far_, far_}}); },
              ThrowsMessage<InputError>(HasSubstr("a name of its own")));
}

TEST_F(Providers, TheReferenceAndDeterminismOverruleAClaim) {
  EXPECT_EQ(kernels_of(Session(custom(3), {.optimize = false, .providers = {far_}})).back(),
            "reference.Add");
  const SessionOptions strict{.determinism = Determinism::kInvariant, .providers = {far_}};
  EXPECT_EQ(Session(zigzag(), strict).explain().plan_id, Session(zigzag()).explain().plan_id);
  EXPECT_THAT(
      [&] { Session(custom(3), strict); },
      ThrowsMessage<UnsupportedError>(HasSubstr("node 'once' (test.AddScaled): the determinism")));
}

TEST_F(Providers, AnUnknownNodeIsRefusedOnlyIfNoneClaimsIt) {
  const auto refusal = ThrowsMessage<UnsupportedError>(
      HasSubstr("unsupported operators: test.AddScaled (node 'once')"));
  EXPECT_THAT([&] { Session{custom(3)}; }, refusal);
  EXPECT_THAT([&] { Session(custom(-1), options_); }, refusal);
}

TEST_F(Providers, ASplitModelIsRestoredFromOneContext) {
  for (const bool embed : {false, true}) {
    const CompileResult result = compile(zigzag(), path_, options_, {embed});
    EXPECT_THAT(result.partitions,
                ElementsAre(StartsWith("cpu_"), StartsWith("far_"), StartsWith("cpu_"),
                            StartsWith("far_"), StartsWith("cpu_")));
    const auto fresh = std::make_shared<FarProvider>();
    const Session session(path_, {.replan = false, .providers = {fresh}});
    EXPECT_EQ(session.placement().handled, result.partitions);
    EXPECT_EQ(fresh->restores, 1);
    EXPECT_EQ(fresh->loads, 0);
    EXPECT_EQ(kernels_of(session), kernels_of(Session(zigzag(), options_)));
    expect_zigzag(session);
  }
  EXPECT_THAT([&] { Session{path_}; },
              ThrowsMessage<UnsupportedError>(HasSubstr("source 'ridgeline.far'")));
}

TEST_F(Providers, AStaleOrMissingContextIsPlannedAgain) {
  compile(zigzag(), path_, options_);
  far_->version = "2";
  const Session changed(path_, options_);
  EXPECT_THAT(changed.replanned().value_or(""), HasSubstr("far.Add has changed"));
  expect_zigzag(changed);

  far_->saves = false;
  compile(path_, folder_ / "again.onnx", options_);
  const Session unsaved(folder_ / "again.onnx", options_);
  EXPECT_THAT(unsaved.replanned().value_or(""), HasSubstr("'far' saved no context"));
  expect_zigzag(unsaved);
  EXPECT_EQ(far_->restores, 0);
}

}  // namespace
}  // namespace ridgeline
