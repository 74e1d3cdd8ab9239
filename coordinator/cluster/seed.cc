#include "coordinator/cluster/seed.h"

#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "common/log.h"
#include "common/status.h"
#include "coordinator/cluster/spool.h"
#include "coordinator/cluster/standby.h"
#include "coordinator/store/backup.h"
#include "coordinator/store/store.h"
#include "weir/client.h"

namespace weir::cluster {
namespace {

namespace fs = std::filesystem;

absl::Status CopyStore(const std::string& folder, const Endpoint& leader,
                       const std::atomic<bool>& stop) {
  const fs::path work = fs::path(folder) / "seeding";
  std::error_code error;
  fs::remove_all(work, error);
  fs::create_directories(work, error);
  fs::permissions(work, fs::perms::owner_all, error);
  if (error) return SystemError("cannot create " + work.string(), error.value());
  const absl::Cleanup remove = [&] { fs::remove_all(work, error); };

  std::fstream copy(work / "backup",
                    std::ios::binary | std::ios::in | std::ios::out | std::ios::trunc);
  WEIR_RETURN_IF_ERROR(Client(leader).Backup([&](std::string_view piece) {
    if (stop) return absl::CancelledError("it is stopping");
    return (copy << piece) ? absl::OkStatus() : SystemError("cannot write in " + work.string());
  }));
  copy.seekg(0);
  return ReplaceWithCopy(copy, folder, work);
}

absl::Status ApplySpool(Spool& spool, Store& store, const std::atomic<bool>& stop) {
  const std::optional<Position> position = PositionOf(store);
  if (!position) return absl::OkStatus();
  Standby standby(spool, std::bind_front(&Store::Commit, &store), *position);
  do {
    WEIR_RETURN_IF_ERROR(standby.Poll(SteadyNow));
    if (stop) return absl::OkStatus();
  } while (!spool.HasEnded());
  // A standby puts off storing a position that only beats have moved, but those may be trimmed.
  const uint64_t last = spool.last().index();
  if (standby.stored().index() < last && last <= standby.seen().index())
    store.Commit({}, spool.last().SerializeAsString());
  return absl::OkStatus();
}

}  // namespace

absl::Status Seed(const std::string& folder, const Endpoint& leader, Journal& journal,
                  Membership& members, const std::atomic<bool>& stop) {
  std::error_code ignored;
  fs::create_directories(folder, ignored);
  Spool spool(journal, folder, members.Self().seen(),
              std::bind_front(&Membership::SetSpooled, &members));
  WEIR_RETURN_IF_ERROR(CopyStore(folder, leader, stop));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(folder));
  // The journal itself may still have the rest.
  if (const absl::Status status = ApplySpool(spool, *store, stop); !status.ok())
    Log(Level::kWarn, "cannot apply all of the spool", {{"error", MessageOf(status)}});
  return absl::OkStatus();
}

}  // namespace weir::cluster
