// The rules between the core's parts. Each part keeps its own, which its header states.
#include <algorithm>
#include <map>
#include <optional>
#include <unordered_map>

#include "coordinator/core/core.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/state/offer.h"

namespace weir::core {
namespace {

class Inspection {
 public:
  explicit Inspection(const Context& context) : c_(context) {}

  absl::Status Run() {
    for (const auto& [id, job] : c_.jobs.all()) Check(*job);
    for (const auto& [token, grant] : c_.grants.all()) Check(*grant);
    for (const auto& [id, wait] : c_.waits.live()) Check(*wait);
    for (const auto& [id, size] : c_.signals.mailboxes()) CheckMailbox(id, size);
    for (const auto& [name, sequence] : c_.jobs.sequences.all()) Check(*sequence);
    for (const auto& [instance, worker] : c_.workers.all()) Check(*worker);
    for (const auto& [name, type] : c_.types.all()) Check(*type);
    for (const auto& [name, pool] : c_.pools.all()) Check(*pool);
    for (const auto& [call, id] : c_.waiting_calls.job_of()) {
      Expect(c_.jobs.Find(id) != nullptr || c_.waiting_calls.to_follow.contains(id), "call", call,
             "waits for an unfinished job");
    }
    for (const Tenant* tenant : c_.tenants.Largest(SIZE_MAX)) unfinished_.try_emplace(tenant);
    for (const auto& [tenant, jobs] : unfinished_) Check(*tenant, jobs);
    Expect(c_.failures.empty(), "every failure", "", "is reported in its own commit");
    size_t scheduled = 0;
    for (const auto& [key, route] : c_.scheduler.routes()) {
      for (const Route::Part& part : route->Parts()) scheduled += part.tickets;
    }
    Expect(scheduled == tickets_, "the scheduler", "", "has only ready jobs' and holders' tickets");
    Expect(c_.jobs.sequences.jobs() == in_sequences_, "Sequences", "", "has only unfinished jobs");
    Expect(c_.keys.size() == keys_, "Keys", "", "has only the keys that are in use");
    Expect(c_.permits.size() == holding_, "Permits", "", "has only those of grants");
    Expect(c_.slots.retries() == retries_, "Slots", "", "remembers only unfinished jobs");
    Expect(c_.logs.size() == logs_, "LiveLogs", "", "has only those of running grants");
    return broken_;
  }

 private:
  void Expect(bool holds, const char* kind, const auto& name, const char* rule) {
    if (holds || !broken_.ok()) return;
    broken_ = Error(Code::kInternal, "it is not true that {} {} {}", kind, name, rule);
  }

  void CountQueued(const Lane& lane) {
    absl::InlinedVector<const Pool*, 2> pools;
    for (const Claim& claim : lane.claims()) {
      ++queued_[claim.bucket.get()];
      if (std::ranges::count(pools, &claim.bucket->pool()) > 0) continue;
      ++queued_[pools.emplace_back(&claim.bucket->pool())];
    }
  }

  void CheckBlobs(uint64_t id) {
    const auto expect_held = [&](Blobs::Role role, const v1::Blob& blob) {
      const std::optional<store::BlobRecord> record = c_.blobs.Read(blob.id());
      Expect(c_.blobs.Holds(id, role, blob.id()), "job", id, "holds the blobs that it refers to");
      Expect(record && record->state() == store::BlobRecord::READY && record->uses() > 0, "job", id,
             "refers only to blobs that are ready and count their uses");
    };
    const v1::JobSpec spec = c_.jobs.specs.Fields(id).value();
    if (spec.has_blob()) expect_held(Blobs::Role::kPayload, spec.blob());
    for (const v1::Blob& blob : c_.blobs.OfCheckpoint(id))
      expect_held(Blobs::Role::kCheckpoint, blob);
    const Wait* wait = c_.waits.OpenOf(id);
    for (uint32_t position = 0; wait != nullptr && position < wait->record().made(); ++position) {
      const store::Link link = c_.waits.ReadLink(wait->record(), position);
      if (link.has_result_blob()) expect_held(Blobs::Role::kOther, link.result_blob());
    }
  }

