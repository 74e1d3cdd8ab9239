#include "coordinator/core/lifecycle/submit.h"

#include <set>
#include <unordered_set>

#include "common/arena.h"
#include "common/limits.h"
#include "common/refusal.h"
#include "common/text.h"
#include "coordinator/core/lifecycle/dedup.h"
#include "coordinator/core/lifecycle/describe.h"
#include "coordinator/core/lifecycle/wait.h"

namespace weir::core {
namespace {

// Takes in the jobs of one request.
class Intake {
 public:
  Intake(Context& context, const Submit& request) : c_(context), request_(request) {}

  absl::Status Take(absl::StatusOr<Submission>& job, v1::Answer& answer) {
    if (job.ok() && request_.config != c_.config) {
      auto spec = Parse<v1::JobSpec>(job->spec);
      job = Prepare(spec, *c_.config);
    }
    WEIR_RETURN_IF_ERROR(job.status());
    if (!job->expires) job->expires = request_.default_expires;
    // Neighbours mostly need the same, so the last is kept, even if no job has come to share it.
    if (!needs_ || needs_->bytes() != job->needs) {
      WEIR_ASSIGN_OR_RETURN(needs_, c_.lanes.Admit(job->needs));
    }
    Type& type = *needs_->type();
    const absl::Status status = Deduplicate(c_, *job, needs_, accepted_, answer);
    const v1::Answer::Outcome outcome = status.ok() ? answer.outcome() : v1::Answer::REFUSED;
    ++type.tally.submissions[outcome];
    WEIR_RETURN_IF_ERROR(status);
    if (Lanes::LaneOf(*needs_).type()->workers() == 0 && !IsFinished(answer.state())) {
      unserved_.insert(type.name());
    }
    if (c_.debug && outcome != v1::Answer::CREATED && outcome != v1::Answer::REPLACED) {
      c_.out.Log(Level::kDebug, "submission skipped",
                 {{"job", answer.id()},
                  {"type", type.name()},
                  {"key", Shorten(SplitRow(job->key_name).second, 200)},
                  {"outcome", v1::Answer::Outcome_Name(outcome)}});
    }
    return absl::OkStatus();
  }

  const std::set<std::string>& unserved() const { return unserved_; }

 private:
  Context& c_;
  const Submit& request_;
  Handle<Needs> needs_;
  std::unordered_set<std::string> accepted_;
  std::set<std::string> unserved_;
};

}  // namespace

void Execute(Context& c, CallId from, Submit& request) {
  Intake intake(c, request);
  if (request.wait) {
    v1::Answer answer;
    absl::Status status = CheckRoomForWaiter(c);
    if (status.ok()) status = intake.Take(request.jobs.at(0), answer);
    return status.ok() ? Await(c, from, answer.id(), &answer) : c.out.Close(from, status);
  }
  const auto arena = std::make_shared<google::protobuf::Arena>();
  auto& response = NewOn<v1::SubmitResponse>(*arena);
  response.mutable_answers()->Reserve(static_cast<int>(request.jobs.size()));
  for (const absl::StatusOr<Submission>& job : request.jobs) {
    if (job.ok()) c.keys.Prefetch(job->key);
    if (job.ok() && !job->version.empty()) c.key_records.Prefetch(job->key_name);
  }
  size_t bytes = 0;
  for (absl::StatusOr<Submission>& job : request.jobs) {
    v1::Answer& answer = *response.add_answers();
    if (const absl::Status status = intake.Take(job, answer); !status.ok()) {
      answer = RefusalOf(status);
    }
    bytes += answer.result().size() + answer.error().size();
    if (bytes <= kResponseBytes) continue;
    std::string().swap(*answer.mutable_result());  // Clearing it would keep its memory.
    answer.set_error(Shorten(answer.error(), 100));
  }
  for (const std::string& type : intake.unserved()) response.add_unserved_types(type);
  c.out.Send(from, Response(arena, &response));
}

absl::Status RetryJob(Context& c, uint64_t id, v1::Answer& answer) {
  WEIR_ASSIGN_OR_RETURN(v1::Job job, Describe(c, id, Detail::kPayload));
  if (job.state() != v1::Job::FAILED && job.state() != v1::Job::CANCELLED) {
    return Error(Code::kFailedPrecondition,
                 "job {} is {}; only a failed or cancelled job can be retried", id,
                 v1::Job::State_Name(job.state()));
  }
  job.mutable_spec()->clear_delay();
  WEIR_ASSIGN_OR_RETURN(const Submission submission, Prepare(*job.mutable_spec(), *c.config));
  WEIR_ASSIGN_OR_RETURN(const Handle<Needs> needs, c.lanes.Admit(submission.needs));
  return Requeue(c, submission, needs, id, answer);
}

}  // namespace weir::core
