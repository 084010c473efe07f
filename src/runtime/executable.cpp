#include "runtime/executable.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>

#include "base/fail.h"
#include "base/os/fork.h"
#include "base/os/threads.h"
#include "device/extensions.h"
#include "plan/growth.h"
#include "plan/memory_layout.h"
#include "plan/memory_space.h"
#include "ridgeline/provider.h"
#include "runtime/interrupt.h"

namespace ridgeline {
namespace {

// Servers see many lengths, and laying one out again costs well under a millisecond.
constexpr size_t kMaxIdleLayouts = 32;

template <class Work>
void naming(const Step& step, Work work) {
  try {
    work();
  } catch (Error& error) {
    if (!step.chain.nodes.empty()) error.add_context(step.chain.nodes[0]->describe());
    throw;
  }
}

WeightStore::Bytes load_constant(const Buffer& buffer, WeightStore& weights) {
  const Constant& constant = *buffer.value->constant;
  if (buffer.space == nullptr) return weights.plain(constant);
  const Tensor tensor = constant.evaluate();
  std::shared_ptr<std::byte> resident = buffer.space->memory->allocate(tensor.byte_size());
  buffer.space->memory->upload(tensor.data(), resident.get(), tensor.byte_size());
  return resident;
}

// A device file can state a unit that this processor lacks.
void expect_instructions(const Step& step, const Device& device) {
  const Extension* extension = find_extension(step.descriptor.target.extension);
  if (extension == nullptr || extension->present) return;
  fail<UnsupportedError>(
      "device '{}': this processor lacks the {} instructions that {} needs; use the device 'cpu'",
      device.name, extension->name, step.descriptor.id);
}

}  // namespace

// A run takes a layout for itself and writes its own pointers into the views, so that a step costs
// no copy and no allocation.
class Executable::LayoutCache {
 public:
  struct Entry {
    MemoryLayout layout;
    std::vector<std::byte*> buffers;
  };

  explicit LayoutCache(const Plan& plan) : growth_(plan) {}

  class Lease {
   public:
    Lease(LayoutCache& cache, const Plan& plan, const Bindings& bindings, int threads)
        : cache_(cache) {
      {
        const os::Lock lock(cache.mutex_);
        const auto known = std::ranges::find_if(cache.idle_, [&](const Entry& entry) {
          return entry.layout.bindings == bindings ||
                 Growth::is_near(entry.layout.bindings, bindings);
        });
        if (known != cache.idle_.end()) held_.splice(held_.end(), cache.idle_, known);
      }
      if (!held_.empty() && entry().layout.bindings != bindings &&
          !cache.growth_.follow(entry().layout, bindings, threads)) {
        held_.clear();
      }
      if (held_.empty()) {
        held_.push_back({cache.growth_.lay_out(bindings, threads),
                         std::vector<std::byte*>(plan.buffers.size())});
      }
    }
    ~Lease() {
      const os::Lock lock(cache_.mutex_);
      cache_.idle_.splice(cache_.idle_.begin(), held_);
      if (cache_.idle_.size() > kMaxIdleLayouts) cache_.idle_.pop_back();
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    Entry& entry() { return held_.front(); }

   private:
    LayoutCache& cache_;
    std::list<Entry> held_;
  };

