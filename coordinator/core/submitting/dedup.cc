#include "coordinator/core/submitting/dedup.h"

#include <algorithm>
#include <unordered_set>

#include "common/text.h"
#include "coordinator/core/jobs/demand.h"
#include "coordinator/core/jobs/describe.h"
#include "coordinator/core/jobs/finish.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/jobs/turns.h"
#include "coordinator/core/state/confinement.h"
#include "coordinator/core/submitting/sharing.h"

namespace weir::core {
namespace {

using v1::Answer;

bool HasSameAfter(const v1::JobSpec& a, const v1::JobSpec& b) {
  const auto set_of = [](const v1::JobSpec& spec) {
    return std::set<uint64_t>(spec.after().begin(), spec.after().end());
  };
  return a.even_if_failed() == b.even_if_failed() && set_of(a) == set_of(b);
}

void AwaitAfter(Context& c, uint64_t id, const v1::JobSpec& spec) {
  store::WaitRecord terms;
  terms.set_size(spec.after_size());
  terms.set_even_if_failed(spec.even_if_failed());
  Wait& wait = c.waits.Open({id, 0}, std::move(terms));
  for (const uint64_t earlier : spec.after()) c.waits.Link(wait, earlier);
  c.memory.used += Memory::kLinkBytes * spec.after_size();
}

// One submission on its way in.
class Arrival {
 public:
  Arrival(Context& context, const Submission& submission, const Handle<Needs>& needs, Sender sender,
          Answer& answer)
      : c_(context),
        new_(submission),
        needs_(needs),
        sender_(sender),
        answer_(answer),
        type_(*needs->type()),
        settings_(type_.settings()) {
    if (new_.uses_pipelines) spec_ = std::make_unique<v1::JobSpec>(SpecIn(new_.spec.row));
    if (!HasKeys()) return;
    SeparateJobs(c_, type_, new_);
    unfinished_ = UnfinishedJobOf(c_, new_.key);
    const bool own_key = unfinished_ != nullptr && IsSender(*unfinished_);
    const bool just_joins = unfinished_ != nullptr && !Replaces() && new_.version.empty();
    if (own_key || !just_joins) memory_ = RecallKey(c_, *needs_, new_);
    if (!own_key || (!sender_.calls && AsksForSameResult(*unfinished_))) return;
    follows_ = unfinished_;
    if (!Replaces()) unfinished_ = UnfinishedJobOf(c_, FollowUpKey(follows_->id()));
  }

  absl::Status Submit(std::unordered_set<std::string>& accepted) {
    if (follows_ != nullptr && sender_.calls) {
      return Error(Code::kFailedPrecondition,
                   "key: job {} would wait for its own follow-up; submit it without waiting",
                   follows_->id());
    }
    WEIR_RETURN_IF_ERROR(CheckSameSequence());
    WEIR_RETURN_IF_ERROR(CheckSenderLacksTurn());
    if (memory_ && !new_.version.empty() && memory_->version == new_.version && IsFreshEnough() &&
        (follows_ == nullptr || follows_->id() != memory_->job_id) &&
        (!sender_.parent || c_.jobs.Exists(memory_->job_id))) {
      const Job* newest = c_.jobs.Find(memory_->job_id);
      if (newest != nullptr && !sender_.on_demand) Pin(c_, newest->id());
      return newest != nullptr ? SetAnswer(Answer::UNCHANGED, *newest)
                               : SetAnswer(Answer::UNCHANGED, memory_->job_id, memory_->state);
    }
    if (unfinished_ != nullptr && !Replaces()) return Join(*unfinished_);
    if (unfinished_ != nullptr && !unfinished_->IsRunning()) {
      WEIR_RETURN_IF_ERROR(CheckTakeOver(*unfinished_));
      return CanReplace(*unfinished_) ? Replace(*unfinished_)
                                      : Supersede(*unfinished_, c_.meta.NewJobId());
    }
    if (IsCached()) return SetAnswer(Answer::CACHED, memory_->job_id, v1::Job::SUCCEEDED);
    if (settings_.cooldown > Duration::zero() && (!new_.keyless || !new_.cooldown_name.empty()))
      return CreateAfterCooldown(accepted);
    WEIR_RETURN_IF_ERROR(CheckRoom());
    return SetAnswer(Answer::CREATED, Create(c_.meta.NewJobId(), {}));
  }

