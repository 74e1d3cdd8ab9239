#include "coordinator/core/pipelines/signals.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/text.h"
#include "coordinator/core/jobs/urls.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/pipelines/resume.h"
#include "coordinator/core/state/audit.h"
#include "coordinator/core/submitting/dedup.h"
#include "coordinator/core/submitting/sharing.h"

namespace weir::core {
namespace {

constexpr size_t kVisitsForSignalDigests = 8;

void EndWithSignal(Context& c, Wait& wait, std::string value) {
  store::Link outcome;
  outcome.set_state(v1::Job::SUCCEEDED);
  outcome.set_result(std::move(value));
  if (outcome.result().size() > kMaxInlineResultBytes) {
    outcome.set_job_id(c.meta.NewJobId());
    c.jobs.results.MoveApart(outcome.job_id(), outcome);
  }
  c.waits.Link(wait, outcome);
  ResumeIfDone(c, wait);
}

absl::Status Deliver(Context& c, const Caller& caller, Job& job, const std::string& name,
                     v1::SendSignalRequest& request) {
  std::string value =
      std::move(request.has_json() ? *request.mutable_json() : *request.mutable_raw());
  const bool by_callback = !request.callback_token().empty();
  Wait* wait = c.waits.OpenOf(job.id());
  // A wait that has only just begun has not looked at the queue yet.
  if (wait != nullptr && wait->record().signal() == name && !c.signals.IsMovingTo(job.id()) &&
      !TakeSignal(c, *wait)) {
    EndWithSignal(c, *wait, std::move(value));
  } else {
    WEIR_RETURN_IF_ERROR(c.signals.CheckRoom(job.id(), name, value.size()));
    c.signals.Push(job.id(), name, c.meta.NewLinks(1), value, by_callback);
  }
  ++job.type().tally.signals;
  Audit(c, caller,
        {.action = by_callback ? "callback" : "signal",
         .what = fmt::format("{} to job {}", name, job.id()),
         .jobs = 1,
         .type = job.type().name(),
         .tenant = std::string(job.needs().TenantName())});
  return absl::OkStatus();
}

absl::StatusOr<Job*> ReceiverWithId(const Context& c, const v1::Confinement& key, uint64_t first) {
  for (uint64_t id = first; c.budget.Step();) {
    WEIR_RETURN_IF_ERROR(CheckOwns(c, key, id));
    if (Job* job = c.jobs.Find(id)) return job;
    const std::optional<FinishedJob> job = c.jobs.Finished(id);
    if (!job) return Describe(c, id, Detail::kNone).status();
    if (job->state() != v1::Job::SUPERSEDED) {
      return Error(Code::kFailedPrecondition, "job {} is {}, so it takes no signals{}", id,
                   v1::Job::State_Name(job->state()),
                   job->state() == v1::Job::SUCCEEDED ? "" : "; retry it first");
    }
    id = job->record.superseded_by();
  }
  return Error(Code::kFailedPrecondition,
               "job {} has been superseded too often to follow; give its type and key", first);
}

// The one that is running, if there are two.
Job* StartedJobOf(const Context& c, const std::string& key_name) {
  const Digest key = DigestOfKey(key_name);
  if (const Grant* grant = c.keys.Of(key).grant; grant != nullptr && grant->IsRunning()) {
    if (const Covered& covered = grant->Covering(key); !covered.dropped)
      return c.jobs.Find(covered.job_id);
  }
  return UnfinishedJobOf(c, key);
}

absl::StatusOr<Job*> ReceiverWithKey(const Context& c, const v1::Confinement& key,
                                     const v1::SendSignalRequest& request) {
  v1::JobSpec spec;
  spec.set_type(request.type());
  spec.set_key(request.key());
  spec.set_tenant(TenantFor(key, request.tenant()));
  WEIR_RETURN_IF_ERROR(CheckWithin(key, spec, kThisKey));
  if (ConfigOfType(*c.config, spec.type()).on_duplicate() == v1::TypeConfig::ALLOW) {
    return Error(Code::kFailedPrecondition,
                 "key: type {} allows duplicates, so a key names no one job; give its id",
                 Quote(spec.type()));
  }
  const std::string name = KeyNameUnder(*c.config, spec);
  if (Job* job = StartedJobOf(c, name); job != nullptr && Owns(key, *job)) return job;
  // It may be from a time when the type's tenants shared their keys.
  if (Job* job = StartedJobOf(c, SharedKeyName(name));
      job != nullptr && job->needs().TenantName() == spec.tenant()) {
    return job;
  }
  return Error(Code::kNotFound, "type {} has no unfinished job with the key {}{}",
               Quote(spec.type()), Quote(spec.key()),
               spec.tenant().empty() ? "" : " for tenant " + Quote(spec.tenant()));
}

absl::StatusOr<uint64_t> SendByCallback(Context& c, const Caller& caller,
                                        v1::SendSignalRequest& request) {
  const std::optional<UrlTokens::Callback> callback = OpenCallback(c, request.callback_token());
  if (!callback || !CheckName(callback->name).ok())
    return absl::NotFoundError("the callback URL is wrong or has been used, or its job has ended");
  Job& job = *c.jobs.Find(callback->owner.job_id);
  WEIR_RETURN_IF_ERROR(Deliver(c, caller, job, callback->name, request));
  c.signals.MarkUsed(job.id(), callback->nonce);
  return job.id();
}

absl::StatusOr<uint64_t> SendToJob(Context& c, const Caller& caller,
                                   v1::SendSignalRequest& request) {
  const v1::Confinement& key = caller.confinement();
  WEIR_ASSIGN_OR_RETURN(Job* const job, request.id() != 0 ? ReceiverWithId(c, key, request.id())
                                                          : ReceiverWithKey(c, key, request));
  WEIR_RETURN_IF_ERROR(Deliver(c, caller, *job, request.name(), request));
  return job->id();
}

absl::StatusOr<uint64_t> SendOnce(Context& c, const Caller& caller,
                                  v1::SendSignalRequest& request) {
  c.budget.Visit(kVisitsForSignalDigests);
  // No submission's id has this byte, as it is not UTF-8.
  const Digest id = DigestOfKey(
      absl::StrCat("\xff", request.request_id(), "\xff", caller.confinement().SerializeAsString()));
  store::Request sent;
  StoreDigest(
      DigestOfKey(absl::StrCat(request.id(), "\xff", request.type(), "\xff", request.tenant(),
                               "\xff", request.key(), "\xff", request.name())),
      *sent.mutable_jobs());
  if (const std::optional<store::Request> earlier = c.requests.Find(id)) {
    if (earlier->jobs() != sent.jobs())
      return Invalid("request_id: has been used for another job or signal name");
    ++c.requests.repeats;
    return earlier->answers(0).id();
  }
  WEIR_ASSIGN_OR_RETURN(const uint64_t job_id, SendToJob(c, caller, request));
  sent.add_answers()->set_id(job_id);
  c.requests.Add(id, std::move(sent));
  return job_id;
}

}  // namespace

absl::StatusOr<v1::SendSignalResponse> SendSignal(Context& c, const Caller& caller,
                                                  v1::SendSignalRequest& request) {
  const auto send = !request.callback_token().empty() ? SendByCallback
                    : !request.request_id().empty()   ? SendOnce
                                                      : SendToJob;
  WEIR_ASSIGN_OR_RETURN(const uint64_t id, send(c, caller, request));
  v1::SendSignalResponse response;
  response.set_job_id(id);
  return response;
}

bool TakeSignal(Context& c, Wait& wait) {
  const store::WaitRecord& record = wait.record();
  if (record.made() > 0) {  // It had one before its job was retried by hand.
    c.waits.Link(wait, c.waits.ReadLink(record, 0));
    ResumeIfDone(c, wait);
    return true;
  }
  if (c.signals.IsMovingTo(wait.job_id())) return false;
  std::optional<std::string> value = c.signals.Pop(wait.job_id(), record.signal());
  if (!value) return false;
  EndWithSignal(c, wait, *std::move(value));
  return true;
}

void EmptyMailboxes(Context& c) {
  while (c.signals.HasClosed() && c.budget.Step()) {
    const uint64_t successor = c.signals.FirstClosed().successor();
    // Where tenants share keys, one's job may take the place of another's.
    const auto from =
        successor == 0 ? std::nullopt : TenantOfJob(c, c.signals.FirstClosed().job_id());
    c.signals.EmptySome(/*pass_on=*/!from || from == TenantOfJob(c, successor));
    if (Wait* wait = c.waits.OpenOf(successor); wait != nullptr && wait->IsForSignal())
      TakeSignal(c, *wait);
  }
}

}  // namespace weir::core
