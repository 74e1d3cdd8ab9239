// Simulated time and chance. Everything that happens in a run is an event here, so a seed fixes it.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "common/clock.h"

namespace weir::sim {

using namespace std::chrono_literals;

// How often each thing happened, over all seeds. The names are string literals.
using Totals = std::map<std::string_view, uint64_t>;

class World {
 public:
  World(uint64_t seed, bool tracing, Totals& totals)
      : random_(seed), tracing_(tracing), totals_(totals) {}

  // The true time. Each machine's steady clock is this plus an offset of its own.
  Time now() const { return now_; }

  // Events for the same time run in the order in which they were added.
  void At(Time time, std::function<void()> event) {
    events_.emplace(std::max(time, now_), std::move(event));
  }
  void After(Duration wait, std::function<void()> event) { At(now_ + wait, std::move(event)); }

  // Runs events until `done`, or until none is left before `end`. An event may call this too.
  void Run(Time end, absl::FunctionRef<bool()> done) {
    while (!done()) {
      if (events_.empty() || events_.begin()->first > end) {
        now_ = std::max(now_, end);
        return;
      }
      const auto event = events_.extract(events_.begin());
      now_ = event.key();
      event.mapped()();
    }
  }
  void RunFor(Duration length) {
    Run(now_ + length, [] { return false; });
  }

  // The standard distributions differ between libraries, so these don't use them.
  uint32_t Below(uint64_t bound) { return random_() % bound; }
  bool OneIn(uint32_t odds) { return odds != 0 && Below(odds) == 0; }
  Duration Between(Duration least, Duration most) {
    return least + Duration(random_() % (most - least + 1us).count());
  }
  template <typename Choices>
  const auto& Pick(const Choices& choices) {
    return choices[Below(std::size(choices))];
  }

  bool tracing() const { return tracing_; }
  template <typename... Args>
  void Trace(fmt::format_string<Args...> format, Args&&... args) const {
    if (!tracing_) return;
    fmt::print("{:11.6f} {}\n", 1e-6 * ToMicros(now_),
               fmt::format(format, std::forward<Args>(args)...));
  }

  void Count(std::string_view what) { ++totals_[what]; }
  void Fault(std::string_view what, std::string_view whom = "") {
    Count(what);
    Trace("FAULT {} {}", what, whom);
  }

  bool checks_invariants = true;
  // Once set, nothing more goes wrong.
  bool healed = false;

 private:
  Time now_;
  std::multimap<Time, std::function<void()>> events_;
  std::mt19937_64 random_;
  const bool tracing_;
  Totals& totals_;
};

// Calls back at the earliest time that it was set for, and is then unset.
class Alarm {
 public:
  Alarm(World& world, std::function<void()> ring) : world_(world), ring_(std::move(ring)) {}

  void Set(Time time) {
    if (time >= set_for_) return;
    set_for_ = time;
    world_.At(time, [this, number = ++number_] {
      if (number != number_) return;
      set_for_ = kNever;
      ring_();
    });
  }

 private:
  World& world_;
  const std::function<void()> ring_;
  Time set_for_ = kNever;
  uint64_t number_ = 0;
};

}  // namespace weir::sim