  bool AnswerFromCache() {
    return unfinished_ == nullptr && IsCached() &&
           SetAnswer(Answer::CACHED, memory_->job_id, v1::Job::SUCCEEDED).ok();
  }

  absl::Status Retry(uint64_t id, bool from_start) {
    const FinishedJob finished = c_.jobs.Finished(id).value();
    const std::optional<Spot> kept = LoadSpot(id, finished.record);
    const uint64_t newest = memory_ ? memory_->job_id : 0;
    // A job that holds up a sequence may outlast its key's record.
    if (Replaces() && newest != id &&
        (newest != 0 || !kept || c_.jobs.HistoryOf(id).replaced_by() != 0)) {
      return Error(Code::kFailedPrecondition,
                   "job {} is not the newest job of its key; submit it again if it should run", id);
    }
    if (kept && unfinished_ != nullptr && !IsBehind(*unfinished_, *kept)) {
      return Error(Code::kFailedPrecondition,
                   "job {} holds up its sequence, and {} has the same key; cancel one of them", id,
                   NameOf(*unfinished_));
    }
    WEIR_RETURN_IF_ERROR(CheckSameSequence());
    if (unfinished_ != nullptr && !kept && !Replaces()) return Join(*unfinished_);
    earlier_ = finished.progress;
    place_ = kept ? kept->place : 0;
    const bool takes_over = unfinished_ != nullptr && !unfinished_->IsRunning();
    // The queue may be full of the jobs that it holds up.
    if (!kept) WEIR_RETURN_IF_ERROR(takes_over ? CheckTakeOver(*unfinished_) : CheckRoom());
    if (takes_over && !kept && CanReplace(*unfinished_)) return Replace(*unfinished_);
    if (from_start && earlier_.resumed) {
      if (earlier_.waits >= kMaxWaits) return Invalid("from_start: the job has waited too often");
      c_.waits.Restart({id, ++earlier_.waits});
    }
    c_.jobs.DropVerdict(id);
    from_start ? c_.outputs.Delete(id) : c_.outputs.Rewind(id);
    retried_ = true;
    if (takes_over) return Supersede(*unfinished_, id);
    return SetAnswer(Answer::CREATED, Create(id, {}));
  }

 private:
  absl::Status SetAnswer(Answer::Outcome outcome, uint64_t id, v1::Job::State state) {
    answer_.set_outcome(outcome);
    answer_.set_id(id);
    answer_.set_state(state);
    if (outcome != Answer::CREATED && IsConfinedToTenant() && IsOfOtherTenant(id))
      c_.guests.Add(id, type_.name(), needs_->tenant()->name());
    return absl::OkStatus();
  }
  absl::Status SetAnswer(Answer::Outcome outcome, const Job& job) {
    if (outcome != Answer::CREATED) c_.jobs.NoteResubmitted(job);
    return SetAnswer(outcome, job.id(), job.State());
  }

  bool IsConfinedToTenant() const { return new_.confined_to_tenant || HasTenants(*sender_.key); }
  bool IsOfOtherTenant(uint64_t id) const {
    if (new_.by_tenant || (needs_->tenant() == nullptr && c_.tenant_index.IsEmpty())) return false;
    const std::optional<std::string> tenant = TenantOfJob(c_, id);
    return tenant && *tenant != needs_->TenantName();
  }

  std::string NameOf(const Job& job) const {
    return IsOfOtherTenant(job.id()) ? "a job" : fmt::format("job {}", job.id());
  }

  bool IsBehind(const Job& job, const Spot& spot) const {
    if (!job.progress().in_sequence || job.IsRunning()) return false;
    const Spot own = c_.jobs.sequences.SpotOf(job.id());
    return own.sequence == spot.sequence && own.place > spot.place;
  }

  // One key's jobs wait for each other and take each other's place, which two orders can't allow.
  absl::Status CheckSameSequence() const {
    for (const Job* job : {unfinished_, follows_}) {
      if (job == nullptr) continue;
      const bool same = job->progress().in_sequence
                            ? new_.sequence == c_.jobs.sequences.Of(job->id()).name()
                            : !new_.sequence;
      if (same) continue;
      return Error(
          Code::kFailedPrecondition,
          "sequence: {} has the same key and another sequence; give this one a key of its own",
          NameOf(*job));
    }
    return absl::OkStatus();
  }

