#include "coordinator/core/submitting/submit.h"

#include <algorithm>
#include <span>
#include <utility>

#include "common/arena.h"
#include "common/limits.h"
#include "common/refusal.h"
#include "common/text.h"
#include "coordinator/core/jobs/answer.h"
#include "coordinator/core/jobs/describe.h"
#include "coordinator/core/submitting/dedup.h"
#include "coordinator/core/submitting/intake.h"

namespace weir::core {

namespace {

using Submissions = std::span<absl::StatusOr<Submission>>;

// Returns false if the id is new.
bool AnswerAgain(Context& c, const Submit::Part& part, v1::SubmitResponse& response) {
  std::optional<store::Request> earlier = part.id ? c.requests.Find(*part.id) : std::nullopt;
  if (!earlier) return false;
  if (earlier->jobs() == part.jobs) {
    ++c.requests.repeats;
    *response.mutable_answers() = earlier->answers();
  }
  while (std::cmp_less(response.answers_size(), part.size)) {
    *response.add_answers() = RefusalOf(Invalid("request_id: has been used for other jobs"));
  }
  return true;
}

// A request that has stored nothing may as well be taken again.
void Remember(Context& c, const Submit::Part& part, const v1::SubmitResponse& response) {
  const auto stored = [](const v1::Answer& answer) {
    return answer.outcome() == v1::Answer::CREATED || answer.outcome() == v1::Answer::REPLACED;
  };
  if (!part.id || std::ranges::none_of(response.answers(), stored)) return;
  store::Request request;
  request.set_jobs(part.jobs);
  *request.mutable_answers() = response.answers();
  for (v1::Answer& answer : *request.mutable_answers()) {
    answer.clear_result();
    if (!answer.error().empty()) answer.set_error(Shorten(answer.error(), 100));
  }
  c.requests.Add(*part.id, std::move(request));
}

// `bytes` counts the results and errors in all of a message's answers.
void TakeAll(const Context& c, Intake intake, Submissions jobs, size_t& bytes,
             v1::SubmitResponse& response) {
  response.mutable_answers()->Reserve(static_cast<int>(jobs.size()));
  const auto earlier = [&](uint32_t position) {
    const bool known = std::cmp_less(position, response.answers_size());
    return known ? response.answers(static_cast<int>(position)).id() : 0;
  };
  for (absl::StatusOr<Submission>& job : jobs) {
    v1::Answer& answer = *response.add_answers();
    if (const absl::Status status = intake.Take(job, earlier, answer); !status.ok()) {
      answer = RefusalOf(status);
    }
    if (answer.outcome() == v1::Answer::CACHED && bytes <= kResponseBytes) {
      const store::JobRecord record = c.jobs.Finished(answer.id()).value().record;
      if (!record.has_result_blob()) answer.set_result(c.jobs.results.Of(answer.id(), record));
    }
    bytes += answer.result().size() + answer.error().size();
    if (bytes <= kResponseBytes) continue;
    std::string().swap(*answer.mutable_result());  // Clearing it would keep its memory.
    answer.clear_result();
    answer.set_error(Shorten(answer.error(), 100));
  }
  for (const std::string& type : intake.unserved()) response.add_unserved_types(type);
}

}  // namespace

void SubmitJobs(Context& c, CallId from, const Caller& caller, Submit& request) {
  if (request.parts.empty() && !request.streamed) request.parts.push_back({request.jobs.size()});
  if (request.wait) {
    Intake intake(c, request.config,
                  {.on_demand = request.cancel_if_abandoned,
                   .caller = &caller,
                   .within = request.parts[0].within,
                   .calls = true},
                  request.default_expires);
    v1::Answer answer;
    absl::Status status = CheckRoomToWait(c);
    if (status.ok()) status = intake.Take(request.jobs.at(0), Intake::NoEarlier, answer);
    return status.ok() ? Await(c, from, caller, answer.id(), &answer) : c.out.Close(from, status);
  }
  for (const absl::StatusOr<Submission>& job : request.jobs) {
    if (job.ok()) c.keys.Prefetch(job->key);
    if (job.ok() && !job->version.empty()) c.key_records.Prefetch(job->key_name);
  }
  const auto arena = std::make_shared<google::protobuf::Arena>();
  auto& all = NewOn<v1::SubmitStreamResponse>(*arena);
  size_t bytes = 0;
  Submissions rest = request.jobs;
  for (const Submit::Part& part : request.parts) {
    const Submissions jobs = std::exchange(rest, rest.subspan(part.size)).first(part.size);
    v1::SubmitResponse& response = *all.add_responses();
    if (AnswerAgain(c, part, response)) continue;
    TakeAll(c, Intake(c, request.config, {.caller = &caller, .within = part.within}), jobs, bytes,
            response);
    Remember(c, part, response);
  }
  c.out.Send(from,
             request.streamed ? Response(arena, &all) : Response(arena, all.mutable_responses(0)));
}

absl::Status RetryJob(Context& c, uint64_t id, v1::Answer& answer, Sender sender, bool from_start) {
  WEIR_ASSIGN_OR_RETURN(v1::Job job, Describe(c, id, Detail::kWhole));
  if (job.state() != v1::Job::FAILED && job.state() != v1::Job::CANCELLED) {
    return Error(Code::kFailedPrecondition,
                 "job {} is {}; only a failed or cancelled job can be retried", id,
                 v1::Job::State_Name(job.state()));
  }
  if (c.deletions.Has(id)) return Error(Code::kFailedPrecondition, "job {} is being deleted", id);
  job.mutable_spec()->clear_delay();
  if (c.jobs.Finished(id).value().progress.keyless) job.mutable_spec()->clear_key();
  WEIR_ASSIGN_OR_RETURN(const Submission submission, Prepare(*job.mutable_spec(), *c.config));
  WEIR_ASSIGN_OR_RETURN(const Handle<Needs> needs, c.lanes.Admit(submission.needs));
  WEIR_RETURN_IF_ERROR(Requeue(c, submission, needs, sender, id, from_start, answer));
  c.waits.OnRetry(id, answer.id());
  return absl::OkStatus();
}

void SubmitFailures(Context& c) {
  c.grants_left = true;
  // Like a child, it is neither skipped for a cooldown nor refused for a queue that is just full.
  Intake intake(c, c.config, {.parent = true});
  for (v1::JobSpec& report : std::exchange(c.failures, {})) {
    absl::StatusOr<Submission> job = Prepare(report, *c.config);
    v1::Answer answer;
    if (const absl::Status status = intake.Take(job, Intake::NoEarlier, answer); !status.ok()) {
      c.out.Log(Level::kError, "an on_failure job is refused",
                {{"failed", report.failure_of()}, {"error", MessageOf(status)}});
    }
  }
}

}  // namespace weir::core