 private:
  Growth growth_;
  std::mutex mutex_;
  std::list<Entry> idle_;  // The most recently used first.
};

Executable::Executable(std::shared_ptr<const Plan> plan, int threads, WeightStore& weights,
                       std::shared_ptr<MemoryPool> memory)
    : plan_(std::move(plan)),
      threads_(std::clamp(threads, 1, kMaxThreads)),
      memory_(std::move(memory)),
      constants_(plan_->buffers.size()),
      layouts_(std::make_unique<LayoutCache>(*plan_)) {
  // Recipes must give the same bits whatever mode the caller is in.
  const os::ScopedFloatMode mode(os::standard_float_mode(false));
  std::vector<const Step*> first_readers(plan_->buffers.size());
  for (const Step& step : plan_->steps) {
    expect_instructions(step, plan_->device);
    for (const int slot : step.inputs) {
      const Step*& reader = first_readers[plan_->slots[slot].buffer];
      if (reader == nullptr) reader = &step;
    }
  }
  // Most of a load is faulting in the weights' pages, which threads can do side by side.
  Team team(threads_);
  // A table is in memory twice while it is copied, so that is done before the rest takes any.
  team.for_each(std::ssize(constants_), [&](int64_t i, int) {
    const Buffer& buffer = plan_->buffers[i];
    if (buffer.kind != Buffer::Kind::kConstant || first_readers[i] == nullptr || constants_[i]) {
      return;
    }
    naming(*first_readers[i], [&] { constants_[i] = load_constant(buffer, weights); });
  });
  executors_.resize(plan_->steps.size());
  team.for_each(std::ssize(executors_), [&](int64_t i, int) {
    const Step& step = plan_->steps[i];
    naming(step, [&] { executors_[i] = step.kernel->load({step.chain, plan_->device, weights}); });
  });
}

Executable::~Executable() = default;

std::vector<Tensor> Executable::run(std::span<const Tensor> inputs, const Bindings& bindings,
                                    const StepObserver& observer, Interrupt* interrupt) const {
  const Plan& plan = *plan_;
  LayoutCache::Lease lease(*layouts_, plan, bindings, threads_);
  MemoryLayout& layout = lease.entry().layout;
  std::vector<std::byte*>& buffers = lease.entry().buffers;

  const std::shared_ptr<std::byte> arena = memory_->arena(layout.arena_bytes);
  std::map<const MemorySpace*, std::shared_ptr<std::byte>> device_arenas;
  for (const auto& [space, bytes] : layout.device_arena_bytes) {
    device_arenas[space] = space->memory->allocate(bytes);
  }
  const auto arena_in = [&](const MemorySpace* space) {
    return (space == nullptr ? arena : device_arenas[space]).get();
  };
  std::vector<Tensor> outputs(plan.outputs.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    if (buffer.kind == Buffer::Kind::kArena) {
      buffers[i] = arena_in(buffer.space) + layout.buffer_offsets[i];
    } else if (buffer.kind == Buffer::Kind::kInput || buffer.kind == Buffer::Kind::kState) {
      buffers[i] = static_cast<std::byte*>(inputs[buffer.index].mutable_data());
    } else if (buffer.kind == Buffer::Kind::kOutput) {
      const Value& value = *plan.slots[plan.outputs[buffer.index]].value;
      std::shared_ptr<std::byte> memory = memory_->output(layout.buffer_bytes[i]);
      buffers[i] = memory.get();
      outputs[buffer.index] = Tensor::borrow(value.dtype(), evaluate(value.shape(), bindings),
                                             buffers[i], std::move(memory));
    } else {
      buffers[i] = const_cast<std::byte*>(constants_[i].get());
    }
  }
  const auto point = [&](std::vector<View>& views, const std::vector<int>& slots) {
    for (size_t port = 0; port < slots.size(); ++port) {
      views[port].data = buffers[plan.slots[slots[port]].buffer] + layout.slot_offsets[slots[port]];
    }
  };

  Team team(threads_);
  const os::ScopedFloatMode mode(os::standard_float_mode(plan.optimized));
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    using Clock = std::chrono::steady_clock;
    if (i > 0 && interrupt != nullptr) interrupt->check();
    const Step& step = plan.steps[i];
    MemoryLayout::StepLayout& placed = layout.steps[i];
    point(placed.inputs, step.inputs);
    point(placed.outputs, step.outputs);
    const Clock::time_point start = observer ? Clock::now() : Clock::time_point{};
    if (placed.has_work) {
      naming(step, [&] {
        executors_[i]->run(
            {layout.operands(i), arena_in(step.kernel->space) + placed.scratch_offset, team});
      });
    }
    if (observer) {
      observer(i, placed.outputs, std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
  return outputs;
}

}  // namespace ridgeline