  void Check(const Job& job) {
    const auto expect = [&](bool holds, const char* rule) { Expect(holds, "job", job.id(), rule); };
    const Stage stage = job.stage();
    const Lane& lane = LaneOf(job);
    const Keys::Use key = c_.keys.Of(job.key());
    ++stages_[{&job.type(), stage}];
    tickets_ += stage == Stage::kReady ? 1 : 0;
    retries_ += c_.slots.IsRetry(job.id()) ? 1 : 0;
    keys_ += key.grant == nullptr ? 1 : 0;
    if (job.State() == v1::Job::QUEUED) CountQueued(lane);
    const Wait* wait = c_.waits.OpenOf(job.id());
    const bool in_line = job.progress().in_sequence && !c_.jobs.sequences.HasTurn(job.id());
    in_sequences_ += job.progress().in_sequence ? 1 : 0;
    expect((stage == Stage::kInLine) == in_line, "is in line exactly until its turn");
    expect(in_line ? wait == nullptr || wait->number() == 0 : !job.progress().reopens,
           "has children only in its turn");
    expect(in_line || (stage == Stage::kWaiting) == (wait != nullptr),
           "is waiting exactly while it has an open wait");
    const BatchGroup* group = Lanes::BatchGroupOf(job.needs());
    expect(
        (stage == Stage::kGathering) == (group != nullptr && group->gathering().contains(job.id())),
        "is listed exactly while it gathers");
    expect(!job.progress().resumed || lane.waits(), "goes only to a worker that can resume it");
    expect(job.progress().alone == lane.alone(), "is in a lane that runs alone if it does");
    expect(
        !job.progress().on_demand || c_.waits.IsAwaited(job.id()) ||
            c_.waiting_calls.HasAnyFor(job.id()) || c_.watchers.HasAnyFor(job.id()) ||
            c_.waits.HasFinished() ||
            std::ranges::count(c_.maybe_unwanted, job.id(), &std::pair<Time, uint64_t>::second) > 0,
        "is wanted, or may be cancelled");

    if (const Tenant* tenant = job.needs().tenant()) {
      ++unfinished_[tenant];
      with_shared_keys_[&job.type()] += job.progress().by_tenant ? 0 : 1;
      ++accounts_[{job.needs().account(), stage}];
    }
    expect(job.id() < c_.tenant_index.unindexed_below() ||
               c_.tenant_index.TenantOf(job.id()) == job.needs().TenantName(),
           "is indexed under its tenant");
    expect(stage != Stage::kUnplaced, "is placed");
    expect(c_.jobs.IsStored(job), "is stored as it is in memory");
    expect(lane.tickets().contains(TicketOf(job)) == (stage == Stage::kReady),
           "has a ticket exactly while it is ready");
    expect((lane.attempt_kind() != AttemptKind::kFirst) == c_.slots.IsRetry(job.id()),
           "is in a lane of retries if it is one");
    expect(
        !c_.lanes.IsOutdated(job.needs()) || job.id() > c_.lanes.moved_up_to.value_or(UINT64_MAX),
        "will leave its outdated lane");
    const SlotsKey& workers = lane.type()->key();
    expect(c_.lanes.IsOutdated(job.needs()) ||
               workers.revision == c_.revisions.Serving({workers.type, workers.tenant},
                                                        Lanes::AskedRevision(job.needs())),
           "is in a lane of the revision that serves it");
    expect(!c_.deletions.Has(job.id()), "has finished if it is being deleted");
    if (has_blobs_) CheckBlobs(job.id());
    if (job.IsRunning()) {
      expect(key.grant != nullptr && key.grant->IsRunning() &&
                 std::ranges::count(key.grant->jobs(), job.id(), &Covered::job_id) == 1,
             "is covered by the running grant that holds its key");
      return expect(job.timer.due() == job.progress().deadline_at, "has a timer for its deadline");
    }
    expect(key.waiting == &job, "is its key's waiting job");
    if (stage == Stage::kGathering) return expect(job.timer.due() != kNever, "will stop gathering");
    expect(stage == Stage::kScheduled || job.State() == v1::Job::WAITING ||
               (key.grant != nullptr || JobAheadOf(c_, job) != 0) == (stage == Stage::kBehindKey),
           "is behind its key exactly while a grant or another job holds that");
    const Time start_at = stage == Stage::kScheduled ? job.progress().StartAt() : kNever;
    expect(job.timer.due() == std::min(start_at, job.progress().ExpiresAt()),
           "has a timer for its start or its expiry");
  }

