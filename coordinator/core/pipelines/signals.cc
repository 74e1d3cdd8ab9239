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
  Wait* wait = c.waits.OpenOf(job.id());
  // A wait that has only just begun has not looked at the queue yet.
  if (wait != nullptr && wait->record().signal() == name && !TakeSignal(c, *wait)) {
    EndWithSignal(c, *wait, std::move(value));
  } else {
    WEIR_RETURN_IF_ERROR(c.signals.CheckRoom(job.id(), name, value.size()));
    c.signals.Push(job.id(), name, c.meta.NewLinks(1), value);
  }
  ++job.type().tally.signals;
  Audit(c, caller,
        {.action = request.callback_token().empty() ? "signal" : "callback",
         .what = fmt::format("{} to job {}", name, job.id()),
         .jobs = 1,
         .type = job.type().name(),
         .tenant = std::string(job.needs().TenantName())});
  return absl::OkStatus();
}

// It is never the job that took this one's place, or an approval would stand for another payload.
absl::StatusOr<Job*> ReceiverWithId(const Context& c, const v1::Confinement& key, uint64_t id) {
  WEIR_RETURN_IF_ERROR(CheckOwns(c, key, id));
  if (Job* job = c.jobs.Find(id)) return job;
  const std::optional<FinishedJob> job = c.jobs.Finished(id);
  if (!job) return Describe(c, id, Detail::kNone).status();
  const char* advice = job->state() == v1::Job::SUCCEEDED    ? ""
                       : job->state() == v1::Job::SUPERSEDED ? "; a newer job has its key"
                                                             : "; retry it first";
  return Error(Code::kFailedPrecondition, "job {} is {}, so it takes no signals{}", id,
               v1::Job::State_Name(job->state()), advice);
}

// Of two, the running one comes first if the other is its follow-up. Otherwise it would be
// superseded as soon as it waited.
Job* NextJobOf(const Context& c, const std::string& key_name) {
  const Digest key = DigestOfKey(key_name);
  if (const Grant* grant = c.keys.Of(key).grant; grant != nullptr && grant->IsRunning()) {
    const Covered& covered = grant->Covering(key);
    Job* running = covered.dropped ? nullptr : c.jobs.Find(covered.job_id);
    if (running != nullptr && running->progress().has_follow_up) return running;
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
  if (Job* job = NextJobOf(c, name); job != nullptr && Owns(key, *job)) return job;
  // It may be from a time when the type's tenants shared their keys.
  if (Job* job = NextJobOf(c, SharedKeyName(name));
      job != nullptr && job->needs().TenantName() == spec.tenant()) {
    return job;
  }
  return Error(Code::kNotFound, "type {} has no unfinished job with the key {}{}",
               Quote(spec.type()), Quote(spec.key()),
               spec.tenant().empty() ? "; if it is a tenant's, give the tenant"
                                     : " for tenant " + Quote(spec.tenant()));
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
  if (const Wait* wait = c.waits.OpenOf(id); wait != nullptr && request.callback_token().empty() &&
                                             wait->record().signal() != request.name())
    response.set_awaited_signal(wait->record().signal());
  return response;
}

bool TakeSignal(Context& c, Wait& wait) {
  const store::WaitRecord& record = wait.record();
  if (record.made() > 0) {  // It had one before its job was retried by hand.
    c.waits.Link(wait, c.waits.ReadLink(record, 0));
    ResumeIfDone(c, wait);
    return true;
  }
  std::optional<std::string> value = c.signals.Pop(wait.job_id(), record.signal());
  if (!value) return false;
  EndWithSignal(c, wait, *std::move(value));
  return true;
}

}  // namespace weir::core
