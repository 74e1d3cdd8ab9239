#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "coordinator/core/tables/digest.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/core/tables/types.h"

namespace weir::core {

// Where a job stands in its sequence. A place is a job id: its own, or one that was used up when
// the job was retried at the back.
struct Spot {
  Digest sequence{};
  uint64_t place = 0;
};

void StoreSpot(uint64_t job_id, const Spot& spot, store::JobRecord& record);
std::optional<Spot> LoadSpot(uint64_t job_id, const store::JobRecord& record);

// The unfinished jobs of one sequence, and what the first of them waits for.
class Sequence {
 public:
  struct Entry {
    uint64_t place = 0;
    uint64_t job_id = 0;
  };

  const Digest& name() const { return name_; }
  size_t size() const { return line_.size(); }
  // Each is a job's id, or 0.
  uint64_t First() const { return line_.empty() ? 0 : line_.begin()->second; }
  uint64_t Turn() const { return begun_ ? First() : 0; }
  // It had the turn and has finished, but its work may go on.
  uint64_t stopping() const { return stopping_; }
  // It has failed, and its place is before the first.
  uint64_t Blocker() const;
  // Whichever of those the others wait for.
  uint64_t HeldBy() const;

  bool HasFailure() const { return failure_.job_id != 0; }
  bool EndsWith(uint64_t job_id) const { return line_.rbegin()->second == job_id; }
  // Whether any of its jobs has `after`, and so may wait for others before its turn.
  bool HasAfter() const { return with_after_ > 0; }

 private:
  friend class Sequences;

  Digest name_{};
  absl::btree_map<uint64_t, uint64_t> line_;  // Job ids, by place.
  absl::btree_set<uint64_t> awaited_;         // The places of those that a wait has been for.
  Entry failure_;                             // The first on the disk.
  uint64_t stopping_ = 0;
  uint64_t listed_blocker_ = 0;
  Handle<Type> blockers_type_;
  uint32_t with_after_ = 0;
  bool begun_ = false;
  bool due_ = false;
};

// The order of the jobs that have a sequence. Only the first job of each may have the *turn*.
//
// An unfinished job's spot is in its own record. A failed job keeps its spot, in a row here that is
// read only when its sequence has other jobs. So a sequence is in memory only while some job of it
// is unfinished or stopping. The rows of kSequences, which each hold a job's id, are:
//
//   'f', the sequence's digest, a place: the failed job that has it
//   's', the sequence's digest:          the job that is stopping
//
// A change that may pass the turn makes its sequence *due*, for jobs/turns.cc to look at.
class Sequences {
 public:
  // By the id of the failed job.
  using Blocked = absl::btree_map<uint64_t, const Sequence*>;

  explicit Sequences(Records& records) : records_(records) {}

  // Before any job is added.
  void Load();

  // These are for Jobs. With `may_begin`, the job gets the turn if nothing is ahead of it.
  void Add(uint64_t job_id, const Spot& spot, bool has_after, bool may_begin);
  // Gives the turn back to the first jobs that had it, once all are added.
  void Resume(absl::FunctionRef<bool(uint64_t job_id)> had_turn);
  // Returns its spot.
  Spot Remove(uint64_t job_id, bool has_after);
  void AddFailure(uint64_t job_id, const Spot& spot);
  void DropFailure(const Spot& spot);
  bool MayHaveFailures() const { return may_have_failures_; }

  // The job with the turn is about to finish, and the turn must not pass until its work has
  // stopped.
  void AwaitStop(uint64_t job_id);
  // Some of that work has.
  void OnStopped(uint64_t job_id);

  bool HasDue() const { return !due_.empty(); }

  Sequence& TakeDue();
  // What may become of a sequence that was due.
  void EndStopping(Sequence& sequence);
  void DropBlocker(Sequence& sequence) { DropFailure({sequence.name_, sequence.failure_.place}); }
  void SetBlocked(Sequence& sequence, Handle<Type> blockers_type);
  static void Begin(Sequence& sequence) { sequence.begun_ = true; }
  void Erase(Sequence& sequence);

  // For the search for cycles, which skips the jobs that nobody waits for.
  void NoteAwaited(uint64_t job_id);
  // The first such job behind both this job and `place`. Blank if there is none.
  Sequence::Entry NextAwaited(uint64_t job_id, uint64_t place = 0) const;

  // These take an unfinished job that has a sequence.
  const Sequence& Of(uint64_t job_id) const { return *MemberOf(job_id).sequence; }
  Spot SpotOf(uint64_t job_id) const;
  bool HasTurn(uint64_t job_id) const { return Of(job_id).Turn() == job_id; }

  // Null if it is idle.
  const Sequence* Find(const Digest& name) const;
  const absl::btree_map<Digest, std::unique_ptr<Sequence>>& all() const { return sequences_; }
  size_t jobs() const { return members_.size(); }
  // Those in which jobs are held up by a failed job of this type.
  const Blocked& BlockedBy(const Type& type) const;
  // Those with more than kLongSequence jobs.
  const absl::btree_set<Digest>& long_ones() const { return long_ones_; }

 private:
  struct Member {
    Sequence* sequence;
    uint64_t place;
  };

  const Member& MemberOf(uint64_t job_id) const;
  Sequence& Use(const Digest& name);
  void ReadFailure(Sequence& sequence, uint64_t from_place);
  void MakeDue(Sequence& sequence);

  Records& records_;
  absl::btree_map<Digest, std::unique_ptr<Sequence>> sequences_;
  absl::btree_map<uint64_t, Member> members_;      // By job.
  absl::btree_map<uint64_t, Sequence*> stopping_;  // By job.
  std::deque<Sequence*> due_;
  std::map<const Type*, Blocked> blocked_;
  absl::btree_set<Digest> long_ones_;
  bool may_have_failures_ = false;
};

}  // namespace weir::core
