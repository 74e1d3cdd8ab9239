#include "coordinator/core/tables/activity.h"

#include <algorithm>

namespace weir::core {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Duration kPaceOver = std::chrono::minutes(1);
constexpr uint64_t kEnoughForPace = 5;

}  // namespace

Activity::Counts& Activity::Counts::operator+=(const Counts& other) {
  grants += other.grants;
  waited_seconds += other.waited_seconds;
  ended += other.ended;
  succeeded += other.succeeded;
  overloaded += other.overloaded;
  return *this;
}

Activity::Step& Activity::StepAt(Time now) {
  if (!steps_.empty() && now < steps_.back().start + kStep) return steps_.back();
  for (; !steps_.empty() && steps_.front().start + kSpan < now; steps_.pop_front()) {
    first_limit_ = steps_.front().limit;
  }
  return steps_.emplace_back(Step{{}, StepOf(now), limit_});
}

void Activity::OnGrant(Time now, Duration waited, bool alone) {
  if (busy_since_ == kNever || (alone && now - waited >= last_event_)) {
    busy_since_ = now;
    ended_while_busy_ = 0;
  }
  last_event_ = now;
  Step& step = StepAt(now);
  ++step.grants;
  step.waited_seconds += Seconds(waited).count();
}

void Activity::OnEnd(Time now, Result result) {
  last_event_ = now;
  ++ended_while_busy_;
  Step& step = StepAt(now);
  ++step.ended;
  if (result == Result::kSucceeded) ++step.succeeded;
  if (result == Result::kOverloaded) ++step.overloaded;
}

void Activity::SetLimit(Time now, uint32_t limit) {
  if (limit != limit_) StepAt(now).limit = limit;
  limit_ = limit;
}

Activity::Counts Activity::Since(Time start) const {
  Counts counts;
  for (auto step = steps_.rbegin(); step != steps_.rend() && step->start + kStep > start; ++step) {
    counts += *step;
  }
  return counts;
}

double Activity::Pace(Time now) const {
  Time start = StepOf(now) - kPaceOver;
  uint64_t ended = 0;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (step->start < start && ended >= kEnoughForPace) break;
    start = std::min(start, step->start);
    ended += step->ended;
  }
  if (start <= busy_since_) {
    start = busy_since_;
    ended = ended_while_busy_;
  }
  return now > start ? ended / Seconds(now - start).count() : 0;
}

}  // namespace weir::core
