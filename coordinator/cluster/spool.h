#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "coordinator/cluster/entries.h"
#include "coordinator/cluster/journal.h"

namespace weir::cluster {

// Follows a journal into a file, so that the journal can be trimmed before this replica has a store
// to apply it to. The file has no name, so a crash leaves nothing. One thread reads it, in order.
class Spool final : public Journal {
 public:
  // It begins after `from`. Its own thread calls `on_spooled` as it comes to the ends of commits.
  Spool(Journal& journal, const std::filesystem::path& folder, const Position& from,
        std::function<void(const Position&)> on_spooled);

  absl::StatusOr<bool> Append(const std::string& after, uint64_t index, const std::string& head,
                              const std::string& entry) override {
    return journal_.Append(after, index, head, entry);
  }
  // It stops following when the reader has nearly caught up, and then ends.
  absl::StatusOr<Reading> Read(uint64_t index) override;

  bool HasEnded() const { return !follower_.joinable() && read_ == written_; }
  // Once it has ended: the last that `on_spooled` was given.
  const Position& last() const { return last_; }

 private:
  void Follow(const std::stop_token& stop);

  Journal& journal_;
  const std::function<void(const Position&)> on_spooled_;
  std::ofstream out_;
  std::ifstream in_;
  Position last_;
  uint64_t read_ = 0;
  std::atomic<uint64_t> written_ = 0;
  std::mutex mutex_;
  std::string head_;  // No earlier than anything that is written.
  std::jthread follower_;
};

}  // namespace weir::cluster
