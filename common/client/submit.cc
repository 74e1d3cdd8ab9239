// Submitting jobs, calling them, and sending them signals.
#include <random>
#include <span>
#include <thread>

#include "common/arena.h"
#include "common/client/invoke.h"
#include "common/client/values.h"
#include "common/client/within.h"
#include "common/limits.h"
#include "common/refusal.h"
#include "common/spec.h"
#include "common/status.h"
#include "weir/client.h"

namespace weir {
namespace {

std::string NewRequestId() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

// A request that was refused for want of room has left nothing behind, so it is safe to repeat.
template <typename Send>
auto WhileNoRoom(Deadline until, Send send) {
  thread_local std::minstd_rand random(std::random_device{}());
  for (std::chrono::milliseconds most(50);; most = std::min(2 * most, kMaxSubmitBackoff)) {
    auto response = send();
    const auto wait = most - std::chrono::milliseconds(random() % (most.count() / 2));
    if (!absl::IsResourceExhausted(response.status()) || DeadlineAfter(wait) >= until)
      return response;
    std::this_thread::sleep_for(wait);
  }
}

// Makes a job's positions those of the request that it goes in, or ids if they are in an earlier
// one. `checks` are those of that request's jobs so far, and the job's own is the last.
absl::Status MovePositions(v1::JobSpec& job, const v1::SubmitResponse& earlier,
                           const std::vector<absl::Status>& checks) {
  if (job.after_positions().empty()) return absl::OkStatus();
  const size_t sent = earlier.answers_size();
  for (const uint32_t position : std::exchange(*job.mutable_after_positions(), {})) {
    if (position >= sent + checks.size() - 1) {
      return Invalid("after_positions: {} is not that of an earlier job", position);
    }
    const uint64_t id = position < sent ? earlier.answers(static_cast<int>(position)).id() : 0;
    if (position < sent ? id == 0 : !checks[position - sent].ok()) {
      return Invalid("after_positions: the job at {} was refused", position);
    }
    if (id != 0) {
      job.add_after(id);
    } else {
      job.add_after_positions(
          std::ranges::count_if(std::span(checks).first(position - sent), &absl::Status::ok));
    }
  }
  return absl::OkStatus();
}

}  // namespace

v1::JobSpec JsonJob(std::string type, std::string json) {
  v1::JobSpec job;
  job.set_type(std::move(type));
  job.set_json(std::move(json));
  return job;
}

v1::JobSpec RawJob(std::string type, std::string bytes) {
  v1::JobSpec job;
  job.set_type(std::move(type));
  job.set_raw(std::move(bytes));
  return job;
}

absl::StatusOr<v1::SendSignalResponse> Client::SendSignal(v1::SendSignalRequest request) const {
  if (request.callback_token().empty()) WEIR_RETURN_IF_ERROR(At("name", CheckName(request.name())));
  WEIR_RETURN_IF_ERROR(At("type", CheckText(request.type(), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(At("key", CheckText(request.key(), kMaxKeyBytes)));
  WEIR_RETURN_IF_ERROR(At("tenant", CheckText(request.tenant(), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(At("value", CheckText(request.json(), kMaxSignalBytes)));
  WEIR_RETURN_IF_ERROR(At("request_id", CheckText(request.request_id(), kMaxNameBytes)));
  if (request.request_id().empty()) request.set_request_id(NewRequestId());
  return Invoke(*connection_, &v1::Jobs::Stub::SendSignal, request);
}

absl::StatusOr<v1::Answer> Client::Submit(v1::JobSpec job) const {
  std::vector<v1::JobSpec> jobs;
  jobs.push_back(std::move(job));
  WEIR_ASSIGN_OR_RETURN(v1::SubmitResponse response, Submit(std::move(jobs)));
  WEIR_RETURN_IF_ERROR(StatusOf(response.answers(0)));
  return std::move(*response.mutable_answers(0));
}

absl::StatusOr<v1::SubmitResponse> Client::Submit(std::vector<v1::JobSpec> jobs) const {
  return Submit(std::move(jobs), kSubmitPatience);
}

absl::StatusOr<v1::SubmitResponse> Client::Submit(std::vector<v1::JobSpec> jobs,
                                                  std::chrono::milliseconds patience) const {
  return Submit(std::move(jobs), patience, "");
}

absl::StatusOr<v1::SubmitResponse> Client::Submit(std::vector<v1::JobSpec> jobs,
                                                  std::chrono::milliseconds patience,
                                                  const std::string& request_id) const {
  WEIR_RETURN_IF_ERROR(At("request_id", CheckText(request_id, kMaxNameBytes)));
  WEIR_ASSIGN_OR_RETURN(v1::SubmitResponse response,
                        SubmitParts(std::move(jobs), patience, request_id));
  for (v1::Answer& answer : *response.mutable_answers()) {
    if (answer.outcome() != v1::Answer::CACHED || answer.has_result() || references_) continue;
    // The jobs are in, so a failure here only leaves the answer without its result.
    absl::StatusOr<v1::Job> job = WithReferences().Get(answer.id());
    if (job.ok() && DownloadResult(*this, *job, {}).ok())
      answer.set_result(std::move(*job->mutable_result()));
  }
  return response;
}

absl::StatusOr<v1::SubmitResponse> Client::SubmitParts(std::vector<v1::JobSpec> jobs,
                                                       std::chrono::milliseconds patience,
                                                       const std::string& request_id) const {
  for (const v1::JobSpec& job : jobs) WEIR_RETURN_IF_ERROR(CheckKnowsSequence(*connection_, job));
  v1::SubmitResponse all;
  for (auto next = jobs.begin(); next != jobs.end();) {
    // The request borrows the jobs. It is on an arena so that it does not delete them.
    google::protobuf::Arena arena;
    auto& request = NewOn<v1::SubmitRequest>(arena);
    if (!request_id.empty()) {
      request.set_request_id(next == jobs.begin()
                                 ? request_id
                                 : fmt::format("{}+{}", request_id, next - jobs.begin()));
    }
    for (const uint64_t token : EnclosingTokens()) request.add_within(token);
    std::vector<absl::Status> checks;
    for (size_t bytes = 0;
         next != jobs.end() && checks.size() < kMaxJobsPerRequest && bytes < kMaxRequestBytes / 4;
         ++next) {
      // Checked here, because text that is not UTF-8 would fail the whole request.
      absl::Status& check = checks.emplace_back(CheckAndUpload(*this, *next, {}));
      if (check.ok()) check = MovePositions(*next, all, checks);
      if (!check.ok()) continue;
      // Each of its bytes may count as a field, of which a request has far fewer.
      bytes += next->ByteSizeLong() * (HasAfter(*next) ? 200 : 1);
      request.mutable_jobs()->UnsafeArenaAddAllocated(&*next);
    }
    const auto send = [&]() -> absl::StatusOr<v1::SubmitResponse> {
      if (request.jobs().empty()) return v1::SubmitResponse();
      WEIR_ASSIGN_OR_RETURN(const bool is_cluster, connection_->IsCluster(Deadline::max()));
      if (is_cluster && request.request_id().empty()) request.set_request_id(NewRequestId());
      return connection_->submits.Send(
          request, [&] { return Invoke(*connection_, &v1::Jobs::Stub::Submit, request); });
    };
    absl::StatusOr<v1::SubmitResponse> sent = WhileNoRoom(DeadlineAfter(patience), send);
    if (!sent.ok() && all.answers().empty()) return sent;
    if (!sent.ok()) {
      while (std::cmp_less(all.answers_size(), jobs.size())) {
        *all.add_answers() = RefusalOf(sent.status());
      }
      break;
    }
    v1::SubmitResponse& part = *sent;
    if (part.answers_size() != request.jobs_size())
      return absl::InternalError("the coordinator did not answer each job");
    if (std::cmp_equal(part.answers_size(), jobs.size())) return sent;
    for (int answered = 0; const absl::Status& check : checks) {
      *all.add_answers() =
          check.ok() ? std::move(part.mutable_answers()->at(answered++)) : RefusalOf(check);
    }
    for (const std::string& type : part.unserved_types()) {
      if (std::ranges::count(all.unserved_types(), type) == 0) all.add_unserved_types(type);
    }
  }
  return all;
}

absl::StatusOr<v1::CallResponse> Client::Call(v1::JobSpec job, Timeout timeout) const {
  return SendCall(std::move(job), timeout, /*cancel=*/false);
}

absl::StatusOr<v1::CallResponse> Client::CallOrCancel(v1::JobSpec job, Timeout timeout) const {
  return SendCall(std::move(job), timeout, /*cancel=*/true);
}

absl::StatusOr<v1::CallResponse> Client::SendCall(v1::JobSpec job, Timeout timeout,
                                                  bool cancel) const {
  const Deadline deadline = DeadlineAfter(timeout);
  WEIR_RETURN_IF_ERROR(CheckAndUpload(*this, job, {.timeout = timeout}));
  WEIR_RETURN_IF_ERROR(CheckKnowsSequence(*connection_, job));
  WEIR_ASSIGN_OR_RETURN(const bool is_cluster, connection_->IsCluster(deadline));
  // Unlike a Call, these two can go on through a change of leader.
  if (is_cluster && !cancel) {
    if (timeout && !job.has_expires() && job.sequence().empty())
      *job.mutable_expires() = ToProto(Duration(*timeout));
    WEIR_ASSIGN_OR_RETURN(const v1::Answer answer, WithReferences().Submit(std::move(job)));
    absl::StatusOr<v1::Job> ended = Wait(answer.id(), timeout);
    v1::CallResponse response;
    response.set_outcome(answer.outcome());
    response.mutable_job()->set_id(answer.id());
    response.mutable_job()->set_state(answer.state());
    if (!ended.ok() && !absl::IsNotFound(ended.status())) return ended.status();
    if (ended.ok()) *response.mutable_job() = *std::move(ended);
    return response;
  }
  v1::CallRequest request;
  *request.mutable_job() = std::move(job);
  request.set_cancel_if_abandoned(cancel);
  request.set_reads_blobs(true);
  for (const uint64_t token : EnclosingTokens()) request.add_within(token);
  absl::StatusOr<v1::CallResponse> response =
      WhileNoRoom(std::min(deadline, DeadlineAfter(kSubmitPatience)),
                  [&] { return Invoke(*connection_, &v1::Jobs::Stub::Call, request, deadline); });
  if (!response.ok() || references_) return response;
  WEIR_RETURN_IF_ERROR(DownloadResult(*this, *response->mutable_job(),
                                      {.timeout = TimeLeft(deadline), .waits = true}));
  return response;
}

}  // namespace weir
