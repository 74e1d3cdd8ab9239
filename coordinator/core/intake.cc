#include "coordinator/core/intake.h"

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "common/arena.h"
#include "common/limits.h"
#include "common/refusal.h"
#include "common/text.h"
#include "coordinator/core/callers.h"
#include "coordinator/core/dedup.h"
#include "coordinator/core/queries.h"

namespace weir::core {
namespace {

using v1::Answer;

// The jobs of one request.
class Batch {
 public:
  Batch(State& state, bool stale) : s_(state), stale_(stale) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() {
    if (lane_ != nullptr) s_.lanes.Unuse(*lane_);
  }

  absl::Status Take(absl::StatusOr<Submission>& job, Answer& answer) {
    if (job.ok() && stale_) {
      auto spec = Parse<v1::JobSpec>(job->spec);
      job = Prepare(spec, *s_.config);
    }
    WEIR_RETURN_IF_ERROR(job.status());
    WEIR_ASSIGN_OR_RETURN(Lane* const lane, Admit(job->needs));
    Type& type = *lane->type;
    const absl::Status status = Deduplicate(s_, *job, *lane, accepted_, answer);
    const Answer::Outcome outcome = status.ok() ? answer.outcome() : Answer::REFUSED;
    ++type.submissions[outcome];
    WEIR_RETURN_IF_ERROR(status);
    if (type.workers == 0 && !IsFinished(answer.state())) unserved.insert(type.name);
    if (s_.debug && outcome != Answer::CREATED && outcome != Answer::REPLACED) {
      s_.Note(Level::kDebug, "submission skipped",
              {{"job", answer.id()},
               {"type", type.name},
               {"key", Shorten(SplitRow(job->key_row).second, 200)},
               {"outcome", Answer::Outcome_Name(outcome)}});
    }
    return absl::OkStatus();
  }

  absl::btree_set<std::string> unserved;

 private:
  // Neighbours mostly share a lane, so the last one is kept, even if no job has joined it.
  absl::StatusOr<Lane*> Admit(const std::string& needs) {
    if (lane_ == nullptr || lane_->needs != needs) {
      if (lane_ != nullptr) s_.lanes.Unuse(*std::exchange(lane_, nullptr));
      WEIR_ASSIGN_OR_RETURN(lane_, s_.lanes.Admit(needs));
    }
    ++lane_->users;
    return lane_;
  }

  State& s_;
  Lane* lane_ = nullptr;
  const bool stale_;
  absl::flat_hash_set<std::string> accepted_;
};

absl::Status RetryJob(State& s, uint64_t id, Answer& answer) {
  WEIR_ASSIGN_OR_RETURN(v1::Job job, Describe(s, id, Detail::kPayload));
  if (job.state() != v1::Job::FAILED && job.state() != v1::Job::CANCELLED) {
    return Error(Code::kFailedPrecondition,
                 "job {} is {}; only a failed or cancelled job can be retried", id,
                 v1::Job::State_Name(job.state()));
  }
  job.mutable_spec()->clear_delay();
  WEIR_ASSIGN_OR_RETURN(Submission submission, Prepare(*job.mutable_spec(), *s.config));
  WEIR_ASSIGN_OR_RETURN(Lane* const lane, s.lanes.Admit(submission.needs));
  return Requeue(s, submission, *lane, id,
                 job.state() == v1::Job::FAILED ? Table::kFailed : Table::kFinished, answer);
}

}  // namespace

void Handle(State& s, CallId from, Submit& request) {
  Batch batch(s, request.config != s.config);
  if (request.wait) {
    Answer answer;
    absl::Status status = CheckRoomForCaller(s);
    if (status.ok()) status = batch.Take(request.jobs.at(0), answer);
    return status.ok() ? Await(s, from, answer.id(), &answer) : s.Close(from, status);
  }
  const auto arena = std::make_shared<google::protobuf::Arena>();
  auto& response = NewOn<v1::SubmitResponse>(*arena);
  response.mutable_answers()->Reserve(static_cast<int>(request.jobs.size()));
  size_t bytes = 0;
  for (const absl::StatusOr<Submission>& job : request.jobs) {
    if (job.ok()) s.keys.prefetch(job->key);
    if (job.ok() && !job->version.empty()) s.records.Prefetch(job->key_row);
  }
  for (absl::StatusOr<Submission>& job : request.jobs) {
    Answer& answer = *response.add_answers();
    if (const absl::Status status = batch.Take(job, answer); !status.ok())
      answer = RefusalOf(status);
    bytes += answer.result().size() + answer.error().size();
    if (bytes <= kResponseBytes) continue;
    std::string().swap(*answer.mutable_result());  // Clearing it would keep its memory.
    answer.set_error(Shorten(answer.error(), 100));
  }
  for (const std::string& type : batch.unserved) response.add_unserved_types(type);
  s.messages.push_back({from, Response(arena, &response)});
}

absl::StatusOr<v1::RetryResponse> Handle(State& s, const v1::RetryRequest& request) {
  v1::RetryResponse response;
  if (!request.has_filter()) {
    WEIR_RETURN_IF_ERROR(RetryJob(s, request.id(), *response.add_answers()));
    return response;
  }
  v1::ListRequest list;
  *list.mutable_filter() = request.filter();
  list.set_page_size(kMaxPageSize);
  list.set_page_token(request.page_token());
  const v1::Job::State state = request.filter().state();
  if (state == v1::Job::STATE_UNSPECIFIED) {
    list.mutable_filter()->set_state(v1::Job::FAILED);
  } else if (state != v1::Job::FAILED && state != v1::Job::CANCELLED) {
    return Invalid("filter.state: only FAILED or CANCELLED jobs can be retried");
  }
  WEIR_ASSIGN_OR_RETURN(const v1::ListResponse page, Handle(s, list));
  for (const v1::Job& job : page.jobs()) {
    Answer& answer = *response.add_answers();
    const absl::Status status = RetryJob(s, job.id(), answer);
    if (status.ok()) continue;
    answer = RefusalOf(status);
    answer.set_id(job.id());
  }
  response.set_next_page_token(page.next_page_token());
  return response;
}

}  // namespace weir::core
