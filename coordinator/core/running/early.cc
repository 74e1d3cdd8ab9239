#include "coordinator/core/running/early.h"

#include <algorithm>

#include "common/limits.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/running/grant.h"
#include "coordinator/core/running/release.h"
#include "coordinator/core/running/worker.h"

namespace weir::core {
namespace {

// A rate that was paid, or a breaker's probe, would be forgotten in a crash.
bool IsPlain(const Claim& claim) {
  return claim.bucket->settings().interval.count() == 0 && !claim.bucket->tripped();
}

bool MayHaveCandidates(const Context& c, Needs& needs) {
  const Lane& lane = Lanes::LaneOf(needs);
  return !c.lanes.IsOutdated(needs) && MaxBatchOf(*needs.type(), lane) == 1 && !lane.alone() &&
         lane.resources() == nullptr && std::ranges::all_of(lane.claims(), IsPlain);
}

// It could not be charged for a run that may never have happened.
bool IsOnLastAttempt(const Context& c, const Job& job) {
  return job.progress().failures + 1 >= MaxAttemptsOf(c, job);
}

void CountPermits(Context& c, const Grant& grant, int sign) {
  for (const Permit& permit : c.permits.Of(grant.token())) {
    c.candidates.Count(grant.worker()->connection().stream, permit.bucket->timer.id(),
                       sign * int64_t{permit.weight});
  }
}

void HoldPermits(Context& c, Grant& grant) {
  for (const Claim& claim : LaneOf(*c.jobs.Find(grant.FirstJobId())).claims()) {
    c.permits.AddStored(grant.token(), claim.bucket, claim.weight, /*probe=*/false);
  }
  c.grants.SetClaims(grant, ClaimsOf(c.permits.Of(grant.token())));
}

// Null unless the unknown worker has one for that job.
Grant* UnknownGrantOf(const Context& c, uint64_t job_id) {
  const Job* job = c.jobs.Find(job_id);
  Grant* grant = job != nullptr ? c.keys.Of(job->key()).grant : c.grants.LeftBy(job_id);
  const bool fits = grant != nullptr && grant->worker() != nullptr && IsUnknown(*grant->worker()) &&
                    grant->FirstJobId() == job_id;
  return fits ? grant : nullptr;
}

void Transfer(Context& c, Grant& old, Worker& worker, uint64_t token) {
  if (old.IsRunning()) HoldPermits(c, old);
  const std::span<const Permit> held = c.permits.Of(old.token());
  for (const Permit& permit : std::vector(held.begin(), held.end())) {
    c.permits.AddStored(token, permit.bucket, permit.weight, permit.probe);
  }
  c.permits.FreeAll(old.token());
  GrantTerms terms = old.terms();
  if (old.IsRunning()) terms.timeout_at = TimeoutAt(c, *c.jobs.Find(old.FirstJobId()));
  Grant& grant = c.grants.Add(token, worker, std::move(terms), ClaimsOf(c.permits.Of(token)));
  if (!old.IsRunning()) c.grants.Stop(grant, old.stop_reason());
  c.grants.timers.Set(grant, old.IsRunning() ? grant.terms().timeout_at : c.now() + kStuckAfter);
  const Digest& key = grant.jobs()[0].key;
  if (Job* follow_up = c.keys.SetGrant(key, grant).waiting) c.keys.SetWaiting(key, *follow_up);
  c.grants.Remove(old);
}

void Hear(Context& c, const Worker& taker, bool lost) {
  const bool any_lost = lost || c.candidates.lost();
  c.candidates.Hear(taker.instance(), lost);
  Worker* unknown = c.workers.Find("");
  if (c.candidates.HasUnheard() || unknown == nullptr) return;
  RemoveWorker(c, *unknown, any_lost ? v1::Attempt::LOST : v1::Attempt::HANDED_BACK,
               "the coordinator was lost, and so was a worker that may have been given this job");
}

}  // namespace

void NoteRelease(Context& c, const Grant& grant) {
  if (!grant.worker()->connection().names_jobs) return;
  CountPermits(c, grant, -1);
  if (!grant.IsRunning() || grant.jobs().size() != 1) return;
  if (c.now() >= grant.terms().granted_at + kQuickJob) return;
  Needs& needs = c.jobs.Find(grant.FirstJobId())->needs();
  if (MayHaveCandidates(c, needs))
    c.candidates.NoteQuick(grant.worker()->connection().stream, needs);
}

bool NoteGrant(Context& c, const Grant& grant, const Job& job) {
  const CallId stream = grant.worker()->connection().stream;
  CountPermits(c, grant, +1);
  const auto covered = [&](const Claim& claim) {
    return c.candidates.Cover(stream, claim.bucket->timer.id());
  };
  return c.candidates.Allow(stream, job.id(), grant.token()) && MayHaveCandidates(c, job.needs()) &&
         std::ranges::all_of(LaneOf(job).claims(), covered) && !IsOnLastAttempt(c, job);
}

void ListCandidates(Context& c) {
  c.candidates.Store(
      [&](std::vector<Candidates::Busy>& lanes, const std::map<CallId, Time>& streams) {
        Candidates::List list;
        if (c.stopping) return list;
        for (const auto& [stream, until] : streams) {
          if (const Worker* worker = c.workers.OnStream(stream)) list.takers.push_back(worker);
        }
        for (Candidates::Busy& busy : lanes) {
          // A list must last through its own commit and the next, and leave room for the pace to
          // rise.
          busy.pace = std::max(std::exchange(busy.ended, 0), busy.pace * 3 / 4);
          size_t wanted = std::min(8 + 4 * busy.pace, kMaxCandidates / lanes.size());
          if (!MayHaveCandidates(c, *busy.needs)) continue;
          for (const Ticket& ticket : Lanes::LaneOf(*busy.needs).tickets()) {
            if (wanted-- == 0) break;
            list.jobs.push_back(ticket.id);
          }
        }
        return list;
      });
}

void WithholdCandidates(Context& c, std::span<const uint64_t> jobs) {
  for (const uint64_t id : jobs) {
    Job* job = c.jobs.Find(id);
    // Format 1's release knows nothing of candidates, and may have been the last to write.
    if (job == nullptr || job->State() == v1::Job::WAITING ||
        c.keys.Of(job->key()).grant != nullptr)
      continue;
    Grant& grant = c.grants.Add(c.meta.NewToken(), c.workers.AddStored("", "unknown", 0),
                                {.jobs = {{id, job->key()}},
                                 .upstream = Lanes::UpstreamOf(job->needs()),
                                 .granted_at = c.now(),
                                 .timed_from = c.now()},
                                {});
    SetStage(c, *job, Stage::kRunning);
    c.keys.SetGrant(job->key(), grant);
  }
}

void ClaimCandidates(Context& c, Worker& worker, const Caller& caller, const v1::Hello& hello) {
  const std::optional<uint64_t> after = c.candidates.Unheard(worker.instance());
  if (!after) return;
  for (int i = 0; i < hello.held_jobs_size(); ++i) {
    const uint64_t token = hello.held(i);
    Grant* grant = UnknownGrantOf(c, hello.held_jobs(i));
    if (grant == nullptr || token <= *after || token >= grant->token() ||
        c.grants.Find(token) != nullptr || !Owns(c, caller.confinement(), *grant)) {
      continue;
    }
    Transfer(c, *grant, worker, token);
  }
  Hear(c, worker, /*lost=*/false);
}

void GiveUpOn(Context& c, Worker& worker, Ending ending) {
  if (c.candidates.Unheard(worker.instance())) Hear(c, worker, ending == v1::Attempt::LOST);
  if (!IsUnknown(worker)) return;
  for (const uint64_t token : absl::btree_set<uint64_t>(c.grants.TokensOf(worker))) {
    Grant& grant = *c.grants.Find(token);
    if (!grant.IsRunning() || !IsOnLastAttempt(c, *c.jobs.Find(grant.FirstJobId()))) continue;
    Release(c, grant, v1::Attempt::HANDED_BACK, "");
  }
}

void HoldPermitsIfUnknown(Context& c, Grant& grant) {
  if (IsUnknown(*grant.worker())) HoldPermits(c, grant);
}

}  // namespace weir::core
