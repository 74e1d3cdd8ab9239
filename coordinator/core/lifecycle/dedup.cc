#include "coordinator/core/lifecycle/dedup.h"

#include <algorithm>
#include <unordered_set>

#include "common/text.h"
#include "coordinator/core/lifecycle/place.h"

namespace weir::core {
namespace {

using v1::Answer;

// The key's newest unfinished job, or null.
Job* UnfinishedJobOf(const Context& c, const Digest& key) {
  const auto [grant, waiting] = c.keys.Of(key);
  if (waiting != nullptr || grant == nullptr || !grant->IsRunning()) return waiting;
  return c.jobs.Find(std::ranges::find(grant->jobs(), key, &Covered::key)->job_id);
}

// One submission on its way in.
class Arrival {
 public:
  Arrival(Context& context, const Submission& submission, const Handle<Needs>& needs,
          Answer& answer)
      : c_(context),
        new_(submission),
        needs_(needs),
        answer_(answer),
        type_(*needs->type()),
        settings_(type_.settings()) {
    if (!HasKeys()) return;
    unfinished_ = UnfinishedJobOf(c_, new_.key);
    const bool just_joins = unfinished_ != nullptr && !Replaces() && new_.version.empty();
    if (!just_joins) memory_ = c_.key_records.Read(type_, new_.key_name);
  }

  absl::Status Submit(std::unordered_set<std::string>& accepted) {
    if (memory_ && !new_.version.empty() && memory_->version == new_.version) {
      const Job* newest = c_.jobs.Find(memory_->job_id);
      return SetAnswer(Answer::UNCHANGED, memory_->job_id,
                       newest == nullptr ? memory_->state : newest->State());
    }
    if (unfinished_ != nullptr && !Replaces()) return Join(*unfinished_);
    if (unfinished_ != nullptr && !unfinished_->IsRunning()) return Replace(*unfinished_);
    if (std::optional<FinishedJob> cached = FromCache()) {
      answer_.set_result(std::move(cached->verdict.result));
      return SetAnswer(Answer::CACHED, memory_->job_id, v1::Job::SUCCEEDED);
    }
    if (settings_.cooldown > Duration::zero()) return CreateAfterCooldown(accepted);
    WEIR_RETURN_IF_ERROR(CheckRoom());
    return SetAnswer(Answer::CREATED, Create(c_.meta.NewJobId(), {}));
  }

  absl::Status Retry(uint64_t id) {
    const bool newest = memory_ && memory_->job_id == id;
    if (Replaces() && !newest) {
      return Error(Code::kFailedPrecondition,
                   "job {} is not the newest job of its key; submit it again if it should run", id);
    }
    if (unfinished_ != nullptr && !Replaces()) return Join(*unfinished_);
    if (unfinished_ != nullptr && !unfinished_->IsRunning()) return Replace(*unfinished_);
    WEIR_RETURN_IF_ERROR(CheckRoom());
    c_.jobs.DropVerdict(id);
    return SetAnswer(Answer::CREATED, Create(id, {}));
  }

 private:
  absl::Status SetAnswer(Answer::Outcome outcome, uint64_t id, v1::Job::State state) {
    answer_.set_outcome(outcome);
    answer_.set_id(id);
    answer_.set_state(state);
    return absl::OkStatus();
  }
  absl::Status SetAnswer(Answer::Outcome outcome, const Job& job) {
    return SetAnswer(outcome, job.id(), job.State());
  }

  bool HasKeys() const { return settings_.on_duplicate != v1::TypeConfig::ALLOW; }
  bool Replaces() const { return settings_.on_duplicate == v1::TypeConfig::REPLACE; }

  Time NotBefore() const { return new_.delay > Duration::zero() ? c_.now() + new_.delay : Time(); }
  Time ExpiresAt() const {
    const Duration expires = new_.expires.value_or(settings_.expires);
    return expires < kForever ? c_.now() + expires : kNever;
  }
  Time QuietAt(Time submitted_at) const {
    if (settings_.debounce == Duration::zero()) return {};
    return std::min(c_.now() + settings_.debounce, submitted_at + settings_.max_delay);
  }

  absl::Status CheckRoom() const {
    constexpr const char* kAdvice = "retry later or raise max_queued";
    if (type_.Unfinished() >= settings_.max_queued) {
      return Error(Code::kResourceExhausted, "type {} has {} unfinished, its limit; {}",
                   Quote(type_.name()), Count(type_.Unfinished(), "job"), kAdvice);
    }
    if (c_.jobs.size() < c_.config->max_queued()) return absl::OkStatus();
    return Error(Code::kResourceExhausted, "the coordinator has {} unfinished, its limit; {}",
                 Count(c_.jobs.size(), "job"), kAdvice);
  }

