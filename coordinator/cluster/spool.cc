#include "coordinator/cluster/spool.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "common/limits.h"
#include "common/log.h"
#include "common/pause.h"
#include "common/status.h"

namespace weir::cluster {
namespace {

struct SpoolHeader {
  uint64_t index = 0;
  uint64_t size = 0;
};

}  // namespace

Spool::Spool(Journal& journal, const std::filesystem::path& folder, const Position& from,
             std::function<void(const Position&)> on_spooled)
    : journal_(journal),
      on_spooled_(std::move(on_spooled)),
      out_(folder / "spool", std::ios::binary),
      in_(folder / "spool", std::ios::binary),
      last_(from) {
  std::error_code ignored;
  std::filesystem::remove(folder / "spool", ignored);
  follower_ = std::jthread(std::bind_front(&Spool::Follow, this));
}

void Spool::Follow(const std::stop_token& stop) {
  uint64_t next = last_.index() + 1;
  for (Duration pause{}; PauseThread(stop, pause);) {
    pause = kReadJournalEvery;
    const absl::StatusOr<Reading> reading = journal_.Read(next);
    if (!reading.ok()) continue;
    // The copy may well be from after the gap. If not, Read tells.
    next = std::max(next, reading->trimmed + 1);
    uint64_t bytes = 0;
    Position whole = last_;
    for (const std::string& serialized : reading->entries) {
      store::Entry entry;
      if (!entry.ParseFromString(serialized) || entry.position().index() != next) continue;
      const SpoolHeader header{next++, serialized.size()};
      out_.write(reinterpret_cast<const char*>(&header), sizeof header) << serialized;
      bytes += sizeof header + serialized.size();
      if (!entry.position().unfinished()) whole = entry.position();
    }
    if (!out_.flush()) {
      return Log(Level::kWarn, "the seed may have to start over",
                 {{"error", MessageOf(SystemError("cannot spool the journal"))}});
    }
    on_spooled_(last_ = whole);
    if (Position head; bytes > 0 && head.ParseFromString(reading->head) && head.index() >= next)
      pause = Duration();
    const std::lock_guard lock(mutex_);
    head_ = reading->head;
    written_ += bytes;
  }
}

absl::StatusOr<Journal::Reading> Spool::Read(uint64_t index) {
  Reading reading;
  for (size_t bytes = 0; bytes < kMaxJournalReadBytes;) {
    if (read_ == written_) follower_ = std::jthread();
    if (HasEnded()) break;
    SpoolHeader header;
    in_.read(reinterpret_cast<char*>(&header), sizeof header);
    std::string entry(header.size, '\0');
    if (!in_.read(entry.data(), std::ssize(entry))) return SystemError("cannot read the spool");
    read_ += sizeof header + header.size;
    if (header.index < index) continue;
    if (reading.entries.empty()) reading.trimmed = header.index - 1;
    bytes += entry.size();
    reading.entries.push_back(std::move(entry));
  }
  if (reading.entries.empty()) return journal_.Read(index);
  const std::lock_guard lock(mutex_);
  reading.head = head_;
  return reading;
}

}  // namespace weir::cluster
