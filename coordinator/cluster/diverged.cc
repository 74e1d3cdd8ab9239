#include "coordinator/cluster/diverged.h"

#include <filesystem>
#include <system_error>

#include "common/log.h"
#include "common/status.h"

namespace weir::cluster {
namespace {

constexpr const char* kDivergedPrefix = "diverged-";

std::string NoticeOfDiverged(const std::string& path) {
  return fmt::format(
      "etcd may have lost commits that this replica had, so its old store is kept in {}; "
      "docs/cluster.md says how to recover its jobs",
      path);
}

}  // namespace

absl::Status KeepIfDiverged(Store& store, const std::string& folder, EtcdJournal& journal) {
  const Position own = PositionOf(store).value_or(Position());
  WEIR_ASSIGN_OR_RETURN(const bool is_ancestor, journal.HasHad(own));
  if (is_ancestor) return absl::OkStatus();
  const std::string path = std::filesystem::path(folder) /
                           fmt::format("{}{}-{}", kDivergedPrefix, own.term(), own.index());
  WEIR_RETURN_IF_ERROR(At("cannot keep the store in " + path, store.Checkpoint(path)));
  Log(Level::kError, NoticeOfDiverged(path));
  return absl::OkStatus();
}

std::vector<std::string> DivergedStoresIn(const std::string& folder) {
  std::vector<std::string> notices;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with(kDivergedPrefix))
      notices.push_back(NoticeOfDiverged(entry.path()));
  }
  return notices;
}

}  // namespace weir::cluster
