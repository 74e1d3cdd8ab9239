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
  // `own_config` gives null while the file is refused.
  SelfCheck(Membership& members, std::string folder, std::function<ConfigPtr()> own_config)
      : members_(members), folder_(std::move(folder)), own_config_(std::move(own_config)) {}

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
  const std::string folder_;
  const std::function<ConfigPtr()> own_config_;
  Time ran_at_;
  std::string in_force_;  // Its digest.
  std::string applied_;   // The term and the digest, when it last said to.
  bool low_on_disk_ = false;
};

}  // namespace weir::cluster
