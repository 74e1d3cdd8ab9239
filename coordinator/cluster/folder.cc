#include "coordinator/cluster/folder.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "common/data_folder.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "coordinator/cluster/peers.h"
#include "coordinator/cluster/standby.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/store/store.h"
#include "weir/store/records.pb.h"
#include "weir/v1/config.pb.h"

namespace weir::cluster {
namespace {

namespace fs = std::filesystem;

std::string RandomHex(size_t bytes) {
  std::string random(bytes, '\0');
  WEIR_CHECK(getentropy(random.data(), bytes) == 0);
  return absl::BytesToHexString(random);
}

void MarkRestored(Store& store, core::Changes& changes) {
  MetaRows(changes)[core::kRestoredRow] =
      store.Get(core::Table::kMeta, core::kRestoredRow).value_or("");
}

bool HasBlobsInFolder(Store& store) {
  bool found = false;
  store.Scan(core::Table::kBlobs, {}, [&](std::string_view /*id*/, std::string_view value) {
    found = core::Parse<store::BlobRecord>(value).bucket().empty();
    return !found;
  });
  return found;
}

void DeleteCommitObjects(Store& store, EtcdJournal& journal, const std::string& cluster) {
  const auto config =
      core::Parse<v1::Config>(store.Get(core::Table::kMeta, core::kConfigRow).value_or(""));
  if (config.blobs().empty()) return;
  if (const absl::Status status = journal.objects().DeleteAll(config.blobs(), cluster);
      !status.ok()) {
    Log(Level::kWarn, "cannot empty the journal's folder in the bucket; delete it",
        {{"error", MessageOf(status)}});
  }
}

}  // namespace

absl::StatusOr<std::string> Init(const std::string& folder, EtcdJournal& journal, bool recover) {
  absl::Status taken = absl::AlreadyExistsError(
      "etcd has a cluster already. To join it, run `weir coordinator --etcd` on an empty folder. "
      "To make another, give --etcd-prefix");
  WEIR_ASSIGN_OR_RETURN(const auto overview, Patiently([&] { return journal.Look(); }));
  if (overview.head) return taken;
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(folder));
  const uint32_t format =
      std::stoul(store->Get(core::Table::kMeta, core::kFormatRow).value_or("0"));
  if (format > core::kFormatVersion) {
    return Error(Code::kFailedPrecondition, "the folder's format is version {}; use a newer weir",
                 format);
  }
  const std::optional<Position> last = PositionOf(*store);
  const bool recovers = last && last->term() > 0;  // Or an earlier try got only this far.
  if (recovers && !recover) return taken;
  if (HasBlobsInFolder(*store)) {
    return Error(
        Code::kFailedPrecondition,
        "{} has large values in it, which other replicas could not read; take a backup, and "
        "make a new folder with `weir restore FILE --data DIR --blobs s3://BUCKET/PREFIX`",
        folder);
  }
  if (format > 0 && !last) {
    WEIR_RETURN_IF_ERROR(
        At("cannot make a checkpoint", store->Checkpoint(fs::path(folder) / "before-cluster")));
  }

  Position first;
  first.set_cluster(RandomHex(8));
  first.set_index(last ? last->index() + 1 : 1);  // So that it stays the newest folder.
  first.set_format(format > 0 ? format : core::kFormatVersion);  // Its first leader migrates it.
  first.set_checksum(ChecksumOf({}, first, ""));
  core::Changes changes;
  MetaRows(changes)[core::kFormatRow] = std::to_string(first.format());
  MetaRows(changes)[core::kPositionRow] = first.SerializeAsString();
  if (recovers) MarkRestored(*store, changes);
  store->Commit(changes);
  const std::string secret = RandomHex(24);
  WEIR_ASSIGN_OR_RETURN(const bool created,
                        Patiently([&] { return journal.Create(first, secret); }));
  if (!created) return taken;
  return first.cluster();
}

absl::StatusOr<Position> PositionOf(const std::string& folder) {
  std::error_code ignored;
  if (!fs::exists(fs::path(folder) / kStoreFolder, ignored))
    return Invalid("--data: {} has no store", folder);
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(folder));
  if (std::optional<Position> position = PositionOf(*store)) return *std::move(position);
  return Error(Code::kFailedPrecondition, "the data folder {} is in no cluster", folder);
}

absl::Status Forget(const std::string& address, EtcdJournal& journal) {
  WEIR_ASSIGN_OR_RETURN(const auto overview, Patiently([&] { return journal.Look(); }));
  if (std::ranges::count(overview.members, address, &store::Presence::address) == 0) {
    return Error(Code::kNotFound, "the cluster has no replica at {}", address);
  }
  if (IsRunningAt(address, overview.secret)) {
    return Error(Code::kFailedPrecondition, "the replica at {} is running; stop it first", address);
  }
  return Patiently([&] { return journal.RemoveMember(address); });
}

absl::StatusOr<bool> Leave(const std::string& folder, EtcdJournal* journal) {
  WEIR_ASSIGN_OR_RETURN(const Position position, PositionOf(folder));
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(folder));
  bool whole = false;
  if (journal != nullptr) {
    absl::Status led = absl::FailedPreconditionError(
        "the cluster still has a leader; stop all its replicas first");
    Standby standby(*journal, std::bind_front(&Store::Commit, store.get()), position);
    Time quiet_since = SteadyNow();
    const auto poll = [&]() -> absl::StatusOr<bool> {
      WEIR_RETURN_IF_ERROR(standby.Poll(SteadyNow));
      if (!standby.MayClaim()) quiet_since = SteadyNow();
      return SteadyNow() >
             quiet_since + kClaimAfterSilence;  // A standby would have claimed by now.
    };
    for (const Time until = SteadyNow() + kCommandPatience; !whole;) {
      WEIR_ASSIGN_OR_RETURN(whole, Patiently(poll));
      if (!whole && standby.IsCurrent() && SteadyNow() > until) return led;
    }
    // Or a replica that starts again would lead beside this folder's coordinator.
    WEIR_ASSIGN_OR_RETURN(const bool closed,
                          Patiently([&] { return journal->Close(standby.head()); }));
    if (!closed) return led;
    DeleteCommitObjects(*store, *journal, position.cluster());
  }
  core::Changes changes;
  MetaRows(changes)[core::kPositionRow] = MetaRows(changes)[core::kConfigRow] = std::nullopt;
  if (!whole) MarkRestored(*store, changes);
  store->Commit(changes);
  return whole;
}

}  // namespace weir::cluster
