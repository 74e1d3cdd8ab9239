#include "tests/sim/cluster/fiber.h"

#include <algorithm>
#include <utility>

// AddressSanitizer must be told which stack is in use. Without it, these are null.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, size_t);
extern "C" [[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, size_t*);
// NOLINTEND(readability-identifier-naming)

namespace weir::sim {
namespace {

constexpr size_t kStackBytes = 1 << 20;

Fiber* running_fiber = nullptr;

void BeforeSwitch(void** saved, const void* stack, size_t bytes) {
  if (__sanitizer_start_switch_fiber != nullptr)
    __sanitizer_start_switch_fiber(saved, stack, bytes);
}

void AfterSwitch(void* saved, const void** from, size_t* bytes) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(saved, from, bytes);
}

// AddressSanitizer would write a report at the first call of swapcontext.
void Switch(ucontext_t& from, const ucontext_t& to) {
  volatile bool returned = false;
  getcontext(&from);
  if (returned) return;
  returned = true;
  setcontext(&to);
}

}  // namespace

void Fiber::Start(std::function<void()> body) {
  Stop();
  body_ = std::move(body);
  if (!stack_) stack_ = std::make_unique_for_overwrite<char[]>(kStackBytes);
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.get();
  own_.uc_stack.ss_size = kStackBytes;
  own_.uc_link = &caller_;
  makecontext(&own_, &Fiber::Enter, 0);
  alarm_.Set(world_.now());
}

void Fiber::Stop() {
  stopping_ = true;
  if (entered_) Resume();
  stopping_ = awaiting_ = false;
  body_ = nullptr;
}

void Fiber::Wake() {
  if (awaiting_) alarm_.Set(wake_at_ = world_.now());
}

void Fiber::Sleep(Duration length) {
  running_fiber->SleepUntil(running_fiber->world_.now() + length);
}

void Fiber::Await(Duration most) {
  running_fiber->awaiting_ = true;
  Sleep(most);
  running_fiber->awaiting_ = false;
}

void Fiber::SleepUntil(Time time) {
  wake_at_ = time;
  while (world_.now() < std::max(wake_at_, frozen_until_)) {
    alarm_.Set(std::max(wake_at_, frozen_until_));
    Yield();
    if (stopping_) throw Stopped();
  }
}

void Fiber::Enter() {
  Fiber& self = *running_fiber;
  AfterSwitch(nullptr, &self.caller_stack_, &self.caller_stack_bytes_);
  self.entered_ = true;
  try {
    Sleep(0s);
    self.body_();
  } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch)
  } catch (...) {
    self.thrown_ = std::current_exception();
  }
  self.entered_ = false;
  self.body_ = nullptr;
  BeforeSwitch(nullptr, self.caller_stack_, self.caller_stack_bytes_);
}

void Fiber::Resume() {
  if (!body_) return;
  Fiber* const outer = std::exchange(running_fiber, this);
  void* saved = nullptr;
  BeforeSwitch(&saved, stack_.get(), kStackBytes);
  Switch(caller_, own_);
  AfterSwitch(saved, nullptr, nullptr);
  running_fiber = outer;
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void Fiber::Yield() {
  void* saved = nullptr;
  BeforeSwitch(&saved, caller_stack_, caller_stack_bytes_);
  Switch(own_, caller_);
  AfterSwitch(saved, &caller_stack_, &caller_stack_bytes_);
}

}  // namespace weir::sim
