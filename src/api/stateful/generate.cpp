#include "ridgeline/generate.h"

#include <algorithm>
#include <utility>

#include "api/guard.h"
#include "api/stateful/sampler.h"
#include "api/stateful/store.h"
#include "base/dtype.h"
#include "base/elements.h"
#include "base/fail.h"

namespace ridgeline {
namespace {

// A long prompt goes in by parts, which bounds its masks and its arena and changes no bit.
constexpr int64_t kPromptChunk = 512;

}  // namespace

class Generator::Progress {
 public:
  Progress(const Session& session, std::vector<int64_t> prompt, GenerateOptions options)
      : session_(session),
        options_(std::move(options)),
        sampler_(options_),
        unread_(std::move(prompt)) {
    if (unread_.empty()) fail<InputError>("the prompt is empty; give at least one token");
    if (options_.max_tokens < 0) {
      fail<InputError>("max_tokens cannot be {}; give a number from 0", options_.max_tokens);
    }
    if (options_.state == nullptr) options_.state = &own_state_.emplace(session.new_state());
    find_input();
  }

  std::optional<int64_t> next() {
    // A caller's state takes in the prompt even if no token is wanted.
    if (!unread_.empty() && (made_ < options_.max_tokens || !own_state_)) read_unread();
    if (made_ >= options_.max_tokens) return std::nullopt;
    if (!chosen_) chosen_ = sampler_.choose(logits_.values<float>());
    const int64_t token = *chosen_;
    if (std::ranges::count(options_.stop_tokens, token) > 0) return std::nullopt;
    if (own_state_) {
      unread_ = {token};
    } else {
      read({&token, 1});
    }
    chosen_.reset();
    ++made_;
    return token;
  }

 private:
  void find_input() {
    const stateful::Ports& ports = options_.state->store().ports();
    const auto input = std::ranges::find(session_.inputs(), ports.tokens_name, &TensorInfo::name);
    if (input == session_.inputs().end() || !is_integer(input->dtype) || !input->shape ||
        input->shape->size() != 2 || !ports.grows() || ports.logits.empty()) {
      fail<InputError>(
          "generate needs a model that takes token ids of [batch, tokens] and a past, and gives "
          "logits, but this one takes '{}'; call run() with a state instead",
          ports.tokens_name);
    }
    input_ = *input;
    output_ = ports.logits;
    if (const auto* fixed = std::get_if<int64_t>(&(*input->shape)[1])) {
      chunk_ = std::max<int64_t>(*fixed, 1);
    } else if (!options_.state->in_place()) {
      chunk_ = INT64_MAX;  // Each part would copy the past, and perhaps could not be taken back.
    }
  }

  void read(std::span<const int64_t> tokens) {
    const Tensor ids = from_integers(input_.dtype, {1, std::ssize(tokens)}, tokens);
    const std::vector<int64_t> held = to_integers(ids);
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (tokens[i] >= 0 && held[i] == tokens[i]) continue;
      fail<InputError>("{} is no token id; pass those of the model's tokenizer", tokens[i]);
    }
    const TensorMap outputs = session_.run({{input_.name, ids}}, {.cancel = options_.cancel,
                                                                  .outputs = std::vector{output_},
                                                                  .poll = options_.poll,
                                                                  .state = options_.state,
                                                                  .last_token_only = true});
    logits_ = outputs.at(output_);
    if (logits_.dtype() != DType::kFloat32) {
      logits_ = from_doubles(DType::kFloat32, logits_.shape(), to_doubles(logits_));
    }
  }

  void read_unread() {
    State& state = *options_.state;
    const int64_t before = state.length();
    size_t done = 0;
    try {
      while (done < unread_.size()) {
        const size_t count = std::min<size_t>(chunk_, unread_.size() - done);
        read(std::span(unread_).subspan(done, count));
        done += count;
      }
    } catch (...) {
      if (done > 0) state.rewind(before);
      throw;
    }
    unread_.clear();
  }

  const Session& session_;
  GenerateOptions options_;
  stateful::Sampler sampler_;
  std::optional<State> own_state_;
  TensorInfo input_;
  std::string output_;
  int64_t chunk_ = kPromptChunk;

  std::vector<int64_t> unread_;    // Tokens that the state has yet to take in.
  Tensor logits_;                  // Of the last that it has.
  std::optional<int64_t> chosen_;  // From them, and not yet returned.
  int64_t made_ = 0;
};

Generator::Generator(const Session& session, std::vector<int64_t> prompt, GenerateOptions options)
    : progress_(guarded([&] {
        return std::make_unique<Progress>(session, std::move(prompt), std::move(options));
      })) {}

Generator::~Generator() = default;
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;

std::optional<int64_t> Generator::next() {
  return guarded([&] { return progress_ != nullptr ? progress_->next() : std::nullopt; });
}

Generator generate(const Session& session, std::vector<int64_t> prompt, GenerateOptions options) {
  return {session, std::move(prompt), std::move(options)};
}

}  // namespace ridgeline