  absl::Status CheckSenderLacksTurn() const {
    if (!new_.sequence || (!sender_.parent && !sender_.calls)) return absl::OkStatus();
    const Sequence* sequence = c_.jobs.sequences.Find(*new_.sequence);
    if (sequence == nullptr || sequence->Turn() == 0) return absl::OkStatus();
    if (sender_.parent && c_.waits.OpenOf(sequence->Turn()) != nullptr &&
        IsWithinTurn(c_, *sequence, SpecIn(new_.spec.row).parent())) {
      return Invalid(
          "sequence: a child can't use the sequence of a job above it, which waits for it");
    }
    for (const uint64_t token : sender_.within) {
      const Grant* grant = c_.grants.Find(token);
      if (grant == nullptr) continue;
      for (const Covered& covered : grant->jobs()) {
        if (!IsWithinTurn(c_, *sequence, covered.job_id)) continue;
        return Error(Code::kFailedPrecondition,
                     "sequence: the job could not start until its caller has finished; submit it "
                     "without waiting");
      }
    }
    return absl::OkStatus();
  }

  bool IsSender(const Job& job) const {
    const Grant* grant = sender_.within.empty() ? nullptr : c_.keys.Of(job.key()).grant;
    if (grant == nullptr || grant->Covering(job.key()).job_id != job.id()) return false;
    // After a restart, the token of an early grant is known only once its worker is back.
    return std::ranges::count(sender_.within, grant->token()) > 0 ||
           (grant->worker() != nullptr && IsUnknown(*grant->worker()));
  }
  // As a page that links to itself does. A follow-up would do so too, without end.
  bool AsksForSameResult(const Job& job) const {
    if (!memory_ || memory_->job_id != job.id() || NotBefore() > c_.now()) return false;
    return memory_->version == new_.version &&
           (!new_.version.empty() ||
            (!new_.payload_digest.empty() && memory_->payload_digest == new_.payload_digest));
  }

  bool HasKeys() const { return !new_.keyless && settings_.on_duplicate != v1::TypeConfig::ALLOW; }
  bool Replaces() const {
    return !new_.keyless && settings_.on_duplicate == v1::TypeConfig::REPLACE;
  }

  bool HasAfter() const { return spec_ && !spec_->after().empty(); }

  Time NotBefore() const {
    const Time delayed = new_.delay > Duration::zero() ? c_.now() + new_.delay : Time();
    if (!spec_ || !spec_->has_at()) return delayed;
    return std::max(delayed, c_.meta.FromWall(FromProto(spec_->at())));
  }

  Time DeadlineAt() const {
    const Duration deadline =
        spec_ && spec_->has_deadline() ? FromProto(spec_->deadline()) : kForever;
    return deadline < kForever ? c_.now() + deadline : kNever;
  }
  Time ExpiresAt() const {
    const Duration expires = new_.expires.value_or(settings_.expires);
    return expires < kForever ? c_.now() + expires : kNever;
  }
  Time QuietAt(Time submitted_at) const {
    if (settings_.debounce == Duration::zero()) return {};
    return std::min(c_.now() + settings_.debounce, submitted_at + settings_.max_delay);
  }

  // Parents may fill a queue, and can't leave it until their children have run.
  bool IsFull(uint64_t jobs, uint64_t most) const {
    return jobs >= most &&
           (!sender_.parent || jobs - most >= std::max<uint64_t>(most, kMaxChildren));
  }

  static absl::Status FullError(const std::string& who, uint64_t jobs) {
    return Error(Code::kResourceExhausted,
                 "{} has {} unfinished, its limit; retry later or raise max_queued", who,
                 Count(jobs, "job"));
  }

  absl::Status CheckRoomOfTenant() const {
    const Tenant* tenant = needs_->tenant();
    if (tenant == nullptr || !IsFull(tenant->unfinished(), tenant->settings().max_queued))
      return absl::OkStatus();
    ++c_.tenants.refusals;
    return FullError("tenant " + Quote(tenant->name()), tenant->unfinished());
  }

