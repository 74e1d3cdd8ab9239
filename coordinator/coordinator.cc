#include "coordinator/coordinator.h"

#include <algorithm>
#include <random>
#include <thread>

#include "common/config.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/net/tls.h"
#include "common/open_files.h"
#include "common/status.h"
#include "coordinator/core/core.h"
#include "coordinator/followed_file.h"
#include "coordinator/http/routes.h"
#include "coordinator/loop/round.h"
#include "coordinator/rpc/scaler.h"
#include "coordinator/rpc/server.h"
#include "coordinator/store/reclaimer.h"

namespace weir {
namespace {

constexpr const char* kUsualHttp = "127.0.0.1:7431";
constexpr std::chrono::seconds kLookAtDisk{1};
constexpr std::chrono::milliseconds kLeastBetweenLooks{10};

// Whatever arrived during one sync shares the next.
void CommitLoop(core::Core& core, api::Api& api) {
  const auto commit = [&](const core::Changes& changes) {
    if (std::ranges::all_of(changes, &core::Rows::empty)) return;
    api.vitals.OnCommitStart();
    api.store.Commit(changes);
    api.vitals.OnCommitEnd();
  };
  Time looked_at;
  for (bool last = false; !last;) {
    loop::Inbox::Round round =
        api.inbox.Take(std::min(core.NextDeadline(), SteadyNow() + kLookAtDisk));
    last = round.last;
    if (round.now.steady >= looked_at + kLeastBetweenLooks) {
      looked_at = round.now.steady;
      core.SetFreeBytes(api.store.FreeBytes());
    }
    loop::RunRound(std::move(round), core, commit, api.outbox);
    api.inbox.set_config(core.config());
  }
}

absl::StatusOr<ConfigPtr> ConfigIn(const FollowedFile::Text& text, const std::string& path) {
  WEIR_RETURN_IF_ERROR(text.status());
  WEIR_ASSIGN_OR_RETURN(v1::Config config, ParseConfig(*text, path, ProcessEnvironment));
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

}  // namespace

struct Coordinator::Parts {
  explicit Parts(const Options& options)
      : config_file(options.config_file), keys_file(options.keys_file) {}

  absl::Status Open(const Options& options) {
    WEIR_ASSIGN_OR_RETURN(const ConfigPtr config,
                          ConfigIn(config_file.first(), config_file.path()));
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

    WEIR_ASSIGN_OR_RETURN(store, Store::Open(options.data_folder));
    auto opened = core::Core::Open(
        *store,
        {.config = config, .seed = std::random_device()(), .debug = IsLogged(Level::kDebug)},
        {SteadyNow(), WallNow()});
    WEIR_RETURN_IF_ERROR(At("cannot use the data folder " + options.data_folder, opened.status()));
    core = *std::move(opened);
    api = std::make_unique<api::Api>(*store);
    api->inbox.set_config(config);
    api->SetKeys(std::move(keys));
    reclaimer.emplace(*store, [this] { return api->inbox.config()->min_free_bytes(); });

    WEIR_ASSIGN_OR_RETURN(rpc, rpc::Server::Start(listen, options.tls, *api));
    // Only now, because its first round starts the leases of workers that have to reconnect.
    loop = std::thread([this] { CommitLoop(*core, *api); });
    auto served = http::Serve(web, options.tls, *api);
    if (!served.ok() && options.http.empty())
      served = http::Serve(*ListenAddress::Resolve("127.0.0.1:0"), options.tls, *api);
    WEIR_RETURN_IF_ERROR(At("--http", served.status()));
    http = *std::move(served);
    if (options.scaler.empty()) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(const ListenAddress keda,
                          CheckedAddress("--scaler", options.scaler, nullptr));
    WEIR_ASSIGN_OR_RETURN(scaler, rpc::Scaler::Start(keda, *api));
    return absl::OkStatus();
  }

  void FollowFiles() {
    config_file.Follow([this](const FollowedFile::Text& text) {
      absl::StatusOr<ConfigPtr> config = ConfigIn(text, config_file.path());
      if (config.ok())
        return static_cast<void>(api->inbox.Push({0, core::Reload{*std::move(config)}}));
      Log(Level::kError, "config refused; the old one stays in force",
          {{"error", MessageOf(config.status())}});
    });
    keys_file.Follow([this](const FollowedFile::Text& text) {
      absl::StatusOr<api::Keys> keys = KeysIn(text, keys_file.path());
      if (!keys.ok()) {
        return Log(Level::kError, "API keys refused; the old ones stay in force",
                   {{"error", MessageOf(keys.status())}});
      }
      api->SetKeys(*std::move(keys));
      api->inbox.Push({0, core::Deed{.action = "reload", .what = "the API keys"}});
      Log(Level::kInfo, "API keys reloaded");
    });
  }

  ~Parts() {
    if (!loop.joinable()) return;
    api->inbox.Close({0, core::PrepareStop()});
    loop.join();
    api->outbox.DismissAll();
  }

  std::unique_ptr<Store> store;
  std::unique_ptr<core::Core> core;
  std::unique_ptr<api::Api> api;
  std::optional<Reclaimer> reclaimer;
  std::thread loop;
  std::unique_ptr<rpc::Server> rpc;
  std::unique_ptr<WebServer> http;
  std::unique_ptr<rpc::Scaler> scaler;
  FollowedFile config_file;
  FollowedFile keys_file;
};

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Start(const Options& options) {
  auto parts = std::make_unique<Parts>(options);
  WEIR_RETURN_IF_ERROR(parts->Open(options));
  parts->FollowFiles();
  if (MostOpenFiles() < kMaxWorkers) {
    Log(Level::kWarn,
        "few open files are allowed, and each connection takes one; raise `ulimit -Hn`",
        {{"limit", MostOpenFiles()}});
  }
  Log(Level::kInfo, "coordinator is ready",
      {{"address", parts->rpc->address()},
       {"http", parts->http->url()},
       {"data", options.data_folder}});
  return std::unique_ptr<Coordinator>(new Coordinator(std::move(parts)));
}

Coordinator::Coordinator(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Coordinator::~Coordinator() {
  parts_.reset();
  Log(Level::kInfo, "coordinator has stopped");
}

const std::string& Coordinator::address() const { return parts_->rpc->address(); }

const std::string& Coordinator::url() const { return parts_->http->url(); }

ConfigPtr Coordinator::config() const { return parts_->api->inbox.config(); }

void Coordinator::Reload() {
  const bool has_keys = parts_->keys_file.Reload();
  if (!parts_->config_file.Reload() && !has_keys)
    Log(Level::kWarn, "nothing to reload: --config names no file");
}

}  // namespace weir
