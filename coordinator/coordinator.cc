#include "coordinator/coordinator.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <future>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/config.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/net/tls.h"
#include "common/open_files.h"
#include "common/status.h"
#include "common/text.h"
#include "common/url.h"
#include "coordinator/api/current_term.h"
#include "coordinator/cluster/self_check.h"
#include "coordinator/followed_file.h"
#include "coordinator/http/routes.h"
#include "coordinator/rpc/scaler.h"
#include "coordinator/rpc/server.h"
#include "coordinator/term.h"

namespace weir {
namespace {

constexpr const char* kUsualHttp = "127.0.0.1:7431";

absl::StatusOr<ConfigPtr> ConfigIn(const FollowedFile::Text& text,
                                   const Coordinator::Options& options) {
  WEIR_RETURN_IF_ERROR(text.status());
  WEIR_ASSIGN_OR_RETURN(v1::Config config,
                        ParseConfig(*text, options.config_file, ProcessEnvironment));
  if (!options.etcd.urls.empty() && FromProto(config.lease()) < kLeastClusterLease) {
    return Invalid("lease: must be at least {} in a cluster, to outlast a change of leader",
                   FormatDuration(kLeastClusterLease));
  }
  return std::make_shared<const v1::Config>(std::move(config));
}

absl::StatusOr<api::Keys> KeysIn(const FollowedFile::Text& text, const std::string& path) {
  WEIR_RETURN_IF_ERROR(text.status());
  api::Keys keys;
  if (const std::optional<std::string> variable = ProcessEnvironment("WEIR_API_KEYS")) {
    WEIR_RETURN_IF_ERROR(keys.Add(*variable, "WEIR_API_KEYS"));
  }
  WEIR_RETURN_IF_ERROR(path.empty() ? absl::OkStatus() : keys.Add(*text, path));
  return keys;
}

// Refuses an address beyond loopback if there are `missing_flags`, which would keep strangers out.
absl::StatusOr<ListenAddress> CheckedAddress(const char* flag, const std::string& text,
                                             const char* missing_flags) {
  absl::StatusOr<ListenAddress> address = ListenAddress::Resolve(text);
  WEIR_RETURN_IF_ERROR(At(flag, address.status()));
  if (address->loopback || missing_flags == nullptr) return address;
  return Invalid("{}: anyone who can reach {} could run and read jobs; give {}, or --insecure",
                 flag, text, missing_flags);
}

// Empty if none is given.
absl::StatusOr<std::string> GivenPublicUrl(const Coordinator::Options& options) {
  std::string url = options.public_url;
  if (url.empty()) url = ProcessEnvironment("WEIR_PUBLIC_URL").value_or("");
  if (url.empty()) return url;
  if ((!url.starts_with("http://") && !url.starts_with("https://")) || !OriginOf(url).ok() ||
      url.find_first_of("?#@") != std::string::npos ||
      !std::ranges::all_of(url, absl::ascii_isgraph)) {
    return Invalid("{}: {} is not like https://weir.example.com, with at most a port and a path",
                   options.public_url.empty() ? "WEIR_PUBLIC_URL" : "--public-url", Quote(url));
  }
  while (url.ends_with('/')) url.pop_back();
  return url;
}

// Nobody else can connect to 0.0.0.0, so a name takes its place.
std::string ReachableUrl(std::string url, const ListenAddress& web, const std::string& advertise) {
  if (!web.IsAny()) return url;
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return url.replace(url.find(web.host), web.host.size(),
                     advertise.empty() ? name.data() : advertise.substr(0, advertise.rfind(':')));
}

}  // namespace

struct Coordinator::Parts {
  explicit Parts(Options given)
      : options(std::move(given)), config_file(options.config_file), keys_file(options.keys_file) {}

