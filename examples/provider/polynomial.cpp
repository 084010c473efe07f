// A provider with one custom operator, com.example.Polynomial(x, coefficients), and a program that
// compiles a model which uses it and opens the result:
//
//   polynomial model.onnx model_ctx.onnx
//
// The model takes a float32 input "x" of shape [n, 4].
#include <ridgeline/compile.h>
#include <ridgeline/error.h>
#include <ridgeline/provider.h>

#include <iostream>
#include <sstream>
#include <utility>

namespace rl = ridgeline;

namespace {

class Horner : public rl::LoadedKernel {
 public:
  explicit Horner(std::vector<float> highest_first) : coefficients_(std::move(highest_first)) {}

  const std::vector<float>& coefficients() const { return coefficients_; }

  void run(const rl::KernelCall& call) const override {
    const auto* x = static_cast<const float*>(call.inputs[0].data);
    auto* y = static_cast<float*>(call.outputs[0].data);
    for (int64_t i = 0; i < call.outputs[0].size; ++i) {
      y[i] = 0;
      for (const float coefficient : coefficients_) y[i] = y[i] * x[i] + coefficient;
    }
  }

 private:
  std::vector<float> coefficients_;
};

class PolynomialProvider : public rl::Provider {
 public:
  std::string name() const override { return "example"; }

  std::vector<rl::KernelDescriptor> kernels() const override {
    return {{.id = "example.horner",
             .implements = {"com.example.Polynomial"},
             .implementation_id = "1",
             .input_layouts = {rl::Layout::kRowMajor, rl::Layout::kPacked},
             .output_layouts = {rl::Layout::kRowMajor},
             .determinism = rl::Determinism::kInvariant,
             .lowering = "c++"}};
  }

  std::optional<rl::Claim> claim(const rl::NodeInfo& node) const override {
    if (node.inputs.size() != 2 || !node.inputs[1].constant) return std::nullopt;
    for (const rl::NodeInfo::Input& input : node.inputs) {
      if (input.type.dtype != rl::DType::kFloat32) return std::nullopt;
    }
    return rl::Claim{"example.horner", {node.inputs[0].type}};
  }

  // The file lists the coefficients from the constant term up; the kernel wants them reversed.
  std::shared_ptr<const rl::LoadedKernel> load(const rl::NodeInfo& node,
                                               const std::string& /*kernel*/) const override {
    const rl::Tensor tensor = node.inputs[1].constant();
    const std::span<const float> values = tensor.values<float>();
    return std::make_shared<Horner>(std::vector(values.rbegin(), values.rend()));
  }

  // A line for each kernel. Nine digits give a float back exactly.
  std::optional<std::string> save(const rl::LoadedKernels& kernels) const override {
    std::ostringstream context;
    context.precision(9);
    for (const auto& kernel : kernels) {
      for (const float value : dynamic_cast<const Horner&>(*kernel).coefficients()) {
        context << ' ' << value;
      }
      context << '\n';
    }
    return context.str();
  }

  rl::LoadedKernels restore(std::string_view context) const override {
    rl::LoadedKernels kernels;
    std::istringstream lines{std::string(context)};
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      std::vector<float> coefficients;
      for (float value = 0; words >> value;) coefficients.push_back(value);
      // The session is then planned again, and calls load().
      if (!words.eof()) throw rl::ModelError("a coefficient is not a finite number");
      kernels.push_back(std::make_shared<Horner>(std::move(coefficients)));
    }
    return kernels;
  }
};

void show(const std::string& title, const rl::Session& session) {
  const rl::TensorMap outputs = session.run({{"x", rl::Tensor::of<float>({1, 4}, {-1, 0, 1, 2})}});
  std::cout << title << ':';
  for (const float value : outputs.at(session.outputs()[0].name).values<float>()) {
    std::cout << ' ' << value;
  }
  std::cout << "\nproviders:";
  for (const rl::StepReport& step : session.explain().steps) std::cout << ' ' << step.provider;
  std::cout << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: polynomial MODEL COMPILED\n";
    return 2;
  }
  try {
    const rl::SessionOptions options{.replan = false,
                                     .providers = {std::make_shared<PolynomialProvider>()}};
    show("source", rl::Session(argv[1], options));
    rl::compile(argv[1], argv[2], options);
    const rl::Session restored(argv[2], options);
    show("compiled", restored);
    std::cout << "contexts: " << restored.placement().handled.size() << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