  void Check(const Sequence& sequence) {
    const auto expect = [&](bool holds, const char* rule) {
      Expect(holds, "the sequence of job", sequence.HeldBy(), rule);
    };
    const uint64_t stopping = sequence.stopping();
    const bool held = stopping != 0 || sequence.Blocker() != 0;
    expect(sequence.Turn() == 0 || !held, "gives the turn only to a job with nothing ahead of it");
    if (c_.jobs.sequences.HasDue()) return;
    expect(sequence.Turn() != 0 || held, "is in memory only while some job has it");
    expect(stopping == 0 || c_.grants.IsStopping(stopping) || c_.waits.HasLive(stopping),
           "waits only for work that may go on");
    if (sequence.Blocker() == 0) return;
    const std::optional<FinishedJob> blocker = c_.jobs.Finished(sequence.Blocker());
    expect(blocker && blocker->state() == v1::Job::FAILED && blocker->progress.in_sequence,
           "is blocked only by a failed job that has kept its place");
  }

  void Check(const Grant& grant) {
    const uint64_t token = grant.token();
    const auto expect = [&](bool holds, const char* rule) { Expect(holds, "grant", token, rule); };
    const bool lingers = grant.state() == GrantState::kLingering;
    const std::span<const Permit> permits = c_.permits.Of(token);
    holding_ += permits.empty() ? 0 : 1;
    keys_ += grant.jobs().size();
    for (const Permit& permit : permits) {
      used_[permit.bucket.get()] += permit.weight;
      used_[&permit.bucket->pool()] += permit.weight;
    }
    expect(
        lingers ? grant.worker() == nullptr : c_.grants.TokensOf(*grant.worker()).contains(token),
        "is its worker's until it lingers");
    expect(!lingers || (!permits.empty() && grant.timer.due() != kNever), "will stop lingering");
    expect(!grant.IsRunning() || grant.terms().timeout_at == kNever || grant.timer.due() != kNever,
           "has a timer for its timeout");
    expect(lingers || !grant.terms().alone || c_.grants.TokensOf(*grant.worker()).size() == 1,
           "has its worker to itself if it runs alone");
    size_t running = 0;
    for (const Covered& covered : grant.jobs()) {
      expect(c_.keys.Of(covered.key).grant == &grant, "holds its jobs' keys");
      const Job* job = c_.jobs.Find(covered.job_id);
      if (!grant.IsRunning() || covered.dropped) continue;
      expect(job != nullptr && job->IsRunning(), "has running jobs");
      if (job != nullptr && running++ > 0) ++sharing_[&job->type()];
    }
    expect(running > 0 || !grant.IsRunning() || grant.jobs().empty(), "is wanted");
    logs_ += grant.IsRunning() && c_.logs.Find(token) != nullptr ? 1 : 0;
  }

  void Check(const Worker& worker) {
    const auto expect = [&](bool holds, const char* rule) {
      Expect(holds, "worker", worker.name(), rule);
    };
    expect(worker.lease_ends_at() != kNever, "has a lease that will end");
    expect(
        std::max(worker.relies_on(), worker.connection().allowed_lease) <= c_.meta.stored_lease(),
        "can get no longer a lease than the stored one");
    expect(worker.connection().types.empty() ||
               c_.slots.FreeOf(worker.id()) == SlotUseOf(c_, worker).free,
           "offers its free slots");
    const std::optional<PermitRequest>& request = worker.connection().request;
    if (!request) return;
    const Lane& lane = Lanes::LaneOf(*request->needs);
    const bool free = SlotUseOf(c_, worker).free > 0;
    expect(lane.tickets().contains(TicketOf(*request)) == free, "has a ticket while it has a slot");
    expect(!c_.lanes.IsOutdated(*request->needs), "is in no outdated lane");
    if (!free) return;
    ++tickets_;
    CountQueued(lane);
  }

