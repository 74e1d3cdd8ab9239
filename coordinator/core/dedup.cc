#include "coordinator/core/dedup.h"

#include <tuple>

#include "common/text.h"
#include "coordinator/core/jobs.h"
#include "coordinator/core/keys.h"

namespace weir::core {
namespace {

using v1::Answer;

// One submission on its way in. It has the use of a lane, which it may pass to a job.
class Arrival {
 public:
  Arrival(State& state, Submission& submission, Lane& lane, Answer& answer)
      : s_(state),
        new_(submission),
        answer_(answer),
        lane_(&lane),
        type_(*lane.type),
        settings_(type_.settings) {
    if (!HasKeys()) return;
    unfinished_ = UnfinishedJobOf(s_, new_.key);
    const bool just_joins = unfinished_ != nullptr && !Replaces() && new_.version.empty();
    if (!just_joins) record_ = ReadKey(s_, type_, new_.key_row);
  }
  Arrival(const Arrival&) = delete;
  Arrival& operator=(const Arrival&) = delete;
  ~Arrival() {
    if (lane_ != nullptr) s_.lanes.Unuse(*lane_);
  }

  absl::Status Submit(absl::flat_hash_set<std::string>& accepted) {
    if (record_ && !new_.version.empty() && record_->version() == new_.version) {
      const Job* newest = FindJob(s_, record_->job_id());
      return Say(Answer::UNCHANGED, record_->job_id(),
                 newest == nullptr ? record_->state() : StateOf(*newest));
    }
    if (unfinished_ != nullptr && !Replaces()) return Join(*unfinished_);
    if (unfinished_ != nullptr && unfinished_->stage != Stage::kRunning)
      return Replace(*unfinished_);
    if (std::optional<store::JobRecord> cached = FromCache()) {
      answer_.set_result(std::move(*cached->mutable_result()));
      return Say(Answer::CACHED, record_->job_id(), v1::Job::SUCCEEDED);
    }
    if (settings_.cooldown > Duration::zero()) return CreateAfterCooldown(accepted);
    WEIR_RETURN_IF_ERROR(CheckRoom());
    return Say(Answer::CREATED, Create(s_.NewJobId(), {}));
  }

  absl::Status Retry(uint64_t id, Table from) {
    const bool newest = record_ && record_->job_id() == id;
    if (Replaces() && !newest) {
      return Error(Code::kFailedPrecondition,
                   "job {} is not the newest job of its key; submit it again if it should run", id);
    }
    if (unfinished_ != nullptr && !Replaces()) return Join(*unfinished_);
    if (unfinished_ != nullptr && unfinished_->stage != Stage::kRunning)
      return Replace(*unfinished_);
    WEIR_RETURN_IF_ERROR(CheckRoom());
    s_.records.Delete(from, NumberRow(id));
    return Say(Answer::CREATED, Create(id, {}));
  }

 private:
  absl::Status Say(Answer::Outcome outcome, uint64_t id, v1::Job::State state) {
    answer_.set_outcome(outcome);
    answer_.set_id(id);
    answer_.set_state(state);
    return absl::OkStatus();
  }
  absl::Status Say(Answer::Outcome outcome, const Job& job) {
    return Say(outcome, job.id, StateOf(job));
  }

  bool HasKeys() const { return settings_.on_duplicate != v1::TypeConfig::ALLOW; }
  bool Replaces() const { return settings_.on_duplicate == v1::TypeConfig::REPLACE; }

  Time NotBefore() const { return new_.delay > Duration::zero() ? s_.now + new_.delay : Time(); }
  Time ExpiresAt() const {
    const Duration expires = new_.expires.value_or(settings_.expires);
    return expires < kForever ? s_.now + expires : kNever;
  }
  Time QuietAt(const Job& job) const {
    if (settings_.debounce == Duration::zero()) return {};
    return std::min(s_.now + settings_.debounce, job.submitted_at + settings_.max_delay);
  }

  absl::Status CheckRoom() const {
    constexpr const char* kAdvice = "retry later or raise max_queued";
    if (type_.Unfinished() >= settings_.max_queued) {
      return Error(Code::kResourceExhausted, "type {} has {} unfinished, its limit; {}",
                   Quote(type_.name), Count(type_.Unfinished(), "job"), kAdvice);
    }
    if (s_.jobs.size() < s_.config->max_queued()) return absl::OkStatus();
    return Error(Code::kResourceExhausted, "the coordinator has {} unfinished, its limit; {}",
                 Count(s_.jobs.size(), "job"), kAdvice);
  }

