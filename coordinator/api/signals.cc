#include "coordinator/api/signals.h"

#include <utility>

#include "common/canonical_json.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "coordinator/api/parse.h"
#include "coordinator/core/jobs/urls.h"
#include "coordinator/core/pipelines/signals.h"
#include "coordinator/core/state/calls.h"

namespace weir::api {
namespace {

absl::Status CheckSignalTarget(const v1::SendSignalRequest& request) {
  WEIR_RETURN_IF_ERROR(At("name", CheckName(request.name())));
  WEIR_RETURN_IF_ERROR(At("request_id", CheckText(request.request_id(), kMaxNameBytes)));
  const bool by_key =
      !request.type().empty() || !request.key().empty() || !request.tenant().empty();
  if (by_key == (request.id() != 0)) return Invalid("id: give either that, or a type and a key");
  if (!by_key) return absl::OkStatus();
  if (request.key().empty()) return Invalid("key: is required with a type");
  WEIR_RETURN_IF_ERROR(At("type", CheckName(request.type())));
  WEIR_RETURN_IF_ERROR(At("tenant", CheckText(request.tenant(), kMaxNameBytes)));
  return At("key", CheckText(request.key(), kMaxKeyBytes));
}

}  // namespace

absl::StatusOr<Prepared> SendSignal(const Context& context) {
  v1::SendSignalRequest request;
  WEIR_RETURN_IF_ERROR(ParseRequest(context.request, request));
  if (request.callback_token().empty()) WEIR_RETURN_IF_ERROR(CheckSignalTarget(request));
  if (const size_t bytes = request.json().size() + request.raw().size(); bytes > kMaxSignalBytes)
    return Invalid("value: {} bytes is over the limit of {}", bytes, kMaxSignalBytes);
  if (request.has_json()) WEIR_RETURN_IF_ERROR(At("json", CanonicalJson(request.json()).status()));
  WEIR_RETURN_IF_ERROR(context.host->CheckRoomForJobs(*context.config));
  return Pending{{0, core::CallTo<core::SendSignal>(std::move(request))}, context.request.size()};
}

absl::StatusOr<Prepared> GetOutputUrl(const Context& context) {
  store::OutputUrlCall call;
  WEIR_RETURN_IF_ERROR(ParseRequest(context.request, *call.mutable_request()));
  call.set_public_url(context.host->public_url());
  if (call.public_url().empty())
    return absl::FailedPreconditionError("the coordinator serves no HTTP, so it has no links");
  return Pending{{0, core::CallTo<core::GetOutputUrl>(std::move(call))}, context.request.size()};
}

}  // namespace weir::api
