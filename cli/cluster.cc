#include "cli/cluster_flags.h"
#include "cli/command.h"
#include "cli/output.h"
#include "common/clock.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/cluster/diagnosis.h"
#include "coordinator/cluster/folder.h"

namespace weir::cli {
namespace {

std::string RoleOf(const v1::Cluster::Replica& replica) {
  if (!replica.has_down_for()) return Prose(v1::Cluster::Replica::Role_Name(replica.role()));
  return "down for " + FormatDuration(std::chrono::seconds(replica.down_for().seconds()));
}

class ClusterInitCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("--data", folder_, "The folder of a stopped coordinator, or a new one");
    DeclareEtcdFlags(flags, etcd_);
    flags.Add("--if-new", if_new_, "Do nothing if etcd has a cluster or the folder is in one")
        .Notes(
            "Run it once. Then start `weir coordinator --etcd` on this folder, and on empty ones "
            "elsewhere.");
  }

  Exit Run(const Globals& /*globals*/) override {
    WEIR_ASSIGN_OR_RETURN(const auto journal, cluster::EtcdJournal::Connect(etcd_));
    const absl::StatusOr<std::string> id = cluster::Init(folder_, *journal, /*recover=*/!if_new_);
    if (if_new_ && absl::IsAlreadyExists(id.status())) return 0;
    WEIR_RETURN_IF_ERROR(id.status());
    PrintLine("made cluster " + *id);
    return 0;
  }

  std::string folder_;
  cluster::EtcdOptions etcd_;
  bool if_new_ = false;
};

class ClusterStatusCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--data", folder_, "Say instead how far a stopped replica's folder has come")
        .Coordinator()
        .Json();
  }

  Exit Run(const Globals& globals) override {
    if (folder_) {
      WEIR_ASSIGN_OR_RETURN(const cluster::Position position, cluster::PositionOf(*folder_));
      PrintAs(globals.json, position,
              fmt::format("cluster {}, term {}, entry {}", position.cluster(), position.term(),
                          position.index()));
      return 0;
    }
    const std::jthread warner = cluster::WarnWhileWaiting(globals.endpoint.address, PrintError);
    WEIR_ASSIGN_OR_RETURN(const auto coordinator, Client(globals.endpoint).GetCoordinator());
    if (!coordinator.has_cluster()) {
      return absl::FailedPreconditionError(
          "the coordinator is in no cluster, or this API key is confined");
    }
    const v1::Cluster& cluster = coordinator.cluster();
    PrintAs(
        globals.json, cluster,
        fmt::format("cluster {}, term {}; the journal has {} MiB{}{}", cluster.id(), cluster.term(),
                    cluster.journal_bytes() >> 20, cluster.journal_full() ? " and is full" : "",
                    cluster.etcd_bytes() == 0
                        ? ""
                        : fmt::format(", and etcd's database {} MiB", cluster.etcd_bytes() >> 20)));
    if (globals.json) return 0;
    Rows rows = {{"REPLICA", "ROLE", "LAG", "VERSION", "CONFIG"}};
    for (const v1::Cluster::Replica& replica : cluster.replicas()) {
      rows.push_back({replica.address(), RoleOf(replica),
                      fmt::format("{}s", replica.lag().seconds()), replica.version(),
                      replica.config_differs() ? "differs" : "in force"});
    }
    PrintTable(rows);
    for (const v1::Cluster::Problem& problem : cluster.problems())
      PrintLine("problem: " + problem.message());
    for (const v1::Cluster::Replica& replica : cluster.replicas()) {
      if (!replica.problem().empty())
        PrintLine(fmt::format("problem at {}: {}", replica.address(), replica.problem()));
    }
    return 0;
  }

  std::optional<std::string> folder_;
};

class ClusterStepDownCommand : public Command {
  void Declare(Flags& flags) override { flags.Coordinator(); }

  Exit Run(const Globals& globals) override {
    WEIR_RETURN_IF_ERROR(Client(globals.endpoint).StepDown());
    PrintLine("the leader is handing over");
    return 0;
  }
};

class ClusterLeaveCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("--data", folder_, "Make this stopped replica's folder a lone coordinator's")
        .Add("--replica", address_,
             "Or forget the replica at this address, which has gone for good")
        .Add("--force", force_, "With --data, do without --etcd, and leave the cluster as it is");
    DeclareEtcdFlags(flags, etcd_);
    flags.Notes("With --data, stop every replica first.");
  }

  Exit Run(const Globals& /*globals*/) override {
    if (folder_.has_value() == address_.has_value())
      return Invalid("give either --data or --replica");
    if (folder_ && etcd_.urls.empty() && !force_) {
      return Invalid(
          "--etcd: give it, so that the folder takes the last commits and no other replica can "
          "lead again. If etcd has gone for good, stop all the replicas and give --force");
    }
    std::unique_ptr<cluster::EtcdJournal> journal;
    if (address_ || !etcd_.urls.empty()) {
      WEIR_ASSIGN_OR_RETURN(journal, cluster::EtcdJournal::Connect(etcd_));
    }
    if (address_) {
      WEIR_RETURN_IF_ERROR(cluster::Forget(*address_, *journal));
      PrintLine("forgotten");
      return 0;
    }
    WEIR_ASSIGN_OR_RETURN(const bool whole, cluster::Leave(*folder_, journal.get()));
    PrintLine(whole ? "the folder is a lone coordinator's, with every commit"
                    : "the folder is a lone coordinator's. It may lack the last commits, so it "
                      "starts as after a restore");
    return 0;
  }

  std::optional<std::string> folder_, address_;
  cluster::EtcdOptions etcd_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> NewClusterInit() { return std::make_unique<ClusterInitCommand>(); }
std::unique_ptr<Command> NewClusterStatus() { return std::make_unique<ClusterStatusCommand>(); }
std::unique_ptr<Command> NewClusterStepDown() { return std::make_unique<ClusterStepDownCommand>(); }
std::unique_ptr<Command> NewClusterLeave() { return std::make_unique<ClusterLeaveCommand>(); }

}  // namespace weir::cli
