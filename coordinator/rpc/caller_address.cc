#include <grpcpp/grpcpp.h>

#include <string>

#include "absl/strings/str_replace.h"
#include "coordinator/cluster/replica.h"
#include "coordinator/rpc/wire.h"

namespace weir::rpc {

std::string AddressOf(const api::Api& api, const grpc::ServerContextBase& context) {
  // gRPC's own form is "ipv4:10.0.0.7:51234" or "ipv6:%5B::1%5D:51234".
  std::string peer = absl::StrReplaceAll(context.peer(), {{"%5B", ""}, {"%5D", ""}});
  peer.erase(0, peer.find(':') + 1);
  std::string address = peer.substr(0, peer.rfind(':'));
  if (api.replica == nullptr) return address;
  if (api.replica->IsPeerKey(HeaderOf(context, cluster::kPeerKeyHeader)))
    return HeaderOf(context, cluster::kCallerHeader);
  return api.replica->CallerBehind(peer).value_or(address);
}

}  // namespace weir::rpc
