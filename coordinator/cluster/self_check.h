#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/settings.h"
#include "coordinator/cluster/membership.h"
#include "coordinator/store/store.h"

namespace weir::cluster {

// Whether both say the same, even if an earlier release read the one in force.
bool IsSameConfig(const v1::Config& in_force, v1::Config own);

// Looks at a replica's own config and disk, and tells the others what it finds.
class SelfCheck {
 public:
  SelfCheck(Membership& members, std::function<ConfigPtr()> own_config)
      : members_(members), own_config_(std::move(own_config)) {}

  // Takes up what an earlier process at this address had found.
  void Recall(const std::vector<store::Presence>& members);
  // Returns false if it has run too lately to run again.
  bool Run(Store& store);

  // Whether the leader is to put its own config in force. That needs every replica to have the same
  // one, or a majority to have changed to it from the one in force. So an old file never wins.
  // It says so once, as the core may refuse it.
  bool ShouldApplyConfig(const std::vector<store::Presence>& members);
  // Fails if the leader should step down.
  absl::Status CheckFitToLead(const std::vector<store::Presence>& members) const;

 private:
  Membership& members_;
  const std::function<ConfigPtr()> own_config_;
  Time ran_at_;
  std::string in_force_;  // Its digest.
  std::string applied_;   // The term and the digest, when it last said to.
  bool low_on_disk_ = false;
};

}  // namespace weir::cluster
