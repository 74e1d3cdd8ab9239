#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "coordinator/core/tables/workers.h"

namespace weir::core {

// What the disk allows to be granted before it has the grant. running/early.h has the story.
class Candidates {
 public:
  // The jobs, and the streams of the workers that may be given them.
  struct List {
    std::vector<uint64_t> jobs;
    std::vector<const Worker*> takers;
  };

  // A lane whose jobs have lately been quick.
  struct Busy {
    Handle<Needs> needs;
    size_t ended = 0;  // Since the last commit.
    size_t pace = 0;   // The most that has lately been.
    Time until;
  };

  Candidates(Records& records, Meta& meta) : records_(records), meta_(meta) {}

  // Returns the stored jobs. Their takers are added to `workers`, and are unheard.
  std::vector<uint64_t> Load(Workers& workers);

  // A worker has finished a quick job with these needs.
  void NoteQuick(CallId stream, Needs& needs);
  // For the commit that is about to begin. `make` is given the busy lanes and streams.
  void Store(absl::FunctionRef<List(std::vector<Busy>&, const std::map<CallId, Time>&)> make);
  void OnDurable();
  // When a commit must come, to drop what is no longer busy.
  Time NextDeadline() const;

  // Whether the disk allows it both with and without the commit that is in flight.
  bool Allow(CallId stream, uint64_t job_id, uint64_t token) const;
  // True if a crash now would still count all that this worker holds of the bucket.
  bool Cover(CallId stream, uint64_t bucket_id) const;
  // The worker has taken that much of the bucket, or has freed it if it is negative.
  void Count(CallId stream, uint64_t bucket_id, int64_t weight);
  // Until a later commit lists them again.
  void Void(uint64_t job_id);
  void VoidAll();

  bool IsBusy() const { return !lanes_.empty(); }
  bool AllowAny() const {
    return stored_ && !stored_->jobs.empty() && meta_.now() < stored_->until;
  }

  // Of a taker from before the restart that has not yet said what it holds: any early grant of its
  // has a higher token than this.
  std::optional<uint64_t> Unheard(const std::string& instance) const;
  bool HasUnheard() const { return !unheard_.empty(); }
  // It has said, or if `lost` never will.
  void Hear(const std::string& instance, bool lost);
  // Whether any was lost since there were last none unheard.
  bool lost() const { return lost_; }

 private:
  // A bit for each id. Candidates are mostly neighbours, so this stays in the processor's cache.
  class Ids {
   public:
    void insert(uint64_t id) { words_[id / 64] |= Bit(id); }
    void erase(uint64_t id) {
      const auto word = words_.find(id / 64);
      if (word == words_.end()) return;
      word->second &= ~Bit(id);
      if (word->second == 0) words_.erase(word);
    }
    bool contains(uint64_t id) const {
      const auto word = words_.find(id / 64);
      return word != words_.end() && (word->second & Bit(id)) != 0;
    }
    bool empty() const { return words_.empty(); }

   private:
    static uint64_t Bit(uint64_t id) { return uint64_t{1} << id % 64; }

    absl::flat_hash_map<uint64_t, uint64_t> words_;
  };

  struct Terms {
    Ids jobs;
    absl::flat_hash_set<CallId> streams;
    // By stream and bucket: how much more is held than when the commit began.
    absl::flat_hash_map<std::pair<CallId, uint64_t>, int64_t> gained;
    uint64_t last_token = 0;
    Time until;
  };

  Records& records_;
  Meta& meta_;
  std::vector<Busy> lanes_;
  std::map<CallId, Time> streams_;  // Until when each counts as busy.
  std::optional<Terms> stored_;
  std::optional<Terms> storing_;
  std::map<std::string, store::Candidates::Taker> unheard_;
  bool lost_ = false;
  bool has_row_ = false;
  Time listed_until_ = kNever;  // Of the row's jobs.
};

}  // namespace weir::core
