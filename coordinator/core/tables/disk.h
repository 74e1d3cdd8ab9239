// The core's one seam to the disk: ordered tables that it reads, and changes that it hands back.
#pragma once

#include <endian.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace weir::core {

// migration.h brings older stores to it. A new table needs no new format if older releases can do
// without it, as a store makes the tables that it lacks.
inline constexpr uint32_t kFormatVersion = 3;

// Numbers in row keys are 8 bytes, big-endian. The values are in weir/store/records.proto.
// Journals go by a table's number and backups by its name, so tables are only ever added, at the
// end.
enum class Table : uint8_t {
  kMeta,         // the rows named below
  kSpecs,        // job id: v1.JobSpec, or SpecWithoutPayload
  kUnfinished,   // job id: JobRecord
  kFinished,     // job id: JobRecord, unless the job failed
  kFailed,       // job id: JobRecord. Apart, because they are few and often looked for
  kOldHistory,   // where formats 1 and 2 have kHistory
  kGrants,       // token: GrantRecord
  kKeys,         // KeyName: KeyRecord
  kCooldowns,    // KeyName of a cooldown key: CooldownRecord
  kBuckets,      // pool, NUL, key: BucketRecord
  kExpiry,       // type, NUL, Retention::Kind, time, serial number: Expiry
  kLinks,        // link number: Link
  kWaits,        // job id, wait number: WaitRecord
  kLiveWaits,    // job id, wait number: LiveWait
  kStaged,       // token, part number: Part
  kCheckpoints,  // job id: bytes
  kSchedules,    // name: ScheduleRecord
  kGuests,       // job id, tenant: nothing
  kTenants,      // job id: its tenant, if it has one
  kTenantPages,  // size of a tenant's name, the name, first id of a page of kTenants: nothing
  kAudit,        // time: v1.AuditEntry
  kRequests,     // serial number: Request
  kHistory,      // job id: History
  kPayloads,     // job id: a v1.JobSpec with only its payload, if that is large
  kResults,      // job id: its result, if that is large
  kResultUses,   // job id: how many records refer to that result
  kRevisions,    // type, NUL, tenant: Revisions
  kBlobs,        // blob id: BlobRecord
  kBlobUses,     // job id, Blobs::Role, blob id: nothing. Without the blob id: CheckpointBlobs
  kDeleting,     // job id: the number of each Deletions::Batch that it is in
  kSignals,      // see signals.h
  kOutput,       // see outputs.h
  kSequences,    // see sequences.h
  kOutputEnds,   // job id: OutputRecord
};

inline constexpr std::array kTableNames = {
    "default", "specs",        "unfinished", "finished",    "failed",    "errors",
    "grants",  "keys",         "cooldowns",  "buckets",     "expiry",    "links",
    "waits",   "live-waits",   "staged",     "checkpoints", "schedules", "guests",
    "tenants", "tenant-pages", "audit",      "requests",    "history",   "payloads",
    "results", "result-uses",  "revisions",  "blobs",       "blob-uses", "deleting",
    "signals", "output",       "sequences",  "output-ends"};
inline constexpr size_t kTables = kTableNames.size();
// Every store has these. One that an earlier release wrote may lack the rest.
inline constexpr size_t kFirstTables = static_cast<size_t>(Table::kLinks);

// Whether its rows are numbers, which Records keeps in pages.
constexpr bool IsNumbered(Table table) {
  return (table >= Table::kSpecs && table <= Table::kGrants) || table == Table::kLinks ||
         table == Table::kTenants || table == Table::kRequests || table == Table::kHistory ||
         table == Table::kResultUses || table == Table::kOutputEnds || table == Table::kDeleting;
}

inline constexpr const char* kFormatRow = "format";          // The version, in decimal.
inline constexpr const char* kMetaRow = "meta";              // Meta
inline constexpr const char* kOverridesRow = "overrides";    // Overrides
inline constexpr const char* kCandidatesRow = "candidates";  // Candidates
inline constexpr const char* kMigrationRow = "migration";    // Migration
inline constexpr const char* kStoreIdRow = "id";             // The name of its folder in a bucket.
inline constexpr const char* kPurgesRow = "purges";          // How many have been asked for.
inline constexpr const char* kUrlSecretRow = "url-secret";   // For UrlTokens.
// Present from when confirmed commits may have been lost until grants resume. It is empty at first,
// and then holds the length of that wait in microseconds.
inline constexpr const char* kRestoredRow = "restored";
// In a cluster: how far in its journal the store has come, and the config file that is in force.
inline constexpr const char* kPositionRow = "position";  // Position
inline constexpr const char* kConfigRow = "config";      // v1.Config
// This and a type's name: each Retention::Kind of which all its key records are listed.
inline constexpr const char* kListedRows = "listed/";
// This, a pool's name, NUL and a key: a v1.PoolConfig with what SetPool has set for that key.
inline constexpr const char* kSetKeyRows = "set-key/";

inline std::string NumberRow(uint64_t number) {
  const uint64_t bytes = htobe64(number);
  return {reinterpret_cast<const char*>(&bytes), sizeof bytes};
}

inline std::string NumberRow(uint64_t first, uint64_t second) {
  const std::array<uint64_t, 2> bytes = {htobe64(first), htobe64(second)};
  return {reinterpret_cast<const char*>(bytes.data()), sizeof bytes};
}

// Of its first 8 bytes, or 0 if it has fewer.
inline uint64_t NumberOf(std::string_view row) {
  uint64_t bytes = 0;
  if (row.size() >= sizeof bytes) std::memcpy(&bytes, row.data(), sizeof bytes);
  return be64toh(bytes);
}

// From `begin` up to, but not including, `end`. An empty `end` is the end of the table.
struct Range {
  std::string begin;
  std::string end;
  bool backwards = false;
};

// Returns whether to go on.
using Visitor = absl::FunctionRef<bool(std::string_view row, std::string_view value)>;

// What has been committed. A read that fails does not return.
class Disk {
 public:
  virtual ~Disk() = default;

  virtual std::optional<std::string> Get(Table table, std::string_view row) = 0;
  virtual void Scan(Table table, const Range& range, Visitor visit) = 0;
  // How long this thread's Gets have waited for the device since the last call.
  virtual std::chrono::microseconds TakeWaited() { return {}; }
};

// For each table, the new value of each changed row, or nothing if it was deleted.
using Rows = std::map<std::string, std::optional<std::string>, std::less<>>;
using Changes = std::array<Rows, kTables>;

}  // namespace weir::core
