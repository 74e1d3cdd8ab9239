#include "coordinator/http/standby.h"

#include "common/client/call_bytes.h"
#include "common/limits.h"
#include "common/status.h"
#include "coordinator/cluster/replica.h"

namespace weir::http {

absl::StatusOr<core::Response> AskLeader(const api::CurrentTerm& current, const api::Method& method,
                                         const std::string& request, const std::string& key,
                                         const std::string& caller_address) {
  if (current.replica == nullptr) return loop::StoppingError();
  WEIR_ASSIGN_OR_RETURN(Endpoint leader, current.replica->LeaderEndpoint());
  leader.api_key = key;
  WEIR_RETURN_IF_ERROR(CheckEndpoint(leader));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kHttpCallTimeout);
  AddApiKey(leader, context);
  context.AddMetadata(cluster::kPeerKeyHeader, current.replica->peer_key());
  context.AddMetadata(cluster::kCallerHeader, caller_address);
  const absl::StatusOr<std::string> bytes =
      CallWithBytes(NewChannel(leader), context, method.path, request);
  if (absl::IsDeadlineExceeded(bytes.status()) || IsInterruption(bytes.status())) {
    return Error(Code::kUnavailable, "the leader has not answered, so the outcome is unknown: {}",
                 MessageOf(bytes.status()));
  }
  WEIR_RETURN_IF_ERROR(bytes.status());
  core::Response response(google::protobuf::MessageFactory::generated_factory()
                              ->GetPrototype(method.descriptor().output_type())
                              ->New());
  if (!response->ParseFromString(*bytes))
    return absl::InternalError("the leader's answer can't be read");
  return response;
}

absl::StatusOr<Snapshot> SnapThroughLeader(const api::CurrentTerm& current,
                                           const std::string& key) {
  WEIR_ASSIGN_OR_RETURN(
      const core::Response coordinator,
      AskLeader(current, *api::FindMethod("/weir.v1.Admin/GetCoordinator"), "", key));
  WEIR_ASSIGN_OR_RETURN(const core::Response stats,
                        AskLeader(current, *api::FindMethod("/weir.v1.Admin/Stats"), "", key));
  return Snapshot{static_cast<const v1::GetCoordinatorResponse&>(*coordinator),
                  static_cast<const v1::StatsResponse&>(*stats)};
}

}  // namespace weir::http
