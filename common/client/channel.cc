#include "common/client/channel.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>

#include "absl/strings/match.h"
#include "common/client/address_list.h"
#include "common/limits.h"
#include "common/net/tls.h"
#include "common/net/tls_copies.h"
#include "common/status.h"

namespace weir {

namespace {

std::shared_ptr<grpc::ChannelCredentials> CredentialsOf(const TlsFiles& files) {
  namespace tls = grpc::experimental;
  if (files.ca.empty()) return grpc::InsecureChannelCredentials();
  const TlsFiles copies = CheckedCopiesOf(files);
  tls::TlsChannelCredentialsOptions options;
  options.set_certificate_provider(std::make_shared<tls::FileWatcherCertificateProvider>(
      copies.key, copies.cert, copies.ca, kTlsRefreshSeconds));
  options.watch_root_certs();
  if (!files.cert.empty()) options.watch_identity_key_cert_pairs();
  return tls::TlsCredentials(options);
}

}  // namespace

std::shared_ptr<grpc::Channel> NewChannel(const Endpoint& endpoint, bool large,
                                          const std::string& replicas) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // A proxy in the environment is for fetches.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, replicas.empty() ? 1'000 : 200);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1'000);  // It may have moved.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, replicas.empty() ? 20'000 : 500);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetMaxReceiveMessageSize(kMaxRequestBytes);
  if (replicas.empty())
    return grpc::CreateCustomChannel(endpoint.address, CredentialsOf(endpoint.tls), arguments);

  const std::string first = FirstAddress(endpoint);
  arguments.SetLoadBalancingPolicyName("round_robin");  // So that none waits for a frozen one.
  arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, first);
  arguments.SetSslTargetNameOverride(first.substr(0, first.rfind(':')));
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 1'000);  // It is the time for one attempt.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, large ? 20'000 : 900);
  return grpc::CreateCustomChannel(replicas, CredentialsOf(endpoint.tls), arguments);
}

void AddApiKey(const Endpoint& endpoint, grpc::ClientContext& context) {
  if (!endpoint.api_key.empty()) context.AddMetadata("authorization", "Bearer " + endpoint.api_key);
}

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<Code>(status.error_code()), status.error_message()};
}

bool HasHungUp(const std::string& cause) {
  const auto says = [&](const char* text) { return absl::StrContains(cause, text); };
  return says("failed to connect") &&
         (says("Socket closed") || says("reset by peer") || says("Broken pipe"));
}

absl::Status UnreachableError(const Endpoint& endpoint, const std::string& cause) {
  const auto says = [&](const char* text) { return absl::StrContains(cause, text); };
  const char* advice = IsList(endpoint) ? "its cluster is down, or has no leader"
                                        : "start one with `weir dev`, or set WEIR_ADDRESS";
  if (says("andshake") || says("verification")) {
    advice =
        "the TLS handshake failed: check that it uses TLS, and that its certificate is for that "
        "name and comes from --tls-ca";
  } else if (HasHungUp(cause)) {
    advice =
        endpoint.tls.ca.empty()
            ? "it hung up; if it uses TLS, give --tls-ca or WEIR_TLS_CA"
            : "it hung up; if it uses mutual TLS, give a --tls-cert and --tls-key that it trusts";
  }
  return Error(Code::kUnavailable, "cannot reach the coordinator at {}; {}", endpoint.address,
               advice);
}

absl::Status Explained(const Endpoint& endpoint, const grpc::Status& ending) {
  absl::Status status = FromGrpc(ending);
  if (absl::IsUnimplemented(status)) {
    // gRPC gives no message.
    return Error(status.code(),
                 "{} does not serve this call; check the address, or upgrade the coordinator",
                 endpoint.address);
  }
  // That is how gRPC sheds a call when its quota is used up.
  if (absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "RST_STREAM")) {
    return Error(status.code(),
                 "the coordinator has no memory for the requests that are arriving; retry later");
  }
  if (!IsInterruption(status)) return status;
  return Error(Code::kUnavailable, "lost the coordinator at {} before it answered ({})",
               endpoint.address, MessageOf(status));
}

}  // namespace weir