  // Children are held back instead, in pipelines/children.cc.
  absl::Status CheckMemory() const {
    if (sender_.parent) return absl::OkStatus();
    return c_.CheckMemory("jobs", c_.jobs.size(), c_.memory.floors.jobs);
  }

  absl::Status CheckRoom() const {
    WEIR_RETURN_IF_ERROR(CheckRoomOfTenant());
    const bool hides_counts = IsConfinedToTenant();
    if (IsFull(type_.Unfinished(), settings_.max_queued)) {
      return FullError("type " + Quote(type_.name()),
                       hides_counts ? settings_.max_queued : type_.Unfinished());
    }
    if (!IsFull(c_.jobs.size(), c_.config->max_queued())) return CheckMemory();
    return FullError("the coordinator", hides_counts ? c_.config->max_queued() : c_.jobs.size());
  }

  // For taking the place of a job that is not running.
  absl::Status CheckTakeOver(const Job& job) const {
    if (job.needs().tenant() != needs_->tenant()) WEIR_RETURN_IF_ERROR(CheckRoomOfTenant());
    const bool may_grow = HasAfter() || needs_->bytes().size() > job.needs().bytes().size();
    return may_grow ? CheckMemory() : absl::OkStatus();
  }

  absl::Status Join(Job& job) {
    if (HasAfter() != job.progress().has_after ||
        (HasAfter() && !HasSameAfter(*spec_, c_.jobs.specs.Fields(job.id()).value()))) {
      return Error(Code::kFailedPrecondition,
                   "after: {} has the same key and another `after`; give this one a key of its own",
                   NameOf(job));
    }
    if (spec_ || &job.needs() != needs_.get()) Refresh(job);
    Progress merged = job.progress();
    merged.deadline_at = std::max(merged.deadline_at, DeadlineAt());
    merged.on_demand = merged.on_demand && sender_.on_demand;
    merged.priority = std::max(merged.priority, new_.priority);
    // A retry's backoff stands, or a storm of duplicates would burn the job's attempts at once.
    if (merged.attempts == 0 && !merged.resumed && !job.IsRunning()) {
      if (merged.not_before > c_.now())
        merged.not_before = std::min(merged.not_before, NotBefore());
      merged.expires_at = std::max(merged.expires_at, ExpiresAt());
      merged.quiet_at = QuietAt(merged.submitted_at);
    }
    if (merged == job.progress()) return SetAnswer(Answer::DUPLICATE, job);

    const bool waiting = !job.IsRunning();
    if (waiting && merged.priority != job.progress().priority) SetStage(c_, job, Stage::kUnplaced);
    c_.jobs.Update(job, merged);
    waiting ? Place(c_, job) : SetStage(c_, job, Stage::kRunning);
    return SetAnswer(Answer::DUPLICATE, job);
  }

  // The job comes to ask what the submission that joins it does: to be fresh, and unless it has
  // begun, for the newest revision.
  void Refresh(Job& job) {
    const std::string& asked = Lanes::AskedRevision(*needs_);
    const bool revises = asked != Lanes::AskedRevision(job.needs()) && !job.IsRunning() &&
                         !job.progress().resumed && WantedRevision(asked) == WantedRevision("");
    if (!revises && FreshSince() == 0) return;
    v1::JobSpec spec = c_.jobs.specs.Whole(job.id());
    if (!revises && spec.fresh_since() >= FreshSince()) return;
    if (revises) spec.set_revision(asked);
    spec.set_fresh_since(std::max(spec.fresh_since(), FreshSince()));
    spec.set_fresh(spec.fresh_since() != 0);
    c_.jobs.specs.Add(job.id(), StoredSpec::Of(spec));
    if (revises) UpdateLane(c_, job, /*needs_changed=*/true);
  }

  std::string WantedRevision(const std::string& asked) const {
    return c_.lanes.WantedRevision(type_.name(), std::string(needs_->TenantName()), asked);
  }

  int64_t FreshSince() const { return spec_ ? spec_->fresh_since() : 0; }
  // Of what is remembered.
  bool IsFreshEnough() const {
    return FreshSince() == 0 || ToMicros(memory_->finished_at) > FreshSince();
  }

