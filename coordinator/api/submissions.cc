#include "coordinator/api/submissions.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "common/arena.h"
#include "common/limits.h"
#include "common/text.h"
#include "coordinator/api/parse.h"
#include "coordinator/core/state/confinement.h"

namespace weir::api {
namespace {

absl::StatusOr<Prepared> Submitting(const Context& context, core::Submit submit,
                                    core::Caller caller = {}) {
  WEIR_RETURN_IF_ERROR(context.host->CheckRoomForJobs(*context.config));
  const size_t bytes = context.request.size() + submit.jobs.size() * sizeof(submit.jobs[0]);
  return Pending{{0, std::move(submit), std::move(caller)}, bytes};
}

absl::StatusOr<core::Submission> PrepareSubmitted(v1::JobSpec& spec, const Context& context) {
  // They are the coordinator's to set, but a spec that was read back has them.
  spec.clear_parent();
  spec.clear_depth();
  spec.clear_failure_of();
  spec.clear_fresh_since();
  WEIR_RETURN_IF_ERROR(core::Confine(context.confinement(), spec));
  return core::Prepare(spec, *context.config);
}

absl::Status CheckWithin(const google::protobuf::RepeatedField<uint64_t>& tokens) {
  if (std::cmp_less_equal(tokens.size(), kMaxNesting)) return absl::OkStatus();
  return Invalid("within: {} tokens is over the limit of {}", tokens.size(), kMaxNesting);
}

absl::Status AddPart(v1::SubmitRequest& request, const Context& context, core::Submit& submit) {
  if (const size_t jobs = submit.jobs.size() + request.jobs_size(); jobs > kMaxJobsPerRequest) {
    return Invalid("jobs: {} is over the limit of {} in a request", jobs, kMaxJobsPerRequest);
  }
  core::Submit::Part& part = submit.parts.emplace_back();
  part.size = request.jobs_size();
  if (submit.jobs.empty()) submit.jobs.reserve(part.size);
  absl::Status fault = At("request_id", CheckText(request.request_id(), kMaxNameBytes));
  fault.Update(CheckWithin(request.within()));
  if (!fault.ok()) {
    // In a stream, the message's other requests may be other callers'.
    submit.jobs.insert(submit.jobs.end(), part.size, fault);
    return submit.streamed ? absl::OkStatus() : fault;
  }
  part.within.assign(request.within().begin(), request.within().end());
  for (v1::JobSpec& spec : *request.mutable_jobs()) {
    submit.jobs.push_back(PrepareSubmitted(spec, context));
  }
  if (request.request_id().empty()) return absl::OkStatus();
  part.id =
      core::DigestOfKey(request.request_id() + '\0' + context.confinement().SerializeAsString());
  std::string keys;
  for (const v1::JobSpec& spec : request.jobs()) {
    absl::StrAppend(&keys, spec.type(), "\xff", spec.tenant(), "\xff", spec.key(), "\xff");
  }
  core::StoreDigest(core::DigestOfKey(keys), part.jobs);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Prepared> Submit(const Context& context) {
  google::protobuf::Arena arena;
  auto& request = NewOn<v1::SubmitRequest>(arena);
  WEIR_RETURN_IF_ERROR(ParseRequest(context.request, request));
  core::Submit submit{.config = context.config};
  WEIR_RETURN_IF_ERROR(AddPart(request, context, submit));
  return Submitting(context, std::move(submit));
}

absl::StatusOr<Prepared> SubmitStreamed(const Context& context) {
  google::protobuf::Arena arena;
  auto& message = NewOn<v1::SubmitStreamRequest>(arena);
  WEIR_RETURN_IF_ERROR(ParseRequest(context.request, message));
  if (std::cmp_greater(message.requests_size(), kMaxJobsPerRequest)) {
    return Invalid("requests: a message takes up to {}", kMaxJobsPerRequest);
  }
  core::Submit submit{.config = context.config, .streamed = true};
  for (v1::SubmitRequest& request : *message.mutable_requests()) {
    WEIR_RETURN_IF_ERROR(AddPart(request, context, submit));
  }
  return Submitting(context, std::move(submit));
}

absl::StatusOr<Prepared> SubmitAndWait(const Context& context) {
  v1::CallRequest request;
  WEIR_RETURN_IF_ERROR(ParseRequest(context.request, request));
  core::Submit submit{
      .config = context.config, .wait = true, .cancel_if_abandoned = request.cancel_if_abandoned()};
  WEIR_RETURN_IF_ERROR(CheckWithin(request.within()));
  submit.parts = {{.size = 1, .within = {request.within().begin(), request.within().end()}}};
  submit.jobs.push_back(PrepareSubmitted(*request.mutable_job(), context));
  const auto left =
      std::chrono::ceil<Duration>(context.deadline - std::chrono::system_clock::now());
  if (left < kForever) submit.default_expires = left;
  return Submitting(context, std::move(submit), {.reads_blobs = request.reads_blobs()});
}

}  // namespace weir::api
