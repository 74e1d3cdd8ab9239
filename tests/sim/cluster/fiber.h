#pragma once

#include <ucontext.h>

#include <exception>
#include <functional>
#include <memory>

#include "tests/sim/world.h"

namespace weir::sim {

// A thread on simulated time, for code that blocks. It runs only within an event of the world, and
// what it throws comes out of that event.
class Fiber {
 public:
  // It does not run before `frozen_until`, which may change.
  Fiber(World& world, const Time& frozen_until) : world_(world), frozen_until_(frozen_until) {}
  ~Fiber() { Stop(); }

  // These are for others.
  void Start(std::function<void()> body);
  void Stop();  // Unwinds its stack.
  void Wake();  // Ends an Await.

  // These are for its body.
  static void Sleep(Duration length);
  static void Await(Duration most);

 private:
  struct Stopped {};

  static void Enter();
  void Resume();
  void Yield();
  void SleepUntil(Time time);

  World& world_;
  const Time& frozen_until_;
  Alarm alarm_{world_, [this] { Resume(); }};
  std::function<void()> body_;
  Time wake_at_;
  bool awaiting_ = false;
  bool entered_ = false;
  bool stopping_ = false;
  std::exception_ptr thrown_;

  std::unique_ptr<char[]> stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  const void* caller_stack_ = nullptr;
  size_t caller_stack_bytes_ = 0;
};

}  // namespace weir::sim