  // A checkpoint and a wait belong to the payload that they were made for. Where tenants share
  // keys, a job also stays its tenant's, who could otherwise no longer see it.
  bool CanReplace(const Job& job) const {
    if (job.needs().tenant() != needs_->tenant()) return false;
    if (c_.signals.mailboxes().contains(job.id())) return false;  // They are about the old payload.
    // The new payload must not pass what was submitted before it.
    if (job.progress().in_sequence) {
      const Sequence& sequence = c_.jobs.sequences.Of(job.id());
      if (!sequence.EndsWith(job.id()) || sequence.HasFailure() ||
          job.progress().skip_failed != new_.skip_failed) {
        return false;
      }
    }
    return !job.progress().InPipeline() && !HasAfter() && !earlier_.InPipeline();
  }

  absl::Status Supersede(Job& job, uint64_t id) {
    const Progress old = job.progress();
    sender_.on_demand &= old.on_demand;
    Finish(c_, job, old, {.state = v1::Job::SUPERSEDED, .superseded_by = id});
    return SetAnswer(Answer::CREATED, Create(id, old.cool_at));
  }

  absl::Status Replace(Job& job) {
    SetStage(c_, job, Stage::kUnplaced);
    c_.slots.Forget(job.id());
    const Progress& old = job.progress();
    sender_.on_demand &= old.on_demand;
    c_.jobs.Replace(job, needs_, Begin(job.id(), old.submitted_at, old.cool_at), new_.spec);
    Place(c_, job);
    return SetAnswer(Answer::REPLACED, job);
  }

  bool IsCached() const {
    if (!memory_ || memory_->state != v1::Job::SUCCEEDED || new_.payload_digest.empty() ||
        memory_->payload_digest != new_.payload_digest || memory_->version != new_.version ||
        memory_->finished_at + settings_.cache_for <= c_.now() || !IsFreshEnough()) {
      return false;
    }
    const std::optional<FinishedJob> job = c_.jobs.Finished(memory_->job_id);
    return job && job->record.revision() == WantedRevision(Lanes::AskedRevision(*needs_));
  }

  absl::Status CreateAfterCooldown(std::unordered_set<std::string>& accepted) {
    const Time now = c_.now();
    const std::string& name = new_.cooldown_name.empty() ? new_.key_name : new_.cooldown_name;
    const std::optional<Cooldown> last = RecallCooldown(c_, *needs_, name);
    Time start = now;
    if (last && !accepted.contains(name)) {
      // A time in the future is that of delayed jobs, which this one goes with.
      const Time at = last->accepted_at;
      start = at > now ? at : std::max(now, at + settings_.cooldown);
    }
    const bool skipped = start > now && settings_.on_duplicate != v1::TypeConfig::REPLACE &&
                         !sender_.parent && follows_ == nullptr;
    WEIR_RETURN_IF_ERROR(skipped ? absl::OkStatus() : CheckRoom());
    if (start > now) *answer_.mutable_time_left() = ToProto(start - now);
    if (skipped) return SetAnswer(Answer::COOLDOWN, last->job_id, StateOf(c_, last->job_id));
    const Job& job = Create(c_.meta.NewJobId(), start);
    c_.key_records.StartCooldown(type_, name, {job.id(), start});
    if (start == now) accepted.insert(name);
    return SetAnswer(Answer::CREATED, job);
  }

  Job& Create(uint64_t id, Time cool_at) {
    // Without keys, a job waits only for its own earlier attempt.
    Digest key = HasKeys() ? new_.key : Digest{0, id};
    if (follows_ != nullptr && !Replaces()) {
      key = FollowUpKey(follows_->id());
      Progress progress = follows_->progress();
      progress.has_follow_up = true;
      c_.jobs.Update(*follows_, progress);
    }
    if (new_.sequence && place_ == 0) place_ = retried_ ? c_.meta.NewJobId() : id;
    Job& job = c_.jobs.Add(id, key, needs_, Begin(id, c_.now(), cool_at), new_.spec,
                           {new_.sequence.value_or(Digest()), place_});
    c_.memory.used += Memory::kJobBytes;
    if (new_.sequence && retried_) RejoinSequence(job);
    const bool reopened =
        earlier_.InPipeline() && !job.progress().reopens && ReopenWait(c_, {id, earlier_.waits});
    if (!reopened && HasAfter() && !earlier_.resumed) AwaitAfter(c_, id, *spec_);
    if (earlier_.resumed) UpdateLane(c_, job);
    Place(c_, job);
    return job;
  }

