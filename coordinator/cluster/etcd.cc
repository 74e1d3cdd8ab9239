#include "coordinator/cluster/etcd.h"

#include <algorithm>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/client/call_bytes.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "common/url.h"

namespace weir::cluster {
namespace {

template <typename Message>
absl::StatusOr<Message> Parsed(const absl::StatusOr<std::string>& bytes) {
  WEIR_RETURN_IF_ERROR(bytes.status());
  Message message;
  if (message.ParseFromString(*bytes)) return message;
  return absl::UnavailableError("etcd's answer can't be read");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Etcd>> Etcd::Connect(const EtcdOptions& options) {
  std::unique_ptr<Etcd> etcd(new Etcd());
  const std::vector<std::string> urls = absl::StrSplit(options.urls, ',');
  for (const std::string& url : urls) {
    const absl::StatusOr<Origin> origin = OriginOf(url);
    if (!origin.ok())
      return Invalid("--etcd: {} is not a URL like https://etcd-1:2379", Quote(url));
    if (absl::StartsWithIgnoreCase(url, "https:") == options.tls.ca.empty()) {
      return Invalid("--etcd: an https URL and --etcd-ca go together, and {} does not fit",
                     Quote(url));
    }
    Endpoint endpoint(fmt::format("{}:{}", origin->host, origin->port));
    endpoint.api_key.clear();
    endpoint.tls = options.tls;
    WEIR_RETURN_IF_ERROR(At("--etcd", CheckEndpoint(endpoint)));
    etcd->members_.push_back({url, NewChannel(endpoint)});
  }
  if (options.user.empty()) return etcd;
  const size_t colon = options.user.find(':');
  if (colon == std::string::npos) return Invalid("WEIR_ETCD_USER: write NAME:PASSWORD");
  etcd->login_.set_name(options.user.substr(0, colon));
  etcd->login_.set_password(options.user.substr(colon + 1));
  return etcd;
}

absl::StatusOr<std::string> Etcd::Call(const char* path, const std::string& request) {
  std::unique_lock lock(mutex_);
  const size_t tried = current_;
  // A member that is frozen must cost less than a standby's patience, and one that is slow get
  // through.
  const Duration patience = kEtcdTry * (1 << std::min<size_t>(failures_ / members_.size(), 2));
  std::string token = token_;
  lock.unlock();

  // gRPC connects again only while somebody waits on the channel, and a call that fails at once
  // doesn't.
  if (grpc::Channel& channel = *members_[tried].channel;
      channel.GetState(true) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
    channel.WaitForConnected(std::chrono::system_clock::now() + 5 * kEtcdPause);
  }
  const auto call = [&](const char* to, const std::string& bytes, Duration within) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + within);
    context.AddMetadata("hasleader", "true");  // Or a member that is cut off would keep it waiting.
    if (!token.empty()) context.AddMetadata("token", token);
    return CallWithBytes(members_[tried].channel, context, to, bytes);
  };
  absl::StatusOr<std::string> response = [&]() -> absl::StatusOr<std::string> {
    if (token.empty() && !login_.name().empty()) {
      WEIR_ASSIGN_OR_RETURN(const auto session,
                            Parsed<etcd::Session>(call("/etcdserverpb.Auth/Authenticate",
                                                       login_.SerializeAsString(), 4 * kEtcdTry)));
      token = session.token();
    }
    return call(path, request, patience);
  }();

  lock.lock();
  token_ = absl::IsUnauthenticated(response.status()) || absl::IsInvalidArgument(response.status())
               ? ""
               : token;
  failures_ = response.ok() ? 0 : failures_ + 1;
  if (response.ok()) return response;
  if (current_ == tried) current_ = (tried + 1) % members_.size();
  lock.unlock();
  std::this_thread::sleep_for(kEtcdPause);
  return Error(Code::kUnavailable, "etcd at {}: {}", members_[tried].url,
               MessageOf(response.status()));
}

absl::StatusOr<etcd::Outcome> Etcd::Run(const etcd::Transaction& transaction) {
  return Parsed<etcd::Outcome>(Call("/etcdserverpb.KV/Txn", transaction.SerializeAsString()));
}

absl::Status Etcd::Compact(int64_t revision) {
  etcd::Compaction request;
  request.set_revision(revision);
  return Call("/etcdserverpb.KV/Compact", request.SerializeAsString()).status();
}

absl::StatusOr<uint64_t> Etcd::DatabaseBytes() {
  WEIR_ASSIGN_OR_RETURN(const auto status,
                        Parsed<etcd::Status>(Call("/etcdserverpb.Maintenance/Status", "")));
  return status.database_bytes();
}

}  // namespace weir::cluster
