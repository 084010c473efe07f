#include "graph/constant.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/dtype.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/os/fork.h"
#include "graph/coded_weight.h"

namespace ridgeline {
namespace {

// The elements that one operator writes, and its FLOPs.
double work_of(const Op& op, const Attributes& attributes,
               const std::vector<Constant::Pointer>& inputs, const std::vector<Type>& outputs) {
  std::vector<Sizes> read(inputs.size());
  std::ranges::transform(inputs, read.begin(), &Constant::shape);
  std::vector<Sizes> written;
  double work = 0;
  for (const Type& type : outputs) {
    work += static_cast<double>(element_count(written.emplace_back(evaluate(type.shape))));
  }
  return op.flops != nullptr ? work + op.flops({attributes, read, written}) : work;
}

}  // namespace

Constant::Constant(DType dtype, Sizes shape, uint64_t key, std::function<Tensor()> read)
    : dtype_(dtype), shape_(std::move(shape)), cheap_(size() <= kSmall), read_(std::move(read)) {
  Hasher hasher;
  hasher.add(key).add(dtype).add_bytes(shape_.data(), shape_.size() * sizeof(int64_t));
  key_ = hasher.value();
  sources_ = static_cast<double>(size());
}

Constant::Pointer Constant::of(Tensor tensor) {
  const uint64_t key = Hasher().add_bytes(tensor.data(), tensor.byte_size()).value();
  const DType dtype = tensor.dtype();
  Sizes shape = tensor.shape();
  return lazy(dtype, std::move(shape), key, [tensor = std::move(tensor)] { return tensor; });
}

Constant::Pointer Constant::lazy(DType dtype, Sizes shape, uint64_t key,
                                 std::function<Tensor()> read) {
  return Pointer(new Constant(dtype, std::move(shape), key, std::move(read)));
}

Constant::Pointer Constant::lazy_in_ranges(DType dtype, const Sizes& shape, uint64_t key,
                                           ReadRange read, std::function<bool()> still_in_ranges) {
  std::shared_ptr<Constant> constant(new Constant(
      dtype, shape, key, [read, shape] { return read(0, element_count(shape)).reshaped(shape); }));
  constant->read_range_ = std::move(read);
  constant->still_in_ranges_ = std::move(still_in_ranges);
  return constant;
}

Constant::Pointer Constant::saved(DType dtype, Sizes shape, uint64_t key,
                                  std::function<Tensor()> read) {
  std::shared_ptr<Constant> constant(new Constant(dtype, std::move(shape), 0, std::move(read)));
  constant->key_ = key;
  return constant;
}

Constant::Pointer Constant::computed(const Op& op, const Attributes& attributes,
                                     std::vector<Pointer> inputs, std::vector<Type> outputs,
                                     int index) {
  Hasher hasher;
  attributes.hash_into(hasher.add(op.name).add(index));
  int depth = 0;
  bool cheap = true;
  double work = work_of(op, attributes, inputs, outputs);
  double sources = 0;
  for (const Pointer& input : inputs) {
    hasher.add(input->key());
    depth = std::max(depth, input->depth());
    cheap = cheap && input->is_cheap();
    work += input->work_;
    sources += input->sources_;
  }
  const Type type = outputs[index];
  auto storage = op.view != nullptr ? inputs[0]->storage_ : nullptr;
  auto recipe = std::make_shared<const Recipe>(Recipe{&op, attributes, std::move(inputs)});
  auto read = [recipe, outputs = std::move(outputs), index] {
    std::vector<Tensor> operands;
    operands.reserve(recipe->inputs.size());
    for (const Pointer& input : recipe->inputs) operands.push_back(input->evaluate());
    return evaluate_op(*recipe->op, recipe->attributes, operands, outputs)[index];
  };
  std::shared_ptr<Constant> constant(
      new Constant(type.dtype, ridgeline::evaluate(type.shape), hasher.value(), std::move(read)));
  constant->recipe_ = std::move(recipe);
  constant->depth_ = depth + 1;
  constant->work_ = work;
  constant->sources_ = sources;
  constant->cheap_ = constant->cheap_ && cheap;
  constant->storage_ = std::move(storage);
  return constant;
}

Constant::Pointer Constant::stored_as(const Pointer& constant, const NumberFormat& format,
                                      int64_t row_length) {
  Hasher hasher;
  hasher.add(constant->key_).add(format.element).add(format.scale).add(format.block);
  hasher.add(format.block_rows).add(format.zero_point).add(format.tensor_scale);
  const int64_t size = constant->size();
  const double bytes = size == 0 ? 0 : format.bytes(size / row_length, row_length);
  std::shared_ptr<Constant> result(new Constant(constant->dtype_, constant->shape_, hasher.value(),
                                                [constant] { return constant->evaluate(); }));
  result->depth_ = constant->depth_;
  result->cheap_ = false;  // Folding must not look inside it.
  result->storage_ = std::make_shared<Storage>(
      Storage{format, result->key_, static_cast<uint64_t>(std::ceil(bytes)),
              bytes / static_cast<double>(std::max<int64_t>(size, 1)), true});
  return result;
}

Constant::Pointer Constant::coded_as(const Pointer& constant,
                                     std::shared_ptr<const CodedWeight> coded,
                                     const NumberFormat& format, double bytes) {
  std::shared_ptr<Constant> result(new Constant(constant->dtype_, constant->shape_, constant->key_,
                                                [constant] { return constant->evaluate(); }));
  result->depth_ = constant->depth_;
  result->cheap_ = false;
  result->storage_ = std::make_shared<Storage>(
      Storage{format, coded->codes->key(), static_cast<uint64_t>(std::ceil(bytes)),
              bytes / static_cast<double>(constant->size())});
  result->coded_ = std::move(coded);
  return result;
}

Constant::Pointer Constant::seen_through(const Constant& constant, Pointer source,
                                         const Strides& strides) {
  std::shared_ptr<Constant> result(
      new Constant(constant.dtype_, constant.shape_, 0, constant.read_));
  result->key_ = constant.key_;
  result->depth_ = constant.depth_;
  result->work_ = constant.work_;
  result->sources_ = constant.sources_;
  result->cheap_ = constant.cheap_;
  result->recipe_ = constant.recipe_;
  result->source_ = std::move(source);
  result->strides_ = strides;
  result->storage_ = constant.storage_;
  return result;
}

Constant::Strided Constant::strided() const {
  const Tensor owner = source_ ? source_->evaluate() : evaluate();
  if (!source_) return {owner, View::of(owner)};
  const int64_t offset = strides_.offset.constant() * static_cast<int64_t>(dtype_size(dtype_));
  return {owner,
          {dtype_, static_cast<std::byte*>(owner.mutable_data()) + offset, shape_,
           ridgeline::evaluate(strides_.steps)}};
}

bool Constant::is_affordable() const {
  return work_ <= kMaxFoldWork + kMaxFoldWorkPerElement * sources_;
}

Tensor Constant::evaluate() const {
  // A recipe may use one part many times over. Each is evaluated once and held until the outermost
  // evaluation ends; without that the work could double at every level.
  thread_local std::unordered_map<uint64_t, Tensor>* parts = nullptr;
  if (size() <= kSmall) {
    const os::Lock lock(mutex_);
    if (kept_.dtype() == DType::kUndefined) kept_ = read_();
    return kept_;
  }
  if (parts != nullptr) {
    const auto known = parts->find(key_);
    // A saved constant's key comes from a file, so it alone does not vouch for a size.
    if (known != parts->end() && known->second.dtype() == dtype_ &&
        known->second.shape() == shape_) {
      return known->second;
    }
    Tensor tensor = read_();
    return parts->insert_or_assign(key_, std::move(tensor)).first->second;
  }
  std::unordered_map<uint64_t, Tensor> held;
  parts = &held;
  const std::unique_ptr<void, void (*)(void*)> reset(&held, [](void*) { parts = nullptr; });
  return read_();
}

std::vector<Tensor> evaluate_op(const Op& op, const Attributes& attributes,
                                std::span<const Tensor> inputs, std::span<const Type> outputs) {
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const Type& type : outputs)
    results.push_back(Tensor::empty(type.dtype, evaluate(type.shape)));
  if (std::ranges::any_of(results, [](const Tensor& result) { return result.size() > 0; })) {
    op.evaluate({op, attributes, inputs, results});
  }
  return results;
}

}  // namespace ridgeline