  void RejoinSequence(Job& job) {
    // Some waits may not have had its last outcome yet, and so are still for it.
    c_.waits.VisitWaiting(job.id(), [&](uint64_t above) {
      c_.waits.cycles.OnLink(*c_.waits.OpenOf(above), job);
      return true;
    });
    // Its children must not run before its turn.
    Progress progress = job.progress();
    progress.reopens = progress.waits > 0 && !c_.jobs.sequences.HasTurn(job.id());
    c_.jobs.Update(job, progress);
  }

  // Makes job `id` its key's newest, and returns its progress before any attempt.
  Progress Begin(uint64_t id, Time submitted_at, Time cool_at) {
    // Under REPLACE even a blank record tells which job is the newest, and so may be retried.
    const bool remembered = HasKeys() && (memory_ || Replaces() || follows_ != nullptr ||
                                          !new_.version.empty() || !new_.payload_digest.empty());
    if (Replaces() && memory_ && memory_->job_id != id &&
        (memory_->state == v1::Job::FAILED || memory_->state == v1::Job::CANCELLED)) {
      c_.jobs.SetReplaced(memory_->job_id, id);
    }
    if (remembered) {
      c_.key_records.Open(
          type_, new_.key_name,
          {.job_id = id,
           .version = new_.version,
           .memo = memory_ ? std::move(memory_->memo) : "",
           .payload_digest = new_.payload_digest,
           .tenant =
               new_.by_tenant ? std::nullopt : std::optional<std::string>(needs_->TenantName())});
    }
    return {.submitted_at = submitted_at,
            .not_before = NotBefore(),
            .quiet_at = QuietAt(submitted_at),
            .cool_at = cool_at,
            .expires_at = ExpiresAt(),
            .deadline_at = DeadlineAt(),
            .priority = new_.priority,
            .waits = earlier_.waits,
            .remembered = remembered,
            .own_timeout = new_.own_timeout,
            .has_after = HasAfter(),
            .resumed = earlier_.resumed,
            .spawned = sender_.parent || earlier_.spawned,
            .on_demand = sender_.on_demand,
            .by_tenant = new_.by_tenant,
            .retried = retried_,
            .in_sequence = new_.sequence.has_value(),
            .keyless = new_.keyless,
            .skip_failed = new_.skip_failed};
  }

  Context& c_;
  const Submission& new_;
  const Handle<Needs>& needs_;
  Sender sender_;
  Answer& answer_;
  const Type& type_;
  const TypeSettings& settings_;
  Job* unfinished_ = nullptr;
  Job* follows_ = nullptr;  // The job that submits its own key.
  std::optional<KeyMemory> memory_;
  std::unique_ptr<v1::JobSpec> spec_;  // Only if it uses pipelines.
  Progress earlier_;                   // Of a job that is retried.
  uint64_t place_ = 0;                 // In its sequence.
  bool retried_ = false;
};

}  // namespace

absl::Status Deduplicate(Context& c, const Submission& submission, const Handle<Needs>& needs,
                         Sender sender, std::unordered_set<std::string>& accepted, Answer& answer) {
  return Arrival(c, submission, needs, sender, answer).Submit(accepted);
}

bool AnswerFromCache(Context& c, const Submission& submission, const Handle<Needs>& needs,
                     Sender sender, Answer& answer) {
  return Arrival(c, submission, needs, sender, answer).AnswerFromCache();
}

absl::Status Requeue(Context& c, const Submission& submission, const Handle<Needs>& needs,
                     Sender sender, uint64_t id, bool from_start, Answer& answer) {
  return Arrival(c, submission, needs, sender, answer).Retry(id, from_start);
}

Job* UnfinishedJobOf(const Context& c, const Digest& key) {
  const auto [grant, waiting] = c.keys.Of(key);
  if (waiting != nullptr || grant == nullptr || !grant->IsRunning()) return waiting;
  const Covered& covered = grant->Covering(key);
  return covered.dropped ? nullptr : c.jobs.Find(covered.job_id);
}

}  // namespace weir::core
