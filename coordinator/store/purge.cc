// The store's part of a purge: when its files are rewritten, and what that leaves.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/store/database.h"
#include "coordinator/store/folders.h"
#include "coordinator/store/rewrite.h"
#include "coordinator/store/store.h"

namespace weir {
namespace {

// It holds core::kPurgesRow as that was before the last rewrite that came to its end. It is a file,
// because rows are the same on every replica.
std::string PurgedMark(const std::string& folder) { return StorePath(folder) + "/PURGED"; }

// They are for an operator to delete, since each may be the only way back.
std::vector<std::string> OldCopiesIn(const std::string& folder) {
  std::vector<std::string> copies;
  std::error_code ignored;
  for (const std::string& parent : {folder, StorePath(folder)}) {
    for (const auto& entry : std::filesystem::directory_iterator(parent, ignored)) {
      const std::string name = entry.path().filename();
      if (name.starts_with("format-") || name.ends_with("damaged") || name == "before-cluster" ||
          name.starts_with("diverged-") || name == "seeding" || name == "weir-restoring") {
        copies.push_back(entry.path());
      }
    }
  }
  std::ranges::sort(copies);
  return copies;
}

}  // namespace

bool Store::IsPurgeOwed() {
  const std::optional<std::string> asked = Get(core::Table::kMeta, core::kPurgesRow);
  return asked && *asked != ReadWhole(*database_->db().GetEnv(), PurgedMark(folder_)).value_or("");
}

absl::Status Store::PurgeFiles(const std::stop_token& stop) {
  std::unique_lock lock(purging_, std::defer_lock);
  while (!lock.try_lock()) {
    if (stop.stop_requested()) return absl::CancelledError("it was interrupted");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  if (!IsPurgeOwed()) return absl::OkStatus();
  const std::string asked = Get(core::Table::kMeta, core::kPurgesRow).value_or("");
  WEIR_RETURN_IF_ERROR(RewriteFiles(*database_, stop));
  WEIR_RETURN_IF_ERROR(FromRocks(rocksdb::WriteStringToFile(
      database_->db().GetEnv(), asked, PurgedMark(folder_), /*should_sync=*/true)));
  Log(Level::kInfo, "purged the store's files");
  for (const std::string& copy : OldCopiesIn(folder_)) {
    Log(Level::kWarn, "an old copy of the store is not purged; delete it", {{"path", copy}});
  }
  return absl::OkStatus();
}

std::vector<std::string> Store::Purge(const std::stop_token& stop) {
  std::vector<std::string> remains;
  if (const absl::Status status = PurgeFiles(stop); !status.ok()) {
    remains.push_back(fmt::format(
        "all that was deleted, in the store's files, since {}; the coordinator keeps trying",
        MessageOf(status)));
  }
  for (const std::string& copy : OldCopiesIn(folder_)) {
    remains.push_back(copy + ", an old copy of the store's data, until you delete it");
  }
  if (Get(core::Table::kMeta, core::kPositionRow)) {
    remains.emplace_back(
        "the files of each standby, which starts to rewrite them within 2 seconds, or when it next "
        "runs, and logs when it has");
    remains.push_back(fmt::format(
        "the journal, for 2 seconds if every replica runs, and otherwise until the missing ones "
        "return, are forgotten or fall {} behind",
        SizeText(kMaxJournalBytes)));
    remains.emplace_back(
        "etcd's own log, snapshots and free pages, until etcd replaces them; `etcdctl defrag` "
        "drops the pages");
  }
  remains.emplace_back("backups that were taken earlier, and whatever keeps the coordinator's log");
  return remains;
}

}  // namespace weir
