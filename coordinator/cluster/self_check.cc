#include "coordinator/cluster/self_check.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <optional>

#include "common/limits.h"
#include "common/log.h"
#include "common/sha256.h"
#include "common/status.h"
#include "coordinator/cluster/diverged.h"
#include "coordinator/cluster/election.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/core/tables/space.h"

namespace weir::cluster {
namespace {

std::string DigestOfConfig(const v1::Config& config) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    config.SerializeToCodedStream(&coded);
  }
  return Sha256().Add(bytes).Digest().substr(0, 16);
}

}  // namespace

bool IsSameConfig(const v1::Config& in_force, v1::Config own) {
  if (in_force.built_in().empty()) own.clear_built_in();
  return DigestOfConfig(in_force) == DigestOfConfig(own);
}

bool SelfCheck::Run(Store& store) {
  if (SteadyNow() < ran_at_ + kHousekeepEvery) return false;
  ran_at_ = SteadyNow();
  const ConfigPtr own = own_config_();
  const std::optional<std::string> row = store.Get(core::Table::kMeta, core::kConfigRow);
  const v1::Config in_force = row || !own ? core::Parse<v1::Config>(row.value_or("")) : *own;
  in_force_ = DigestOfConfig(in_force);
  const std::string digest = own ? DigestOfConfig(*own) : "";
  const bool differs = !own || (digest != in_force_ && !IsSameConfig(in_force, *own));
  if (own && differs && !members_.Self().config_differs()) {
    Log(Level::kWarn,
        "this replica's config is not the one in force; give it to the other replicas too, or send "
        "SIGHUP to a leader that has it");
  }
  std::vector<std::string> problems = DivergedStoresIn(folder_);
  if (!own) problems.emplace_back("its config file was refused, and its log says why");
  members_.SetOwnProblems(std::move(problems));
  const uint64_t free = store.FreeBytes();
  const uint64_t least = in_force.min_free_bytes();
  low_on_disk_ = free < least;
  members_.Change([&](store::Presence& self) {
    self.set_config(digest);
    self.set_config_differs(differs);
    if (!differs) self.set_matched_config(in_force_);
    // A leader sets a reserve aside, which must not make it hand over again.
    self.set_has_room(free >= least + core::ReserveBytes(least));
  });
  return true;
}

bool SelfCheck::ShouldApplyConfig(const std::vector<store::Presence>& members) {
  const store::Presence self = members_.Self();
  size_t have_it = 0;
  size_t changed_to_it = 0;
  bool is_new = false;  // To any of them. If not, it has been in force, and was replaced.
  for (const store::Presence& listed : members) {
    const store::Presence& member = listed.address() == self.address() ? self : listed;
    if (!member.config_differs() || member.config() != self.config()) continue;
    ++have_it;
    is_new = is_new || member.matched_config() != member.config();
    if (member.matched_config() == in_force_) ++changed_to_it;
  }
  const bool agreed = have_it == members.size() || 2 * changed_to_it > members.size();
  if (!self.config_differs() || self.config().empty() || !is_new || !agreed) return false;
  const std::string offer = std::to_string(self.seen().term()) + self.config();
  return std::exchange(applied_, offer) != offer;
}

absl::Status SelfCheck::CheckFitToLead(const std::vector<store::Presence>& members) const {
  WEIR_RETURN_IF_ERROR(CheckNoneDiverged(members));
  const Position head = members_.Self().seen();
  for (const store::Presence& member : members) {
    if (!low_on_disk_ || !member.has_room() || !CanTakeOver(member, head)) continue;
    return Error(Code::kResourceExhausted, "its disk is under min_free_bytes, and {} has room",
                 member.address());
  }
  return absl::OkStatus();
}

}  // namespace weir::cluster