  absl::Status Open() {
    WEIR_ASSIGN_OR_RETURN(own_config, ConfigIn(config_file.first(), options));
    WEIR_ASSIGN_OR_RETURN(api::Keys keys, KeysIn(keys_file.first(), keys_file.path()));
    WEIR_RETURN_IF_ERROR(CheckTlsFiles(options.tls));
    const bool mutual = !options.tls.ca.empty();
    if (mutual && options.tls.cert.empty())
      return Invalid("--tls-client-ca needs --tls-cert and --tls-key");
    const bool allowed = options.insecure || !keys.empty();
    WEIR_ASSIGN_OR_RETURN(
        const ListenAddress listen,
        CheckedAddress("--listen", options.listen,
                       allowed || mutual ? nullptr : "--api-keys, --tls-client-ca"));
    WEIR_ASSIGN_OR_RETURN(const ListenAddress web,
                          CheckedAddress("--http", options.http.empty() ? kUsualHttp : options.http,
                                         allowed ? nullptr : "--api-keys"));

    if (!options.scaler.empty()) {
      WEIR_ASSIGN_OR_RETURN(keda, CheckedAddress("--scaler", options.scaler, nullptr));
    }
    current.keys.Set(std::move(keys));

    WEIR_ASSIGN_OR_RETURN(const std::string given_url, GivenPublicUrl(options));
    absl::Status status = options.etcd.urls.empty() ? OpenAlone(listen) : Join(listen);
    if (status.ok()) status = ServeHttp(web);
    // Even after a failure, because a worker's stream may be waiting for it.
    url_promise.set_value(given_url.empty() && status.ok()
                              ? ReachableUrl(http->url(), web, options.advertise)
                              : given_url);
    return status;
  }

  absl::Status ServeHttp(const ListenAddress& web) {
    auto served = http::Serve(web, options.tls, current);
    if (!served.ok() && options.http.empty())
      served = http::Serve(*ListenAddress::Resolve("127.0.0.1:0"), options.tls, current);
    WEIR_RETURN_IF_ERROR(At("--http", served.status()));
    http = *std::move(served);
    return absl::OkStatus();
  }

  absl::Status OpenAlone(const ListenAddress& listen) {
    WEIR_ASSIGN_OR_RETURN(store, Store::Open(options.data_folder));
    if (cluster::PositionOf(*store)) {
      return Error(Code::kFailedPrecondition,
                   "the data folder {} is in a cluster; give --etcd, or see \"Go back to one "
                   "coordinator\" in docs/cluster.md",
                   options.data_folder);
    }
    WEIR_RETURN_IF_ERROR(Serve(*store, listen, nullptr));
    address = service.rpc->address();
    return absl::OkStatus();
  }

  absl::Status Join(const ListenAddress& listen) {
    if (options.advertise.empty() && listen.IsAny()) {
      return Invalid(
          "--advertise: give the HOST:PORT at which the other replicas can reach this one");
    }
    if (!options.advertise.empty()) {
      WEIR_RETURN_IF_ERROR(At("--advertise", ListenAddress::Resolve(options.advertise).status()));
    }
    TlsFiles peer = options.tls;
    if (peer.ca.empty()) peer.ca = peer.cert;
    if (!options.peer_ca.empty()) peer.ca = options.peer_ca;
    WEIR_RETURN_IF_ERROR(At("--tls-peer-ca", CheckTlsFiles(peer)));
    const auto serve = [this](Store& its_store, cluster::Replica& leader,
                              const std::string& peer_key) {
      current.keys.SetPeerKey(peer_key);
      absl::Status status = Serve(its_store, std::nullopt, &leader);
      if (status.ok()) {
        leader.Lead(std::bind_front(&rpc::Server::Accept, service.rpc.get()),
                    service.term->api().outbox);
      }
      EndService();
      return status;
    };
    WEIR_ASSIGN_OR_RETURN(
        replica,
        cluster::Replica::Start({options.data_folder, options.etcd, listen, options.advertise, peer,
                                 [this] { return refused ? nullptr : OwnConfig(); },
                                 [this] { ApplyOwnConfig(); }, serve}));
    current.replica = replica.get();
    address = replica->address();
    return absl::OkStatus();
  }

  absl::Status Serve(Store& its_store, const std::optional<ListenAddress>& listen,
                     cluster::Replica* leader) {
    auto opened = Term::Open(its_store, OwnConfig(), current.keys, leader);
    WEIR_RETURN_IF_ERROR(At("cannot use the data folder " + options.data_folder, opened.status()));
    service.term = *std::move(opened);
    api::Api& api = service.term->api();
    api.vitals.SetPublicUrl(public_url);
    WEIR_ASSIGN_OR_RETURN(service.rpc, rpc::Server::Start(listen, options.tls, api));
    service.term->Start();
    current.Set(&api);
    if (!keda) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(service.scaler, rpc::Scaler::Start(*keda, api));
    return absl::OkStatus();
  }

