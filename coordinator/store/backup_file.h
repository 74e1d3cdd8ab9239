// The bytes of a backup. Numbers are 8 bytes, big-endian, and a text is its length and its bytes.
//
//   "weir backup\n"  the store's format version
//   'T' name         for each table, and then
//   'R' row value    for each of its rows
//   'T' "blob-bytes" and then, for each blob in order of id,
//   'R' id piece     for each piece of its bytes, and an empty one after the last;
//   'R' "" id        or this in place of the rest, if it was missing or damaged
//   'E'              and the SHA-256 of everything up to here
//
// Every format version has this layout, so a newer backup can be told from a damaged one.
#pragma once

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "common/sha256.h"
#include "coordinator/core/tables/disk.h"

namespace weir {

inline constexpr std::string_view kBlobBytesTable = "blob-bytes";

class BackupWriter {
 public:
  explicit BackupWriter(uint64_t format_version);

  void StartTable(std::string_view name);
  void AddRow(std::string_view row, std::string_view value);
  void Finish();

  // What has been written and not yet taken.
  size_t size() const { return bytes_.size(); }
  std::string Take(size_t most);

 private:
  void Add(std::string_view bytes);
  void AddText(std::string_view text);

  std::string bytes_;
  Sha256 hash_;
};

// Holds one row at a time. The checksum comes last, so the rows count only if this succeeds.
using RowSink = absl::FunctionRef<void(core::Table, std::string row, std::string value)>;
using PieceSink = absl::FunctionRef<absl::Status(const std::string& id, std::string_view piece)>;
absl::Status ReadBackup(std::istream& in, RowSink sink, PieceSink blob_sink);
// Skips the blobs.
absl::Status ReadBackup(std::istream& in, RowSink sink);

absl::Status DamagedBackup(std::string_view cause);

}  // namespace weir
