#include "coordinator/core/report/suggestions.h"

#include <algorithm>
#include <set>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/report/explain_sequence.h"
#include "coordinator/core/report/resources.h"

namespace weir::core {
namespace {

using v1::Suggestion;

std::string PaceText(double per_second) {
  if (per_second >= 1) return fmt::format("{:.{}f} a second", per_second, per_second < 10 ? 1 : 0);
  if (60 * per_second >= 1) return fmt::format("{:.1f} a minute", 60 * per_second);
  return fmt::format("{:.1f} an hour", 3600 * per_second);
}

void AddNames(const std::set<std::string_view>& names,
              google::protobuf::RepeatedPtrField<std::string>& out) {
  for (const std::string_view name : names) {
    if (std::cmp_less(out.size(), kMaxShown)) *out.Add() = name;
  }
}

std::string MemoryForecast(const Finding& finding) {
  if (finding.type == nullptr) return "No job is unfinished";
  return fmt::format("Type {} has the most unfinished jobs, {}{}", finding.type->name(),
                     finding.type->Unfinished(),
                     finding.waiting == 0 ? ""
                                          : ", and the children of " +
                                                Count(finding.waiting, "job") + " are held back");
}

// What was measured may be of other keys, or from before the rate was set.
double PaceOfRate(const Finding& finding) {
  double seconds = 0;
  for (const auto& [bucket, weight] : finding.blamed) {
    const std::chrono::duration<double> interval = bucket->settings().interval;
    seconds = std::max(seconds, weight * interval.count());
  }
  return seconds == 0 ? 0 : finding.waiting / seconds;
}

// Keys that flow freely do nothing for the backlog of those that are full.
double PaceOf(const Context& c, const Finding& finding) {
  if (finding.cause == Suggestion::RATE_LIMITED) return PaceOfRate(finding);
  if (finding.cause == Suggestion::SLOW_UPSTREAM && finding.claim != nullptr &&
      finding.claim->keyed) {
    // Its permits come back far more slowly than those of the type's other keys.
    const Bucket& bucket = *finding.claim->bucket;
    if (bucket.usual_seconds() == 0) return 0;
    const double share = static_cast<double>(finding.longest.second) / finding.waiting;
    return bucket.permits() / bucket.usual_seconds() / share;
  }
  if (finding.type != nullptr) return finding.type->tally.activity.Pace(c.now());
  const Pool& pool = finding.claim->bucket->pool();
  uint64_t used = 0;
  for (const auto& [bucket, weight] : finding.blamed)
    used += &bucket->pool() == &pool ? bucket->used() : 0;
  return pool.activity.Pace(c.now()) * (used == 0 ? 1 : static_cast<double>(used) / pool.used());
}

std::string Forecast(const Context& c, const Finding& finding, Suggestion& suggestion) {
  if (finding.cause == Suggestion::MEMORY_FULL) return MemoryForecast(finding);
  if (finding.cause == Suggestion::WORKER_FAILING) return "It gets only probes until one succeeds";
  if (finding.cause == Suggestion::STALE_WORK) return "No job can start there until that work ends";
  if (finding.waiting == 0) {
    const uint64_t queued = finding.type == nullptr ? 0 : finding.type->Queued();
    return queued == 0
               ? "No job is queued behind it"
               : fmt::format("Something else is holding up its {}", Count(queued, "queued job"));
  }
  const std::string waiting =
      Count(finding.waiting, "job") + (finding.waiting == 1 ? " is waiting" : " are waiting");
  if (finding.cause == Suggestion::LOAD_FAILING) return waiting + ", until a load succeeds";
  if (finding.cause == Suggestion::SEQUENCE_BUSY) return waiting + " behind it";
  if (finding.halted) return waiting + ", and will go on waiting";
  if (finding.longest.first) {
    const Time probe_at = finding.claim->bucket->open_until();
    *suggestion.mutable_next_probe_at() = ToProto(c.meta.ToWall(probe_at));
    if (probe_at <= c.now()) return waiting + ", until a probe succeeds";
    return fmt::format("{}, and the next probe may go in {}", waiting,
                       FormatDuration(std::chrono::ceil<std::chrono::seconds>(probe_at - c.now())));
  }
  const double pace = PaceOf(c, finding);
  if (pace == 0) return waiting + ", and none has ended lately to measure a rate by";
  if (finding.warming_up && finding.cause != Suggestion::RATE_LIMITED)
    return waiting + ", and it is too early to measure a rate";
  constexpr double kRoundingError = 1e-9;
  const std::chrono::duration<double> seconds(finding.waiting / pace * (1 - kRoundingError));
  const Duration time =
      seconds < kForever ? std::chrono::ceil<std::chrono::seconds>(seconds) : kForever;
  *suggestion.mutable_backlog_time() = ToProto(time);
  return fmt::format("{}, which will take about {} at {}", waiting, FormatDuration(time),
                     PaceText(pace));
}

std::string Symptom(const Context& c, const Type* type, const Bucket* bucket) {
  const Activity::Counts recent = RecentAttempts(c, type);
  if (bucket != nullptr && bucket->tripped()) {
    return "the breaker of " + bucket->Name() + " is open";
  }
  if (bucket != nullptr && !IsUpstreamSlow(recent)) {
    return fmt::format("overloads have lowered the limit of {} from {} to {}", bucket->Name(),
                       bucket->settings().limit, bucket->working_limit());
  }
  return fmt::format("{} of {} attempts in the last 5 minutes timed out or were overloaded",
                     recent.overloaded, recent.ended);
}

std::string StuckProblem(const Context& c, const Grant& grant) {
  return fmt::format(
      "{} is stuck: {} was told to stop it {} ago, and still holds its permits",
      grant.jobs().empty() ? "A holder's work" : fmt::format("Job {}", grant.FirstJobId()),
      Escape(grant.worker()->name()),
      FormatDuration(std::chrono::floor<std::chrono::seconds>(c.now() - grant.stopped_at())));
}

std::string FullProblem(const Bucket& bucket, uint32_t weight) {
  const uint32_t limit = bucket.settings().limit;
  return fmt::format("Pool {} is the bottleneck: {}", bucket.Name(),
                     weight > limit ? fmt::format("jobs need {} of its limit of {}", weight, limit)
                                    : fmt::format("{} of {} in use", bucket.used(), limit));
}

std::string LoadProblem(const Finding& finding) {
  if (finding.failed == nullptr) return "Workers can't load a resource";  // Among very many.
  const std::string& error = finding.failed->error();
  return fmt::format(
      "Worker {} can't load {}{}{}", Escape(finding.worker), Escape(finding.failed->name()),
      finding.failures == 1 ? "" : fmt::format(", one of {} such failures", finding.failures),
      error.empty() ? "" : ": " + Escape(error));
}

std::string SequenceProblem(const Context& c, const Finding& finding) {
  const std::string name = NameOfSequence(c.jobs.specs.Fields(finding.job_id).value());
  if (finding.cause == Suggestion::SEQUENCE_BUSY)
    return fmt::format("Job {} has the turn in {}, whose jobs run one at a time", finding.job_id,
                       name);
  return fmt::format("Job {} has failed, and holds up {}{}", finding.job_id, name,
                     finding.failures == 1 ? ""
                                           : fmt::format(", one of {} that type {} blocks",
                                                         finding.failures, finding.type->name()));
}

std::string Problem(const Context& c, const Finding& finding) {
  const std::string type = finding.type == nullptr ? "" : finding.type->name();
  const Bucket* bucket = finding.claim == nullptr ? nullptr : finding.claim->bucket.get();
  switch (finding.cause) {
    case Suggestion::LOW_DISK:
      return "The disk has under half of min_free_bytes free, so nothing is granted";
    case Suggestion::MEMORY_FULL:
      return fmt::format("The coordinator uses all its {} of memory, so new jobs are refused",
                         SizeText(c.MemoryLimit()));
    case Suggestion::STUCK_GRANT:
      return StuckProblem(c, *finding.grant);
    case Suggestion::SEQUENCE_BLOCKED:
    case Suggestion::SEQUENCE_BUSY:
      return SequenceProblem(c, finding);
    case Suggestion::NO_WORKER:
      return finding.slots->workers() == 0
                 ? "No worker serves " + NameOf(*finding.slots)
                 : "No worker of " + NameOf(*finding.slots) + " takes resumed jobs and files";
    case Suggestion::NO_ROOM:
      return fmt::format("Jobs of {} need a capacity of {}, and no worker has over {}",
                         NameOf(*finding.slots), finding.largest->resources()->size(),
                         LargestCapacity(*finding.largest));
    case Suggestion::LOAD_FAILING:
      return LoadProblem(finding);
    case Suggestion::SWAPPING:
      return fmt::format("Jobs of {} wait for swaps, because {} can't hold all that is needed",
                         NameOf(*finding.slots), Count(finding.fleet->workers, "worker"));
    case Suggestion::STALE_WORK:
      return fmt::format("Worker {} has {} taken by work whose permits were taken back",
                         Escape(finding.worker), Count(finding.stale, "slot"));
    case Suggestion::WORKER_FAILING:
      return fmt::format("Worker {} fails jobs of type {} that other workers finish",
                         Escape(finding.worker), type);
    case Suggestion::SLOW_UPSTREAM:
      return fmt::format("The upstream of {} is slow: {}",
                         type.empty() ? "holders" : "type " + type,
                         Symptom(c, finding.type, bucket));
    case Suggestion::POOL_FULL:
      return FullProblem(*bucket, finding.claim->weight);
    case Suggestion::WORKERS_BUSY: {
      const TypeSlots& slots = *finding.slots;
      if (finding.warming_up)
        return fmt::format("Workers of {} are loading resources, or just have", NameOf(slots));
      if (!finding.slots_are_busy) {
        return fmt::format(
            "Workers are the bottleneck of {}: none with its jobs' resources is free",
            NameOf(slots));
      }
      return fmt::format("Workers are the bottleneck of {}: every slot of its {} is busy",
                         NameOf(slots),
                         Count(slots.workers() - slots.held_back(),
                               slots.held_back() == 0 ? "worker" : "healthy worker"));
    }
    case Suggestion::RATE_LIMITED:
      return fmt::format("The rate of pool {} is the bottleneck", bucket->Name());
    default:
      if (finding.restore_wait) {
        return "The store was restored, so nothing is granted until old leases have ended";
      }
      return type.empty() ? fmt::format("Pool {} is paused", bucket->pool().name())
                          : fmt::format("Type {} is paused", type);
  }
}

}  // namespace

void Suggest(const Context& c, const std::vector<Backlog>& backlogs, const Fleets& fleets,
             Remedy remedy, v1::StatsResponse& response) {
  for (const Finding& finding : Diagnose(c, backlogs, fleets, response)) {
    Suggestion& suggestion = *response.add_suggestions();
    suggestion.set_cause(finding.cause);
    suggestion.set_waiting(finding.waiting);
    suggestion.set_job_id(finding.job_id);
    std::set<std::string_view> others = finding.pools;
    if (finding.claim != nullptr) {
      suggestion.add_pools(finding.claim->bucket->pool().name());
      others.erase(suggestion.pools(0));
    }
    AddNames(others, *suggestion.mutable_pools());
    AddNames(finding.types, *suggestion.mutable_types());
    suggestion.set_text(fmt::format("{}. {}. {}", Problem(c, finding),
                                    Forecast(c, finding, suggestion), remedy(finding)));
  }
}

}  // namespace weir::core