  void EndService() {
    if (service.term) service.term->Stop();
    current.Set(nullptr);
    service.scaler.reset();
    service.rpc.reset();
    service.term.reset();
  }

  ConfigPtr OwnConfig() {
    const std::lock_guard lock(mutex);
    return own_config;
  }

  void ApplyOwnConfig() { Push({0, core::Reload{OwnConfig()}}); }

  // A standby drops it.
  void Push(core::Command command) {
    current.With(
        [&](api::Api* api) { return api != nullptr && api->inbox.Push(std::move(command)); });
  }

  void FollowFiles() {
    config_file.Follow([this](const FollowedFile::Text& text) {
      absl::StatusOr<ConfigPtr> config = ConfigIn(text, options);
      if (config.ok()) {
        if (absl::Status some = CheckNotEmpty(*text, config_file.path()); !some.ok()) config = some;
      }
      if (config.ok()) {
        std::unique_lock lock(mutex);
        const bool same = cluster::IsSameConfig(*std::exchange(own_config, *config), **config);
        lock.unlock();
        refused = false;
        // Or a comment that is added to an old file would put that in force.
        if (!hung_up.exchange(false) && same && replica)
          return Log(Level::kInfo, "the config file says the same as before");
        return Push({0, core::Reload{*std::move(config)}});
      }
      refused = true;
      Log(Level::kError, "config refused; the old one stays in force",
          {{"error", MessageOf(config.status())}});
    });
    keys_file.Follow([this](const FollowedFile::Text& text) {
      absl::StatusOr<api::Keys> keys = KeysIn(text, keys_file.path());
      if (!keys.ok()) {
        return Log(Level::kError, "API keys refused; the old ones stay in force",
                   {{"error", MessageOf(keys.status())}});
      }
      current.keys.Set(*std::move(keys));
      Push({0, core::AuditEvent{.action = "reload", .what = "the API keys"}});
      Log(Level::kInfo, "API keys reloaded");
    });
  }

  ~Parts() {
    if (replica) replica->Stop();
    EndService();
  }

  const Options options;
  std::optional<ListenAddress> keda;
  std::string address;
  std::promise<std::string> url_promise;
  const std::shared_future<std::string> public_url = url_promise.get_future().share();
  std::mutex mutex;
  ConfigPtr own_config;
  std::atomic<bool> refused = false;  // The config file, as it is now.
  std::atomic<bool> hung_up = false;  // SIGHUP has asked for the file to be read again.
  api::CurrentTerm current;
  std::unique_ptr<Store> store;  // A replica has its own.
  struct {
    std::unique_ptr<Term> term;
    std::unique_ptr<rpc::Server> rpc;
    std::unique_ptr<rpc::Scaler> scaler;
  } service;
  std::unique_ptr<cluster::Replica> replica;
  std::unique_ptr<WebServer> http;
  FollowedFile config_file;
  FollowedFile keys_file;
};

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Start(const Options& options) {
  auto parts = std::make_unique<Parts>(options);
  WEIR_RETURN_IF_ERROR(parts->Open());
  parts->FollowFiles();
  if (MostOpenFiles() < kMaxWorkers) {
    Log(Level::kWarn,
        "few open files are allowed, and each connection takes one; raise `ulimit -Hn`",
        {{"limit", MostOpenFiles()}});
  }
  Log(Level::kInfo, "coordinator is ready",
      {{"address", parts->address}, {"http", parts->http->url()}, {"data", options.data_folder}});
  return std::unique_ptr<Coordinator>(new Coordinator(std::move(parts)));
}

Coordinator::Coordinator(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Coordinator::~Coordinator() {
  parts_.reset();
  Log(Level::kInfo, "coordinator has stopped");
}

const std::string& Coordinator::address() const { return parts_->address; }

const std::string& Coordinator::url() const { return parts_->http->url(); }

ConfigPtr Coordinator::config() const {
  return parts_->current.With(
      [&](api::Api* api) { return api != nullptr ? api->inbox.config() : parts_->OwnConfig(); });
}

void Coordinator::Reload() {
  const bool has_keys = parts_->keys_file.Reload();
  parts_->hung_up = true;
  if (parts_->config_file.Reload()) return;
  // The config in force may have come from another replica's file or variables.
  if (parts_->replica) return parts_->ApplyOwnConfig();
  if (!has_keys) Log(Level::kWarn, "nothing to reload: --config names no file");
}

}  // namespace weir
