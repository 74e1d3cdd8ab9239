#include "coordinator/coordinator.h"

#include "cli/cluster_flags.h"
#include "cli/command.h"
#include "cli/signals.h"
#include "common/config.h"
#include "common/status.h"

namespace weir::cli {
namespace {

class CoordinatorCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("--data", options_.data_folder, "The folder to keep jobs in")
        .Add("--config", options_.config_file,
             "A YAML file; reloaded when it changes, and on SIGHUP")
        .Add("--listen", options_.listen, "The address for gRPC")
        .Add("--http", options_.http,
             "The address for the dashboard, probes, metrics and JSON; the default is "
             "127.0.0.1:7431")
        .Add("--public-url", options_.public_url,
             "Where webhooks and browsers reach --http, such as https://weir.example.com; also "
             "WEIR_PUBLIC_URL")
        .Add("--scaler", options_.scaler,
             "An address for KEDA's external scaler, which has no TLS and needs no key")
        .Add("--api-keys", keys_file_,
             "A file of ROLE:KEY lines, reloaded when it changes; also WEIR_API_KEYS")
        .Add("--tls-cert", options_.tls.cert,
             "A PEM certificate for both addresses, reloaded when it changes")
        .Add("--tls-key", options_.tls.key, "Its PEM key")
        .Add("--tls-client-ca", options_.tls.ca,
             "Mutual TLS: gRPC callers need a certificate from this PEM file's authorities")
        .Add("--insecure", options_.insecure, "Listen beyond loopback with no keys or mutual TLS");
    DeclareEtcdFlags(flags, options_.etcd);
    flags
        .Add("--advertise", options_.advertise,
             "Where the other replicas reach its gRPC port, if not at --listen")
        .Add("--tls-peer-ca", options_.peer_ca,
             "The authorities for the other replicas' certificates")
        .Logs()
        .Notes(
            "The roles are submit, work, read, declare and admin. With no keys, every caller is an "
            "admin.");
  }

  Exit Run(const Globals& /*globals*/) override {
    if (keys_file_ == "") return Invalid("--api-keys: the name of the file is empty");
    options_.keys_file = keys_file_.value_or("");
    std::signal(SIGHUP, SIG_DFL);  // It means reload, even under nohup.
    const Signals signals({SIGINT, SIGTERM, SIGHUP});
    WarnOfOtherRolesVariables(Role::kCoordinator);
    WEIR_ASSIGN_OR_RETURN(const auto coordinator, Coordinator::Start(options_));
    while (signals.Next().si_signo == SIGHUP) coordinator->Reload();
    return 0;
  }

  Coordinator::Options options_;
  std::optional<std::string> keys_file_;
};

}  // namespace

std::unique_ptr<Command> NewCoordinator() { return std::make_unique<CoordinatorCommand>(); }

}  // namespace weir::cli
