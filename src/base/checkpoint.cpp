#include "base/checkpoint.h"

#include <utility>

namespace ridgeline {
namespace {

thread_local Watch* threads_watch = nullptr;

}  // namespace

Watch* current_watch() { return threads_watch; }

ScopedWatch::ScopedWatch(Watch* watch) : before_(std::exchange(threads_watch, watch)) {}

ScopedWatch::~ScopedWatch() { threads_watch = before_; }

void checkpoint() {
  if (threads_watch != nullptr) threads_watch->check();
}

}  // namespace ridgeline
