#pragma once

#include <memory>
#include <optional>
#include <thread>

#include "absl/status/statusor.h"
#include "coordinator/api/api.h"
#include "coordinator/cluster/replica.h"
#include "coordinator/loop/committer.h"
#include "coordinator/loop/loop.h"
#include "coordinator/store/reclaimer.h"

namespace weir {

// A core and its commit loop. A lone coordinator has one for its whole life, and a replica one each
// time that it leads.
class Term final : loop::Machine {
 public:
  // Restores what the store holds. A replica goes by the cluster's config, if that has one yet.
  static absl::StatusOr<std::unique_ptr<Term>> Open(Store& store, ConfigPtr config,
                                                    const api::Keyring& keys,
                                                    cluster::Replica* replica = nullptr);
  ~Term() override { Stop(); }

  api::Api& api() { return api_; }
  // Call it once workers can connect, because its first round starts their leases.
  void Start();
  // A planned stop: first it promises every worker `restart_grace`. Then it ends every call.
  void Stop();

 private:
  Term(Store& store, const api::Keyring& keys, cluster::Replica* replica);
  void Run();
  core::Now Clocks() override { return {SteadyNow(), WallNow()}; }
  void OnStep(core::Core& core, core::Now now) override;
  void StartCommit(core::Effects& effects) override;
  void Commit(const core::Effects& effects);

  const std::shared_ptr<cluster::Leadership> leadership_;  // Null for a lone coordinator.
  ConfigPtr journalled_;                                   // The config that the journal has.
  api::Api api_;
  loop::Loop loop_{*this, api_.store, api_.inbox, api_.outbox};
  Time looked_at_;    // The disk.
  Time measured_at_;  // Memory.
  std::optional<Reclaimer> reclaimer_;
  loop::Committer committer_;
  std::thread thread_;
  std::thread sweeper_;
};

}  // namespace weir