  absl::Status Join(Job& job) {
    Progress merged = job.progress();
    merged.priority = std::max(merged.priority, new_.priority);
    // A retry's backoff stands, or a storm of duplicates would burn the job's attempts at once.
    if (merged.attempts == 0 && !job.IsRunning()) {
      if (merged.not_before > c_.now())
        merged.not_before = std::min(merged.not_before, NotBefore());
      merged.expires_at = std::max(merged.expires_at, ExpiresAt());
      merged.quiet_at = QuietAt(merged.submitted_at);
    }
    if (merged == job.progress()) return SetAnswer(Answer::DUPLICATE, job);

    const bool waiting = !job.IsRunning();
    if (waiting && merged.priority != job.progress().priority) SetStage(c_, job, Stage::kUnplaced);
    c_.jobs.Update(job, merged);
    if (waiting) Place(c_, job);
    return SetAnswer(Answer::DUPLICATE, job);
  }

  absl::Status Replace(Job& job) {
    SetStage(c_, job, Stage::kUnplaced);
    c_.slots.Forget(job.id());
    const Progress& old = job.progress();
    c_.jobs.Replace(job, needs_, Begin(job.id(), old.submitted_at, old.cool_at), new_.spec);
    Place(c_, job);
    return SetAnswer(Answer::REPLACED, job);
  }

  std::optional<FinishedJob> FromCache() {
    if (!memory_ || memory_->state != v1::Job::SUCCEEDED || new_.payload_digest.empty() ||
        memory_->payload_digest != new_.payload_digest || memory_->version != new_.version ||
        memory_->finished_at + settings_.cache_for <= c_.now()) {
      return std::nullopt;
    }
    return c_.jobs.Finished(memory_->job_id);
  }

  absl::Status CreateAfterCooldown(std::unordered_set<std::string>& accepted) {
    const Time now = c_.now();
    const std::string name =
        new_.cooldown_key.empty() ? new_.key_name : ScopedRow(type_.name(), new_.cooldown_key);
    const std::optional<Cooldown> last = c_.key_records.ReadCooldown(name);
    Time start = now;
    if (last && !accepted.contains(name)) {
      // A time in the future is that of delayed jobs, which this one goes with.
      const Time at = last->accepted_at;
      start = at > now ? at : std::max(now, at + settings_.cooldown);
    }
    const bool skipped = start > now && !Replaces();
    WEIR_RETURN_IF_ERROR(skipped ? absl::OkStatus() : CheckRoom());
    if (start > now) *answer_.mutable_time_left() = ToProto(start - now);
    if (skipped) return SetAnswer(Answer::COOLDOWN, last->job_id, StateOf(last->job_id));
    const Job& job = Create(c_.meta.NewJobId(), start);
    c_.key_records.StartCooldown(type_, name, {job.id(), start});
    if (start == now) accepted.insert(name);
    return SetAnswer(Answer::CREATED, job);
  }

  v1::Job::State StateOf(uint64_t id) const {
    if (const Job* job = c_.jobs.Find(id)) return job->State();
    const std::optional<FinishedJob> finished = c_.jobs.Finished(id);
    return finished ? finished->verdict.state : v1::Job::STATE_UNSPECIFIED;
  }

  Job& Create(uint64_t id, Time cool_at) {
    // Without keys, a job waits only for its own earlier attempt.
    const Digest key = HasKeys() ? new_.key : Digest{0, id};
    Job& job = c_.jobs.Add(id, key, needs_, Begin(id, c_.now(), cool_at), new_.spec);
    Place(c_, job);
    return job;
  }

  // Makes job `id` its key's newest, and returns its progress before any attempt.
  Progress Begin(uint64_t id, Time submitted_at, Time cool_at) {
    // Under REPLACE even a blank record tells which job is the newest, and so may be retried.
    const bool remembered = HasKeys() && (memory_ || Replaces() || !new_.version.empty() ||
                                          !new_.payload_digest.empty());
    if (remembered) {
      c_.key_records.Open(type_, new_.key_name,
                          {.job_id = id,
                           .version = new_.version,
                           .memo = memory_ ? std::move(memory_->memo) : "",
                           .payload_digest = new_.payload_digest});
    }
    return {.submitted_at = submitted_at,
            .not_before = NotBefore(),
            .quiet_at = QuietAt(submitted_at),
            .cool_at = cool_at,
            .expires_at = ExpiresAt(),
            .priority = new_.priority,
            .remembered = remembered,
            .own_timeout = new_.own_timeout};
  }

  Context& c_;
  const Submission& new_;
  const Handle<Needs>& needs_;
  Answer& answer_;
  const Type& type_;
  const TypeSettings& settings_;
  Job* unfinished_ = nullptr;
  std::optional<KeyMemory> memory_;
};

}  // namespace

absl::Status Deduplicate(Context& c, const Submission& submission, const Handle<Needs>& needs,
                         std::unordered_set<std::string>& accepted, Answer& answer) {
  return Arrival(c, submission, needs, answer).Submit(accepted);
}

absl::Status Requeue(Context& c, const Submission& submission, const Handle<Needs>& needs,
                     uint64_t id, Answer& answer) {
  return Arrival(c, submission, needs, answer).Retry(id);
}

}  // namespace weir::core
