#include <unistd.h>

#include <algorithm>
#include <list>
#include <thread>

#include "cli/command.h"
#include "cli/local_cluster.h"
#include "cli/output.h"
#include "cli/serving.h"
#include "cli/signals.h"
#include "cli/watching.h"
#include "common/fetch_jobs.h"
#include "common/limits.h"
#include "common/settings.h"
#include "common/status.h"
#include "coordinator/coordinator.h"
#include "worker/fetch/request.h"

namespace weir::cli {
namespace {

// TLS files in the environment are for some other coordinator.
Endpoint WithoutTls(Endpoint endpoint) {
  endpoint.tls = {};
  return endpoint;
}

// The least limit among the type's pools that have no keys.
uint32_t SlotsToFill(const v1::Config& config, const std::string& type) {
  std::optional<uint32_t> least;
  const TypeSettings settings = SettingsOfType(config, type);
  for (const store::Claim& claim : settings.claims) {
    const v1::PoolConfig& pool = config.pools().at(claim.pool());
    if (IsKeyed(pool) || !pool.has_limit()) continue;
    least = std::min(least.value_or(kMaxSlots), pool.limit() / claim.weight());
  }
  return least.value_or(0);
}

class DevCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--data", coordinator_.data_folder, "The folder to keep jobs in")
        .Add("--config", coordinator_.config_file, "A YAML file; reloaded when it changes")
        .Add("--listen", coordinator_.listen, "The address for gRPC")
        .Add("--http", coordinator_.http,
             "The address for the dashboard; the default is 127.0.0.1:7431")
        .Add("--public-url", coordinator_.public_url,
             "Where webhooks and browsers reach --http, such as a tunnel; also WEIR_PUBLIC_URL")
        .Add("--insecure", coordinator_.insecure, "Listen beyond loopback with no keys")
        .Add("--replicas", replicas_, "Start etcd and a cluster of this many coordinators, up to 5")
        .Add("--type", type_, "The job type that the command runs, and that --watch submits");
    handlers_.Declare(flags);
    flags.Add("--watch", watch_.folder,
              "A folder whose files to ingest; the flags below are for it");
    DeclareWatchFlags(flags, watch_);
    flags.Json().Logs().Notes(
        R"(A fetch worker always runs, and may reach loopback. A command after -- gets a worker too:

  weir dev --watch docs -- sh -c 'wc -w <"$WEIR_FILE"'
  weir dev --type upper -- tr a-z A-Z

Each worker has enough slots to fill its pools. `weir worker --help` says what a command gets.)");
  }

  bool TakesCommandLine() const override { return true; }

  Exit Run(const Globals& globals) override {
    if (!coordinator_.config_file.empty()) std::signal(SIGHUP, SIG_DFL);
    const Signals signals({SIGINT, SIGTERM, SIGHUP});
    const bool has_command = !globals.command_line.empty();
    const bool serves_type = has_command || !handlers_.post.empty();
    const bool fetches = !serves_type || type_ != kFetchType;
    WEIR_RETURN_IF_ERROR(handlers_.Check(fetches, has_command));
    if (!watch_.folder.empty() && !serves_type) {
      return Invalid(R"(--watch needs --post or a command, as in: -- sh -c 'wc -w <"$WEIR_FILE"')");
    }
    handlers_.allowed.insert(handlers_.allowed.end(), {"127.0.0.0/8", "::1"});
    WorkerOptions options{.endpoint = WithoutTls(coordinator_.listen)};
    WEIR_ASSIGN_OR_RETURN(options.slots, handlers_.Slots());
    WEIR_ASSIGN_OR_RETURN(const auto guardian, handlers_.StartGuardian(globals, options));
    if (replicas_ < 1 || replicas_ > 5) return Invalid("--replicas: must be from 1 to 5");
    std::unique_ptr<Coordinator> lone;
    LocalCluster cluster;
    if (replicas_ == 1) {
      WEIR_ASSIGN_OR_RETURN(lone, Coordinator::Start(coordinator_));
      PrintError("the dashboard is at " + lone->url());
      endpoint_ = WithoutTls(lone->address());
      config_ = *lone->config();
    } else {
      WEIR_RETURN_IF_ERROR(cluster.Start(coordinator_, replicas_));
      endpoint_ = WithoutTls(cluster.addresses());
      WEIR_ASSIGN_OR_RETURN(const auto leader, Client(endpoint_).GetCoordinator());
      config_ = leader.config();
    }
    watch_.type = type_;
    handlers_.SetOptions({type_}, options);
    Worker of_type(OptionsFor(type_, options));
    WEIR_RETURN_IF_ERROR(
        handlers_.AddTo(of_type, type_, type_ == kIngestType || !watch_.folder.empty(), *guardian));
    WEIR_ASSIGN_OR_RETURN(const Handler for_fetch, handlers_.ForFetch(endpoint_));

    if (serves_type) Serve(of_type);
    if (fetches) {
      Serve(Worker(OptionsFor(kFetchType, {.slots = options.slots})).Handle(kFetchType, for_fetch));
    }
    if (!watch_.folder.empty()) {
      Start([&](const std::stop_token& stop) {
        return WatchAndPrint(Client(endpoint_), watch_, globals.json, stop);
      });
    }
    while (signals.Next().si_signo == SIGHUP && !coordinator_.config_file.empty()) {
      if (lone) lone->Reload();
    }
    stopping_ = true;
    signals.ExitOnNext();
    for (std::jthread& part : parts_) part.request_stop();
    parts_.clear();
    return code_.load();
  }

  WorkerOptions OptionsFor(const std::string& type, WorkerOptions options) const {
    options.endpoint = endpoint_;
    options.name = "dev-" + type;
    if (!handlers_.slots) options.slots = std::max(options.slots, SlotsToFill(config_, type));
    return options;
  }

  void Serve(const Worker& worker) {
    Start([worker](const std::stop_token& stop) -> Exit {
      WEIR_RETURN_IF_ERROR(worker.Run(stop));
      return 0;
    });
  }

  // When any part ends, they all do.
  void Start(std::function<Exit(const std::stop_token&)> part) {
    parts_.emplace_back([this, part = std::move(part)](const std::stop_token& stop) {
      const Exit exit = part(stop);
      if (!exit.ok()) PrintError(MessageOf(exit.status()));
      code_ |= exit.value_or(1);
      if (!stopping_.exchange(true)) kill(getpid(), SIGTERM);
    });
  }

  Coordinator::Options coordinator_{.data_folder = ".weir"};
  uint32_t replicas_ = 1;
  Endpoint endpoint_;
  v1::Config config_;
  HandlerFlags handlers_;
  WatchOptions watch_;
  std::string type_ = kIngestType;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> code_ = 0;
  std::list<std::jthread> parts_;
};

}  // namespace

std::unique_ptr<Command> NewDev() { return std::make_unique<DevCommand>(); }

}  // namespace weir::cli