  void Check(const Wait& wait) {
    const auto expect = [&](bool holds, const char* rule) {
      Expect(holds, "the wait of job", wait.job_id(), rule);
    };
    expect(!wait.IsOpen() || c_.jobs.Find(wait.job_id()) != nullptr, "ends with its job");
    if (const Job* job = c_.jobs.Find(wait.job_id()); job && wait.IsOpen() && wait.IsForSignal())
      ++waiting_for_signal_[&job->type()];
    if (c_.waits.HasWork()) return;
    const bool held = c_.waits.held.TypeAwaitedBy(wait.job_id()) != nullptr;
    expect(!wait.IsOpen() || wait.IsForSignal() || wait.IsLinked() != held,
           "is either linked or held");
    if (wait.IsOpen() && wait.IsForSignal()) {
      const auto queued = c_.signals.QueuedFor(wait.job_id(), SIZE_MAX);
      expect(std::ranges::count(queued, wait.record().signal(), &Signals::Queued::name) == 0,
             "has taken any signal that is queued for it");
    }
    expect(!wait.IsOpen() || wait.left() > 0 || wait.timer.due() != kNever, "is for something");
    for (const uint64_t child : wait.pending()) {
      expect(child == 0 || c_.jobs.Find(child) != nullptr, "has had every outcome that there is");
    }
  }

  void CheckMailbox(uint64_t id, const Signals::Size& size) {
    if (c_.signals.IsClosed(id)) return;
    const std::optional<FinishedJob> job = c_.jobs.Finished(id);
    Expect(job ? KindOfJob(job->state()) != Retention::Kind::kSucceeded : c_.jobs.Exists(id),
           "the mailbox of job", id, "goes once that can never run again");
    uint64_t signals = 0;
    for (const Signals::Queued& each : c_.signals.QueuedFor(id, SIZE_MAX)) signals += each.count;
    Expect(signals == size.signals, "the mailbox of job", id, "counts its signals");
  }

  void Check(const Type& type) {
    Expect(type.waiting_for_signal == waiting_for_signal_[&type], "type", type.name(),
           "counts its jobs that wait for signals");
    Expect(type.sharing == sharing_[&type], "type", type.name(), "counts who shares a slot");
    Expect(type.with_shared_keys == with_shared_keys_[&type], "type", type.name(),
           "counts its tenants' jobs with shared keys");
    for (size_t i = 0; i < kStages; ++i) {
      const auto stage = static_cast<Stage>(i);
      Expect(type.Count(stage) == stages_[{&type, stage}], "type", type.name(), "counts its jobs");
    }
  }

  void Check(const Tenant& tenant, uint64_t jobs) {
    Expect(tenant.unfinished() == jobs, "tenant", tenant.name(), "counts its jobs");
    for (const auto& [type, account] : tenant.accounts()) {
      for (size_t i = 0; i < kStages; ++i) {
        const auto stage = static_cast<Stage>(i);
        Expect(account.Count(stage) == accounts_[{&account, stage}], "tenant", tenant.name(),
               "counts its jobs of each type");
      }
    }
  }

  void Check(const Pool& pool) {
    Expect(pool.used() == used_[&pool], "pool", pool.name(), "has in use what grants hold");
    Expect(pool.queued() == queued_[&pool], "pool", pool.name(), "counts what is queued");
    for (const auto& [key, bucket] : pool.buckets()) {
      const auto expect = [&, &key = key](bool holds, const char* rule) {
        Expect(holds, "the bucket of key", key, rule);
      };
      expect(!pool.spec().per_key || bucket->used() == used_[bucket.get()], "counts its permits");
      expect(bucket->queued() == queued_[bucket.get()], "counts what is queued");
    }
  }

  const Context& c_;
  const bool has_blobs_ = c_.blobs.Stats().count() > 0;
  absl::Status broken_;
  // What the parts' own totals should be. The last two are by pool and by bucket.
  size_t tickets_ = 0;
  size_t in_sequences_ = 0;
  size_t keys_ = 0;
  size_t holding_ = 0;
  size_t retries_ = 0;
  size_t logs_ = 0;
  std::map<const Type*, uint64_t> sharing_;
  std::map<const Type*, uint64_t> waiting_for_signal_;
  std::map<const Type*, uint64_t> with_shared_keys_;
  std::map<std::pair<const Type*, Stage>, uint64_t> stages_;
  std::map<const Tenant*, uint64_t> unfinished_;
  std::map<std::pair<const Account*, Stage>, uint64_t> accounts_;
  std::unordered_map<const void*, uint64_t> used_;
  std::unordered_map<const void*, uint64_t> queued_;
};

}  // namespace

absl::Status Core::CheckInvariants() const { return Inspection(*context_).Run(); }

}  // namespace weir::core
