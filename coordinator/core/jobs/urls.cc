#include "coordinator/core/jobs/urls.h"

#include "common/limits.h"
#include "coordinator/core/jobs/view.h"

namespace weir::core {
namespace {

// Nothing if there is no such job.
std::optional<UrlTokens::Owner> UrlOwnerWithId(const Context& c, uint64_t id) {
  if (const Job* job = c.jobs.Find(id)) return UrlOwnerOf(c, *job);
  const std::optional<FinishedJob> job = c.jobs.Finished(id);
  if (!job) return std::nullopt;
  const store::History history = c.jobs.HistoryOf(id);
  return UrlTokens::Owner{id, history.retries() == 0
                                  ? job->progress.submitted_at
                                  : TimeFromMicros(history.first_submitted_at())};
}

}  // namespace

UrlTokens::Owner UrlOwnerOf(const Context& c, const Job& job) {
  if (!job.progress().retried) return {job.id(), job.progress().submitted_at};
  return {job.id(), TimeFromMicros(c.jobs.HistoryOf(job.id()).first_submitted_at())};
}

absl::StatusOr<v1::GetOutputUrlResponse> GetOutputUrl(const Context& c, const v1::Confinement& key,
                                                      const store::OutputUrlCall& call) {
  const v1::GetOutputUrlRequest& request = call.request();
  const Duration valid_for =
      request.has_valid_for() ? FromProto(request.valid_for()) : kDefaultOutputUrlFor;
  if (valid_for <= Duration::zero() || valid_for > kMaxOutputUrlFor) {
    return Invalid("valid_for: must be over 0 and at most {}", FormatDuration(kMaxOutputUrlFor));
  }
  WEIR_RETURN_IF_ERROR(CheckOwns(c, key, request.id()));
  WEIR_RETURN_IF_ERROR(Describe(c, request.id(), Detail::kNone).status());
  const UrlTokens::Output output{UrlOwnerWithId(c, request.id()).value(),
                                 c.meta.ToWall(c.now() + valid_for)};
  v1::GetOutputUrlResponse response;
  response.set_url(call.public_url() + "/output/" + c.meta.url_tokens().OutputToken(output));
  *response.mutable_expires_at() = ToProto(output.expires_at);
  return response;
}

absl::StatusOr<uint64_t> JobOfOutputToken(const Context& c, const std::string& token) {
  const std::optional<UrlTokens::Output> output = c.meta.url_tokens().ReadOutput(token);
  if (!output || output->expires_at <= c.meta.ToWall(c.now()) ||
      UrlOwnerWithId(c, output->owner.job_id) != output->owner) {
    return absl::NotFoundError("the link is wrong or has expired, or its job has gone");
  }
  return output->owner.job_id;
}

std::optional<UrlTokens::Callback> OpenCallback(const Context& c, const std::string& token) {
  std::optional<UrlTokens::Callback> callback = c.meta.url_tokens().ReadCallback(token);
  const Job* job = callback ? c.jobs.Find(callback->owner.job_id) : nullptr;
  if (job == nullptr || UrlOwnerOf(c, *job) != callback->owner ||
      c.signals.IsUsed(job->id(), callback->nonce)) {
    return std::nullopt;
  }
  return callback;
}

}  // namespace weir::core
