// What the checker is shown, and how it objects.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "coordinator/core/state/commands.h"
#include "coordinator/core/tables/memory.h"
#include "tests/scenarios/request.h"

namespace weir::sim {

// The core's own invariants, the promises of docs/guarantees.md by number, what confined keys
// promise, and who pays for a crash.
enum class Rule : uint8_t {
  kInvariant,
  kNothingLost,
  kLimitHolds,
  kNoLeakOrIdle,
  kOneJobPerKey,
  kOneOutcome,
  kBounded,
  kSignalsArrive,
  kOutputWhole,
  kInOrder,
  kTenantsApart,
  kOnlyGuiltyPays,
};

// Thrown, because nothing that follows a broken promise is worth checking.
struct Violation {
  Rule rule;
  std::string what;
};

template <typename... Args>
void Require(bool holds, Rule rule, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw Violation{rule, fmt::format(otherwise, std::forward<Args>(args)...)};
}

using testing::Request;
using testing::RequestIn;

// What a stream is sent is parsed into a Response.
using Said = std::variant<absl::Status, core::Response, core::AllowLease>;

inline bool IsRefusal(const Said& said) { return std::holds_alternative<absl::Status>(said); }

// Null if `said` is anything else.
template <typename Response>
const Response* As(const Said& said) {
  const auto* response = std::get_if<core::Response>(&said);
  return response == nullptr ? nullptr : dynamic_cast<const Response*>(response->get());
}

// What the work under a token gives. Some are large enough to be stored apart.
inline std::string ResultOf(uint64_t token) {
  return std::to_string(token) + std::string(token % 3 == 0 ? kMaxInlineResultBytes : 0, '.');
}

// The job has finished by its worker's word, and nothing cut that work short.
inline bool HasEndedByItself(const v1::Job& job) {
  if (job.state() != v1::Job::FAILED) return job.state() == v1::Job::SUCCEEDED;
  const v1::Attempt::Ending ending = job.errors().rbegin()->ending();
  return ending == v1::Attempt::FAILED || ending == v1::Attempt::OVERLOADED ||
         ending == v1::Attempt::REJECTED;
}

inline bool AsksForMore(const v1::Ack& ack) {
  return !ack.claims().empty() || !ack.resources().empty();
}

template <typename Message>
Request About(uint64_t job_id) {
  Message request;
  request.set_id(job_id);
  return request;
}

// So low that a run's few jobs pass them.
inline constexpr core::MemoryFloors kFloors{.jobs = 3, .callers = 1, .others = 1, .children = 1};

inline bool IsForMemory(std::string_view refusal) { return refusal.ends_with("raise `memory`"); }

// What went into one turn of the commit loop, and what came out.
struct Round {
  // The first response of this type to a call or stream, or null.
  template <typename Response>
  const Response* ReplyTo(core::CallId call) const {
    for (auto [next, end] = said.equal_range(call); next != end; ++next) {
      if (const auto* response = As<Response>(next->second)) return response;
    }
    return nullptr;
  }

  Time now;  // The true time.
  WallTime wall;
  std::optional<Time> clock;  // The core's, in a cluster.
  ConfigPtr started_with;     // Only in a coordinator's first round.
  bool slept = false;         // The loop saw nothing to do until now.
  bool disk_full = false;
  bool memory_full = false;
  bool wrote = false;
  bool work_left = false;  // Its budget ran out.

  std::vector<core::Command> commands;
  std::map<core::CallId, std::vector<v1::JobSpec>> submitted;  // As the clients sent them.
  std::multimap<core::CallId, Said> said;
  std::vector<Said> answers;  // To the checker's questions, which come before the commands.
};

// Sums the wall clock's steps forward. Across a restart, such a step counts as time that has
// passed, even if it is then undone.
class WallSteps {
 public:
  void Add(const Round& round) {
    const Duration ahead = round.wall.time_since_epoch() - round.now.time_since_epoch();
    sum_ += std::max(Duration(), ahead - std::exchange(ahead_, ahead));
  }
  Duration sum() const { return sum_; }

 private:
  Duration ahead_{};
  Duration sum_{};
};

}  // namespace weir::sim
