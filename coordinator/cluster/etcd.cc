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

// By text, as etcd gives these with other codes from one version and call to the next.
Code CodeOfEtcd(const absl::Status& status) {
  if (absl::StrContains(status.message(), "permission denied")) return Code::kPermissionDenied;
  if (absl::StrContains(status.message(), "has been compacted")) return Code::kOutOfRange;
  return status.ok() ? Code::kOk : Code::kUnavailable;
}

// A token expires, and one that is signed also ends with any change of etcd's users or roles.
bool IsTokenStale(const absl::Status& status) {
  return absl::IsUnauthenticated(status) || absl::IsInvalidArgument(status) ||
         (absl::IsUnknown(status) && CodeOfEtcd(status) == Code::kUnavailable);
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
    etcd->members_.push_back({url, endpoint, NewChannel(endpoint)});
  }
  if (options.user.empty()) return etcd;
  const size_t colon = options.user.find(':');
  if (colon == std::string::npos) return Invalid("WEIR_ETCD_USER: write NAME:PASSWORD");
  etcd->login_.set_name(options.user.substr(0, colon));
  etcd->login_.set_password(options.user.substr(colon + 1));
  return etcd;
}

absl::StatusOr<std::string> Etcd::Call(const char* path, const std::string& request, Pace& pace,
                                       const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const size_t tried = current_;
  Member& member = members_[tried];
  const std::shared_ptr<grpc::Channel> channel = member.channel;
  const Duration usual = std::max(pace.least, 3 * pace.slowest);
  const Duration patience =
      std::min(usual * (1 << std::min<size_t>(pace.timeouts / members_.size(), 5)),
               std::max<Duration>(pace.least, kLongestEtcdTry));
  const std::string old_token = token_;
  std::string token = token_;
  lock.unlock();

  // gRPC connects again only while somebody waits on the channel, and a call that fails at once
  // doesn't.
  if (channel->GetState(true) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
    channel->WaitForConnected(std::chrono::system_clock::now() + 5 * kEtcdPause);
  }
  Time sent_at;
  const auto call = [&](const char* to, const std::string& bytes, Duration within) {
    sent_at = SteadyNow();
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + within);
    context.AddMetadata("hasleader", "true");  // Or a member that is cut off would keep it waiting.
    if (!token.empty()) context.AddMetadata("token", token);
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    return CallWithBytes(channel, context, to, bytes);
  };
  absl::StatusOr<std::string> response = [&]() -> absl::StatusOr<std::string> {
    if (token.empty() && !login_.name().empty()) {
      WEIR_ASSIGN_OR_RETURN(
          const auto session,
          Parsed<etcd::Session>(call("/etcdserverpb.Auth/Authenticate", login_.SerializeAsString(),
                                     patience + 3 * kEtcdTry)));
      token = session.token();
    }
    return call(path, request, patience);
  }();

  const Code code = CodeOfEtcd(response.status());
  lock.lock();
  if (token_ == old_token) token_ = IsTokenStale(response.status()) ? "" : token;
  if (response.ok()) {
    member.heard_at = SteadyNow();
    pace.timeouts = 0;
    pace.slowest = std::max(SteadyNow() - sent_at, pace.slowest * 3 / 4);
    return response;
  }
  if (absl::IsDeadlineExceeded(response.status())) {
    ++pace.timeouts;
    // Its name may have moved to another address, which gRPC would take long to look for.
    if (SteadyNow() > member.heard_at + kAppendPatience) {
      member.channel = NewChannel(member.endpoint);
      member.heard_at = SteadyNow();
    }
  }
  if (code == Code::kUnavailable && current_ == tried) current_ = (tried + 1) % members_.size();
  lock.unlock();
  std::this_thread::sleep_for(kEtcdPause);
  return Error(code, "etcd at {}: {}", member.url, MessageOf(response.status()));
}

absl::StatusOr<etcd::Outcome> Etcd::Run(const etcd::Transaction& transaction) {
  Pace& pace =
      std::ranges::all_of(transaction.then(), &etcd::Operation::has_read) ? reads_ : writes_;
  return Parsed<etcd::Outcome>(Call("/etcdserverpb.KV/Txn", transaction.SerializeAsString(), pace));
}

absl::Status Etcd::Compact(int64_t revision, const std::stop_token& stop) {
  etcd::Compaction request;
  request.set_revision(revision);
  request.set_physical(true);
  Pace pace{.least = kCompactionPatience};
  const absl::Status status =
      Call("/etcdserverpb.KV/Compact", request.SerializeAsString(), pace, stop).status();
  return absl::IsOutOfRange(status) ? absl::OkStatus() : status;
}

absl::StatusOr<uint64_t> Etcd::DatabaseBytes() {
  WEIR_ASSIGN_OR_RETURN(const auto status,
                        Parsed<etcd::Status>(Call("/etcdserverpb.Maintenance/Status", "", reads_)));
  return status.database_bytes();
}

}  // namespace weir::cluster
