#include "coordinator/core/report/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs/describe.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/report/backlog.h"
#include "coordinator/core/report/explain_resources.h"
#include "coordinator/core/report/explain_sequence.h"
#include "coordinator/core/report/holdings.h"
#include "coordinator/core/report/when.h"
#include "coordinator/core/running/early.h"
#include "coordinator/core/state/offer.h"

namespace weir::core {
namespace {

using Reasons = std::vector<std::string>;

constexpr const char* kAboutToStart = "nothing holds it back; it is about to start";

std::string LastError(const v1::Job& job) {
  const v1::Attempt& last = *job.errors().rbegin();
  std::string ending = Prose(v1::Attempt::Ending_Name(last.ending()));
  const std::string error = Escape(Shorten(last.cause(), 300));
  if (error.empty()) return ending;
  return error.starts_with(ending) ? error : ending + ": " + error;
}

const char* WordFor(GrantState state) {
  if (state == GrantState::kRunning) return "running";
  return state == GrantState::kStopping ? "stopping" : "lingering";
}

std::string WhoHolds(const Context& c, const Bucket& bucket) {
  std::vector<std::string> jobs;
  std::vector<std::string> others;
  VisitHoldings(c, [&](const Grant& grant, const Permit& permit) {
    if (&permit.bucket->Current() != &bucket) return true;
    const std::string note = grant.IsRunning() ? "" : std::string(" ") + WordFor(grant.state());
    if (!grant.jobs().empty()) {
      jobs.push_back(fmt::format("{}{}", grant.FirstJobId(), note));
    } else if (grant.worker() == nullptr) {
      others.emplace_back("a lingering holder");
    } else {
      others.push_back(fmt::format("holder {} with token {}{}", Escape(grant.worker()->name()),
                                   grant.token(), note));
    }
    return jobs.size() + others.size() < std::min<size_t>(kMaxNamedHolders, bucket.permits());
  });
  if (const size_t named = jobs.size() + others.size(); named < bucket.permits()) {
    others.push_back(fmt::format("{} {}", bucket.permits() - named, named > 0 ? "more" : "grants"));
  }
  if (!jobs.empty()) {
    others.insert(others.begin(),
                  fmt::format("{} {}", jobs.size() == 1 ? "job" : "jobs", fmt::join(jobs, ", ")));
  }
  return fmt::format("{}", fmt::join(others, " and "));
}

// Counts the tickets that outrank `own` among those that claim `bucket`, or without one, among
// those of its type. Other tenants' tickets of the same priority take turns with it, so they are
// not ahead.
std::string Ahead(const Context& c, const v1::Confinement& key, const LaneTicket& own,
                  const Bucket* bucket) {
  size_t ahead = 0;
  size_t lanes = 0;
  const auto count = [&](const Lane& lane) {
    const auto claims = [&](const Claim& claim) { return claim.bucket.get() == bucket; };
    if (bucket != nullptr && std::ranges::none_of(lane.claims(), claims)) return;
    if (!Allows(key, lane.type() == nullptr ? "" : lane.type()->key().type, lane.tenant())) return;
    const Ticket last =
        lane.tenant() == own.lane->tenant() ? own.ticket : Ticket{0, own.ticket.priority, true};
    for (const Ticket& other : lane.tickets()) {
      if (!Lane::ByRank()(other, last) || ++ahead > kMaxCountedAhead) return;
    }
  };
  const auto count_other = [&](const Lane& lane) {
    if (&lane != own.lane) count(lane);
    return ++lanes < kMaxSurveyedLanes && ahead <= kMaxCountedAhead;
  };
  count(*own.lane);
  bool whole = true;
  for (const auto& [id, route] : c.scheduler.routes()) {
    if (bucket != nullptr ? !route->Claims(bucket->pool()) : route->type() != own.lane->type()) {
      continue;
    }
    for (const Route::Part& part : route->Parts()) {
      whole = whole && part.by_age.Visit(kAnyWeight, count_other);
    }
  }
  if (ahead > kMaxCountedAhead) return fmt::format("; over {} jobs ahead", kMaxCountedAhead);
  return ahead == 0 ? ""
                    : fmt::format("; {}{} ahead", whole ? "" : "at least ", Count(ahead, "job"));
}

std::string ExplainRefusal(const Context& c, const v1::Confinement& key, const LaneTicket& own,
                           const Claim& claim, Refusal refusal) {
  const Bucket& bucket = *claim.bucket;
  const std::string name = bucket.Name();
  const uint32_t limit = bucket.settings().limit;
  switch (refusal.block) {
    case Block::kPaused:
      return fmt::format("pool {} is paused", bucket.pool().name());
    case Block::kTooHeavy:
      return fmt::format("needs {} of pool {}, whose {} is now {}", claim.weight, name,
                         bucket.settings().NameOfBound(), bucket.settings().Heaviest());
    case Block::kOpen:
      return bucket.asked()
                 ? fmt::format("{} asked us to wait until {}", name, When(c, refusal.until))
                 : fmt::format("the breaker of pool {} is open until {}", name,
                               When(c, refusal.until));
    case Block::kProbing:
      return fmt::format("pool {} is held until a probe succeeds, and one is running", name);
    case Block::kFull:
      if (IsConfined(key)) {
        return fmt::format("waiting for {} of pool {}, which is full{}", claim.weight, name,
                           Ahead(c, key, own, &bucket));
      }
      return fmt::format(
          "waiting for {} of pool {} ({}/{} held by {}{}){}", claim.weight, name, bucket.used(),
          bucket.working_limit(), WhoHolds(c, bucket),
          bucket.IsLowered() ? fmt::format("; overloads lowered its limit from {}", limit) : "",
          Ahead(c, key, own, &bucket));
    case Block::kRate:
      return fmt::format("the rate of pool {} allows the next grant at {}{}", name,
                         When(c, refusal.until), Ahead(c, key, own, &bucket));
    default:
      if (IsConfined(key)) return fmt::format("waiting for its turn in pool {}", name);
      const auto [ticket, weight] = bucket.reservation;
      return fmt::format(
          "{} of pool {} is reserved for {}, which has been passed over too often", weight, name,
          c.jobs.Find(ticket) == nullptr ? "a holder" : fmt::format("job {}", ticket));
  }
}

void ExplainStore(const Context& c, Reasons& reasons) {
  if (c.IsDiskTooFullToGrant()) {
    reasons.emplace_back("the disk has under half of min_free_bytes free, so nothing is granted");
  }
  if (!c.meta.grants_resume_at()) return;
  reasons.push_back("the store was restored, so nothing is granted until old leases end at " +
                    When(c, *c.meta.grants_resume_at()));
}

void ExplainClaims(const Context& c, const v1::Confinement& key, const LaneTicket& own,
                   Reasons& reasons) {
  for (const Claim& claim : own.lane->claims()) {
    if (const Refusal refusal = claim.bucket->Check(claim.weight, own.ticket.id)) {
      reasons.push_back(ExplainRefusal(c, key, own, claim, refusal));
    }
  }
}

std::string ExplainSlots(const Context& c, const v1::Confinement& key, const LaneTicket& own) {
  const TypeSlots& type = *own.lane->type();
  if (own.lane->alone()) {
    return fmt::format("waiting for a worker of {} to be idle, to run alone", NameOf(type));
  }
  const size_t failing = type.held_back();
  const size_t busy = type.workers() - failing;
  return fmt::format(
      "waiting for a slot: the {} of {} {} busy{}{}{}", Count(busy, "worker"), NameOf(type),
      busy == 1 ? "is" : "are",
      type.RunsAlone() || type.HasReserved() ? ", or kept for a job that runs alone" : "",
      failing == 0 ? "" : fmt::format(", apart from {} held back for failing", failing),
      Ahead(c, key, own, nullptr));
}

void ExplainTimes(const Context& c, const Progress& job, const v1::Job& described,
                  Reasons& reasons) {
  if (job.not_before > c.now() && job.attempts > 0 && !described.errors().empty()) {
    reasons.push_back(fmt::format("will be retried at {}; attempt {} {}", When(c, job.not_before),
                                  job.attempts, LastError(described)));
  } else if (job.not_before > c.now()) {
    reasons.push_back("delayed until " + When(c, job.not_before));
  }
  if (job.quiet_at > c.now()) {
    reasons.push_back("debounced until " + When(c, job.quiet_at) +
                      ", unless it is submitted again");
  }
  if (job.cool_at > c.now()) reasons.push_back("in its cooldown until " + When(c, job.cool_at));
}

std::string ExplainKey(const Context& c, const v1::Confinement& key, const Job& job,
                       const Grant& grant) {
  if (!Owns(c, key, grant)) return "waiting for its key";
  const uint64_t holder = grant.Covering(job.key()).job_id;
  return fmt::format("waiting for its key, held by {}, which is {}{}",
                     holder == job.id() ? "its last attempt" : fmt::format("job {}", holder),
                     WordFor(grant.state()),
                     grant.worker() == nullptr ? "" : " on " + Escape(grant.worker()->name()));
}

void ExplainWaiting(const Context& c, const v1::Confinement& key, const Job& job,
                    Reasons& reasons) {
  ExplainStore(c, reasons);
  if (const Grant* grant = c.keys.Of(job.key()).grant)
    reasons.push_back(ExplainKey(c, key, job, *grant));
  if (const uint64_t ahead = JobAheadOf(c, job); ahead != 0) {
    const std::string other = Owns(c, key, ahead) ? fmt::format("job {}", ahead) : "another job";
    reasons.push_back(
        JobFollowedUnder(job.key()) == ahead
            ? "waiting for the end of " + other + ", which submitted it with its own key"
            : "waiting for its key, until the children of " + other + " have stopped");
  }
  const LaneTicket own{&LaneOf(job), TicketOf(job)};
  const TypeSlots& type = *own.lane->type();
  if (type.paused()) reasons.push_back(fmt::format("type {} is paused", job.type().name()));
  if (type.workers() == 0) reasons.push_back("no worker serves " + NameOf(type));
  const bool served = type.workers(own.lane->waits()) > 0;
  if (type.workers() > 0 && !served) {
    reasons.push_back(
        fmt::format("no worker of {} takes resumed jobs and files; upgrade them", NameOf(type)));
  }
  if (job.stage() == Stage::kGathering) {
    reasons.push_back(fmt::format("waiting up to {} for others to share a batch with",
                                  FormatDuration(job.type().settings().batch_wait)));
  }
  if (served && own.lane->resources() != nullptr) ExplainLoadFaults(c, key, *own.lane, reasons);
  if (job.stage() != Stage::kReady) return;
  if (served && !own.lane->HasFreeSlot()) {
    own.lane->swaps() ? ExplainSwap(c, key, *own.lane, own.ticket.priority, reasons)
                      : reasons.push_back(ExplainSlots(c, key, own));
  }
  ExplainClaims(c, key, own, reasons);
  // Only workers that are held back, or kept for another job, could load its resources.
  if (reasons.empty() && !own.lane->HasFreeSlot()) reasons.push_back(ExplainSlots(c, key, own));
}

std::string ExplainRunning(const Context& c, const Job& job, const Grant& grant) {
  const Worker& worker = *grant.worker();
  if (IsUnknown(worker)) {
    return "it may have been granted just before the coordinator was lost; it waits until the "
           "workers say, or until " +
           When(c, worker.lease_ends_at());
  }
  return fmt::format("attempt {} has been running on {} for {}{}{}", job.progress().attempts + 1,
                     Escape(worker.name()), FormatDuration(c.now() - grant.terms().granted_at),
                     grant.IsBatch() ? fmt::format(", in a batch of {}", grant.jobs().size()) : "",
                     worker.connected() ? ""
                                        : "; the worker is not connected, and its lease ends at " +
                                              When(c, worker.lease_ends_at()));
}

std::string ExplainWait(const Context& c, const Wait& wait) {
  const store::WaitRecord& record = wait.record();
  if (wait.IsForSignal()) {
    return fmt::format(
        "waiting for the signal \"{0}\"{1}; send it with `weir signal {2} {0} [VALUE]`",
        record.signal(), record.has_timeout() ? ", until " + When(c, wait.timer.due()) : "",
        wait.job_id());
  }
  if (record.size() == 0 && record.has_timeout())
    return "asleep until " + When(c, wait.timer.due());
  if (wait.number() == 0)
    return fmt::format("waiting for {} that it runs after", Count(wait.left(), "job"));
  return fmt::format("waiting for {}{}",
                     record.size() == 1
                         ? "its child"
                         : fmt::format("{} of its {} children", wait.left(), record.size()),
                     record.has_timeout() ? ", until " + When(c, wait.timer.due()) : "");
}

// A signal with a misspelt name stays here.
void ExplainQueuedSignals(const Context& c, uint64_t id, Reasons& reasons) {
  std::vector<std::string> names;
  for (const auto& [name, count] : c.signals.QueuedFor(id, kMaxShown + 1)) {
    names.push_back(count == 1 ? Quote(name) : fmt::format("{} ({} times)", Quote(name), count));
  }
  if (names.empty()) return;
  if (names.size() > kMaxShown) names.back() = "and more";
  reasons.push_back(fmt::format("it has been sent signals that it has not waited for: {}",
                                fmt::join(names, ", ")));
}

// The child that best shows what holds a wait up: one that is not running, if any is near the
// front.
const Job* Laggard(const Context& c, const v1::Confinement& key, const Wait& wait) {
  const Job* found = nullptr;
  c.budget.Copy(wait.pending().size_bytes());
  for (const uint64_t id : wait.pending()) {
    if (id == 0) continue;
    if (!c.budget.Step()) break;
    const Job* child = c.jobs.Find(id);
    if (child == nullptr || !Owns(key, *child)) continue;
    if (!child->IsRunning()) return child;
    if (found == nullptr) found = child;
  }
  return found;
}

Reasons ExplainUnfinished(const Context& c, const v1::Confinement& key, const Job& job) {
  Reasons reasons;
  if (job.IsRunning()) {
    const Grant& grant = *c.keys.Of(job.key()).grant;
    reasons.push_back(ExplainRunning(c, job, grant));
    if (grant.terms().loading) reasons.push_back(ExplainLoading(c, grant));
    return reasons;
  }
  if (job.stage() == Stage::kInLine) return {ExplainTurn(c, key, job)};
  if (const Wait* wait = c.waits.OpenOf(job.id())) {
    reasons.push_back(ExplainWait(c, *wait));
    if (const std::string* type = c.waits.held.TypeAwaitedBy(job.id())) {
      reasons.push_back(
          fmt::format("the coordinator's memory is full, so {} of its children can't be submitted "
                      "until type {} "
                      "has fewer jobs waiting",
                      wait->record().size() - wait->record().linked(), *type));
    }
    return reasons;
  }
  ExplainTimes(c, job.progress(), Describe(c, job.id(), Detail::kNone).value(), reasons);
  ExplainWaiting(c, key, job, reasons);
  if (reasons.empty()) reasons.emplace_back(kAboutToStart);
  return reasons;
}

// Follows waits down to a job that has none, and from there to the job whose turn it is.
void ExplainBelow(const Context& c, const v1::Confinement& key, const Job& top, Reasons& reasons) {
  const Job* job = &top;
  size_t levels = 0;
  for (const Wait* wait = nullptr;
       job->stage() == Stage::kWaiting && (wait = c.waits.OpenOf(job->id())) != nullptr; ++levels) {
    const Job* child = Laggard(c, key, *wait);
    if (child == nullptr) break;
    job = child;
  }
  const auto add = [&](const Job& other, const std::string& note) {
    for (const std::string& reason : ExplainUnfinished(c, key, other)) {
      reasons.push_back(
          fmt::format("job {} ({}{}): {}", other.id(), other.type().name(), note, reason));
    }
  };
  if (levels > 0) add(*job, levels > 1 ? fmt::format(", {} levels down", levels) : "");
  if (job->stage() != Stage::kInLine) return;
  const Job* first = c.jobs.Find(c.jobs.sequences.Of(job->id()).Turn());
  if (first != nullptr && Owns(key, *first)) add(*first, "");
}

std::string ExplainFinished(const v1::Job& job) {
  switch (job.state()) {
    case v1::Job::SUCCEEDED:
      return fmt::format("succeeded on attempt {}{}", job.attempts(),
                         job.revision().empty() ? "" : ", at revision " + Escape(job.revision()));
    case v1::Job::FAILED:
      return job.errors().rbegin()->number() == 0
                 ? LastError(job)
                 : fmt::format("failed for good; attempt {} {}", job.attempts(), LastError(job));
    case v1::Job::SUPERSEDED:
      return fmt::format("job {} took its place", job.superseded_by());
    default:
      return job.cancelled_by().empty() ? "was cancelled"
                                        : "was cancelled by " + job.cancelled_by();
  }
}

}  // namespace

absl::StatusOr<v1::ExplainResponse> Explain(const Context& c, const v1::Confinement& key,
                                            const v1::ExplainRequest& request) {
  WEIR_ASSIGN_OR_RETURN(const v1::Job described, Show(c, key, request.id(), Detail::kNone));
  const bool owned = Allows(key, described.spec());
  Reasons reasons;
  const Job* job = c.jobs.Find(request.id());
  if (job == nullptr) {
    reasons.push_back(ExplainFinished(described));
    if (described.blocks_sequence()) reasons.push_back(ExplainBlocker(described));
    if (c.deletions.Has(request.id())) {
      reasons.emplace_back(
          "it is being deleted, and goes when its work and its children's has ended");
    } else if (described.has_replaced_by()) {
      const uint64_t newer = described.replaced_by();
      reasons.push_back(
          fmt::format("{} has the same key and is newer, so this one can't be retried",
                      newer == 0 ? "a job that has gone" : fmt::format("job {}", newer)));
    }
  } else if (!owned) {
    reasons.emplace_back("it is another tenant's job with the same key, and has not finished");
  } else {
    reasons = ExplainUnfinished(c, key, *job);
    ExplainBelow(c, key, *job, reasons);
    const Progress& progress = job->progress();
    if (progress.alone) {
      reasons.emplace_back("it gets a worker to itself, because a process that it shared has died");
    }
    const SlotsKey& serving = LaneOf(*job).type()->key();
    if (const std::string& asked = described.spec().revision();
        !asked.empty() && asked != serving.revision && !job->IsRunning()) {
      reasons.push_back(
          fmt::format("no worker has its revision {}, so it goes to the newest", Escape(asked)));
    }
    if (described.spec().fresh())
      reasons.emplace_back("it ignores what was cached before it began");
    if (described.spec().claims_added()) {
      reasons.emplace_back("a worker has added the claims that its task computes");
    }
    if (!job->IsRunning() && progress.ExpiresAt() < progress.deadline_at) {
      reasons.push_back("expires unless it starts by " + When(c, progress.ExpiresAt()));
    }
    if (progress.deadline_at != kNever) {
      reasons.push_back("expires unless it finishes by " + When(c, progress.deadline_at));
    }
  }
  if (owned) ExplainQueuedSignals(c, request.id(), reasons);
  if (owned && c.outputs.Has(request.id())) {
    reasons.push_back(fmt::format("it has output; read that with `weir output {}`", request.id()));
  }
  if (const std::optional<Redirect> redirect = c.jobs.RedirectOf(request.id()); redirect && owned) {
    reasons.push_back("it was redirected to " + Escape(redirect->to.host()));
  }
  if (const uint64_t failed = described.spec().failure_of(); failed != 0) {
    reasons.push_back(fmt::format("it is about the failure of job {}", failed));
  }
  v1::ExplainResponse response;
  response.set_state(described.state());
  response.mutable_reasons()->Add(reasons.begin(), reasons.end());
  return response;
}

absl::StatusOr<v1::ExplainHoldResponse> ExplainHold(const Context& c, const v1::Confinement& key,
                                                    const v1::ExplainHoldRequest& request) {
  const Worker* holder = c.workers.Find(request.instance());
  if (holder == nullptr || !holder->connection().request || !c.grants.TokensOf(*holder).empty() ||
      !MayActFor(c, key, *holder)) {
    return absl::NotFoundError("instance: no holder with this id is waiting");
  }
  const PermitRequest& wanted = *holder->connection().request;
  Reasons reasons;
  ExplainStore(c, reasons);
  ExplainClaims(c, key, {&Lanes::LaneOf(*wanted.needs), TicketOf(wanted)}, reasons);
  if (reasons.empty()) reasons.emplace_back(kAboutToStart);
  v1::ExplainHoldResponse response;
  response.mutable_reasons()->Add(reasons.begin(), reasons.end());
  return response;
}

}  // namespace weir::core
