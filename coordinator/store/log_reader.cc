#include "coordinator/store/log_reader.h"

#include <rocksdb/file_checksum.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <string>

#include "common/limits.h"

namespace weir {
namespace {

// A commit is one or more fragments, none of which crosses the end of a block. A fragment has a
// checksum of 4 bytes, a length of 2 and a kind of 1, and then its data. A commit's data starts
// with its first sequence number, and then 4 bytes that count its rows.
constexpr size_t kBlockBytes = 32 * kKiB;
constexpr size_t kHeaderBytes = 7;
constexpr size_t kSequenceBytes = 8;
enum Kind : uint8_t { kOnly = 1, kFirst, kMiddle, kLast };

uint64_t LittleEndian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = bytes.size(); i-- > 0;) number = number << 8 | static_cast<uint8_t>(bytes[i]);
  return number;
}

size_t LeftInBlock(size_t at) { return kBlockBytes - at % kBlockBytes; }

// Whether the checksum at the start of `fragment` is that of its kind and all that follows.
bool ChecksumHolds(std::string_view fragment) {
  const auto crc32c = rocksdb::GetFileChecksumGenCrc32cFactory()->CreateFileChecksumGenerator({});
  const std::string_view covered = fragment.substr(kHeaderBytes - 1);
  crc32c->Update(covered.data(), covered.size());
  crc32c->Finalize();
  std::string sum = crc32c->GetChecksum();
  std::ranges::reverse(sum);
  const uint32_t masked = std::rotr(static_cast<uint32_t>(LittleEndian(sum)), 15) + 0xa282ead8;
  return masked == LittleEndian(fragment.substr(0, 4));
}

struct Fragment {
  bool Starts() const { return kind == kOnly || kind == kFirst; }
  bool Ends() const { return kind == kOnly || kind == kLast; }

  uint8_t kind = 0;
  size_t size = 0;  // With its header.
};

// What the header at `at` says, if a writer could have written that.
std::optional<Fragment> HeaderAt(std::string_view log, size_t at) {
  if (log.size() - at < kHeaderBytes) return std::nullopt;
  const Fragment fragment{static_cast<uint8_t>(log[at + kHeaderBytes - 1]),
                          kHeaderBytes + LittleEndian(log.substr(at + 4, 2))};
  if (fragment.kind < kOnly || fragment.kind > kLast) return std::nullopt;
  return fragment.size <= LeftInBlock(at) ? std::optional(fragment) : std::nullopt;
}

std::optional<Fragment> FragmentAt(std::string_view log, size_t at) {
  const std::optional<Fragment> fragment = HeaderAt(log, at);
  const bool sound = fragment && fragment->size <= log.size() - at &&
                     ChecksumHolds(log.substr(at, fragment->size));
  return sound ? fragment : std::nullopt;
}

// Nothing if the commit's first fragment is too short to hold it.
std::optional<uint64_t> SequenceAt(std::string_view log, size_t at, const Fragment& start) {
  if (start.size < kHeaderBytes + kSequenceBytes) return std::nullopt;
  return LittleEndian(log.substr(at + kHeaderBytes, kSequenceBytes));
}

// No length from `at` on can be trusted, so this tries every byte. What a power cut leaves in a
// file can be part of an older log, whose sequence numbers are lower.
bool HasLaterCommit(std::string_view log, size_t at, uint64_t last_sequence) {
  while (at < log.size()) {
    const std::optional<Fragment> fragment = FragmentAt(log, at);
    if (fragment && fragment->Starts() &&
        SequenceAt(log, at, *fragment).value_or(UINT64_MAX) > last_sequence) {
      return true;
    }
    at += fragment ? fragment->size : 1;
  }
  return false;
}

// Judges a log that is readable up to `at`, and has no commit after that.
LogHealth::State JudgeEnd(std::string_view log, size_t at) {
  const std::string_view rest = log.substr(at);
  if (rest.size() < kHeaderBytes) return LogHealth::kTorn;
  const std::optional<Fragment> header = HeaderAt(log, at);
  if (header && header->size == rest.size()) return LogHealth::kGarbled;
  if (ChecksumHolds(rest)) return LogHealth::kDamaged;  // All is there, and the length is wrong.
  return header && header->size > rest.size() ? LogHealth::kTorn : LogHealth::kGarbled;
}

}  // namespace

Sequences SequencesOf(std::string_view commit) {
  if (commit.size() < kSequenceBytes) return {};
  const uint64_t first = LittleEndian(commit.substr(0, kSequenceBytes));
  return {first, first + LittleEndian(commit.substr(kSequenceBytes, 4)) - 1};
}

LogHealth InspectLog(std::string_view log, absl::FunctionRef<void(std::string_view)> visit) {
  std::string record;
  size_t at = 0;
  size_t whole = 0;
  uint64_t sequence = 0;
  for (bool between_commits = true;;) {
    if (LeftInBlock(at) < kHeaderBytes) at = std::min(at + LeftInBlock(at), log.size());
    const std::optional<Fragment> fragment = FragmentAt(log, at);
    if (!fragment || fragment->Starts() != between_commits) break;
    if (fragment->Starts()) sequence = SequenceAt(log, at, *fragment).value_or(sequence);
    record += log.substr(at + kHeaderBytes, fragment->size - kHeaderBytes);
    at += fragment->size;
    between_commits = fragment->Ends();
    if (!between_commits) continue;
    whole = at;
    visit(record);
    record.clear();
  }
  if (whole == log.size()) return {LogHealth::kWhole, whole};
  return {HasLaterCommit(log, at, sequence) ? LogHealth::kDamaged : JudgeEnd(log, at), whole};
}

}  // namespace weir
