// Embeds one sentence with all-MiniLM-L6-v2, through the public headers alone.
//
//   embed model.onnx
#include <ridgeline/ridgeline.h>

#include <cmath>
#include <cstdint>
#include <exception>
#include <iostream>
#include <numeric>
#include <span>
#include <vector>

namespace rl = ridgeline;

namespace {

// The mean of the tokens' states, scaled to length 1.
std::vector<float> embed(const rl::Session& session, const std::vector<int64_t>& tokens) {
  const std::vector<int64_t> shape = {1, std::ssize(tokens)};
  const rl::TensorMap outputs = session.run({
      {"input_ids", rl::Tensor::of(shape, tokens)},
      {"attention_mask", rl::Tensor::of(shape, std::vector<int64_t>(tokens.size(), 1))},
      {"token_type_ids", rl::Tensor::of(shape, std::vector<int64_t>(tokens.size(), 0))},
  });
  const std::span<const float> states = outputs.at("last_hidden_state").values<float>();

  std::vector<float> sum(states.size() / tokens.size());
  for (size_t i = 0; i < states.size(); ++i) sum[i % sum.size()] += states[i];
  const float length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0F));
  for (float& element : sum) element /= length;
  return sum;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: embed MODEL.onnx\n";
    return 2;
  }
  try {
    const rl::Session session(argv[1]);
    const std::vector<int64_t> hello_world = {101, 7592, 2088, 102};  // With [CLS] and [SEP].
    for (const float element : embed(session, hello_world)) std::cout << element << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