  absl::Status Join(Job& job) {
    Job merged = job;
    merged.priority = std::max(job.priority, new_.priority);
    // A retry's backoff stands, or a storm of duplicates would burn the job's attempts at once.
    if (job.attempts == 0 && job.stage != Stage::kRunning) {
      if (job.not_before > s_.now) merged.not_before = std::min(job.not_before, NotBefore());
      merged.expires_at = std::max(job.expires_at, ExpiresAt());
      merged.quiet_at = QuietAt(job);
    }
    const auto fields = [](const Job& j) {
      return std::tie(j.priority, j.not_before, j.expires_at, j.quiet_at);
    };
    if (fields(merged) == fields(job)) return Say(Answer::DUPLICATE, job);

    const bool waiting = job.stage != Stage::kRunning;
    if (waiting && merged.priority != job.priority) Move(s_, job, Stage::kNowhere);
    std::tie(job.priority, job.not_before, job.expires_at, job.quiet_at) = fields(merged);
    if (waiting) Place(s_, job);
    SaveJob(s_, job);
    return Say(Answer::DUPLICATE, job);
  }

  absl::Status Replace(Job& job) {
    Move(s_, job, Stage::kNowhere);
    std::swap(job.lane, lane_);
    if (job.attempts > 0) s_.records.Delete(Table::kErrors, NumberRow(job.id));
    job.attempts = job.failures = job.overloads = 0;
    Fill(job);
    return Say(Answer::REPLACED, job);
  }

  std::optional<store::JobRecord> FromCache() {
    if (!record_ || record_->state() != v1::Job::SUCCEEDED || new_.payload_digest.empty() ||
        record_->payload_digest() != new_.payload_digest || record_->version() != new_.version ||
        TimeFromMicros(record_->finished_at()) + settings_.cache_for <= s_.now) {
      return std::nullopt;
    }
    return ReadFinished(s_, record_->job_id());
  }

  absl::Status CreateAfterCooldown(absl::flat_hash_set<std::string>& accepted) {
    const std::string row =
        new_.cooldown_key.empty() ? new_.key_row : ScopedRow(type_.name, new_.cooldown_key);
    const auto last = s_.records.Read<store::CooldownRecord>(Table::kCooldowns, row);
    Time start = s_.now;
    if (last && !accepted.contains(row)) {
      // A time in the future is that of delayed jobs, which this one goes with.
      const Time at = TimeFromMicros(last->accepted_at());
      start = at > s_.now ? at : std::max(s_.now, at + settings_.cooldown);
    }
    const bool skipped = start > s_.now && !Replaces();
    WEIR_RETURN_IF_ERROR(skipped ? absl::OkStatus() : CheckRoom());
    if (start > s_.now) *answer_.mutable_time_left() = ToProto(start - s_.now);
    if (skipped) {
      const Job* job = FindJob(s_, last->job_id());
      return Say(Answer::COOLDOWN, last->job_id(),
                 job != nullptr ? StateOf(*job) : FinishedState(last->job_id()));
    }
    const Job& job = Create(s_.NewJobId(), start);
    StartCooldown(s_, job, row, start);
    if (start == s_.now) accepted.insert(row);
    return Say(Answer::CREATED, job);
  }

  v1::Job::State FinishedState(uint64_t id) const {
    return ReadFinished(s_, id).value_or(store::JobRecord()).state();
  }

  Job& Create(uint64_t id, Time cool_at) {
    Job& job = AddJob(s_, id, *std::exchange(lane_, nullptr));
    // Without keys, a job waits only for its own earlier attempt.
    job.key = HasKeys() ? new_.key : Digest{0, id};
    job.submitted_at = s_.now;
    job.cool_at = cool_at;
    Fill(job);
    return job;
  }

  void Fill(Job& job) {
    job.priority = new_.priority;
    job.own_timeout = new_.own_timeout;
    job.not_before = NotBefore();
    job.quiet_at = QuietAt(job);
    job.expires_at = ExpiresAt();
    if (HasKeys()) OpenKey(s_, job, new_, std::move(record_));
    s_.records.Put(Table::kSpecs, NumberRow(job.id), new_.spec);
    SaveJob(s_, job);
    Place(s_, job);
  }

  State& s_;
  Submission& new_;
  Answer& answer_;
  Lane* lane_;
  Type& type_;
  const TypeSettings& settings_;
  Job* unfinished_ = nullptr;
  std::optional<store::KeyRecord> record_;
};

}  // namespace

absl::Status Deduplicate(State& s, Submission& submission, Lane& lane,
                         absl::flat_hash_set<std::string>& accepted, Answer& answer) {
  return Arrival(s, submission, lane, answer).Submit(accepted);
}

absl::Status Requeue(State& s, Submission& submission, Lane& lane, uint64_t id, Table from,
                     Answer& answer) {
  return Arrival(s, submission, lane, answer).Retry(id, from);
}

}  // namespace weir::core
