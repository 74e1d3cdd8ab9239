#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "coordinator/core/tables/cycles.h"
#include "coordinator/core/tables/held_waits.h"
#include "coordinator/core/tables/jobs.h"
#include "coordinator/core/tables/meta.h"
#include "coordinator/core/tables/saved.h"

namespace weir::core {

// A job's id, and the number of one of its waits.
using WaitId = std::pair<uint64_t, uint32_t>;

// One job's wait for a list of others, which are here called its children even if they are its
// `after`. It has a *link* to each, which comes to hold that child's outcome. A wait for a signal
// has one link, which leads to no job.
class Wait {
 public:
  Wait(WaitId id, store::WaitRecord record, uint64_t serial)
      : timer(serial), id_(std::move(id)), record_(std::move(record)) {}

  uint64_t job_id() const { return id_.first; }
  uint32_t number() const { return id_.second; }
  const store::WaitRecord& record() const { return record_; }
  bool IsOpen() const { return live_.state() == store::LiveWait::OPEN; }
  bool IsForSignal() const { return !record_.signal().empty(); }
  bool IsLinked() const { return record_.linked() == record_.size(); }
  // By position: each linked child whose outcome is still to come, or 0.
  std::span<const uint64_t> pending() const { return pending_; }
  // How many outcomes are still to come, linked or not.
  uint32_t left() const { return edges_ + record_.size() - record_.linked(); }

  Timer timer;  // For its timeout.
  Cycles::Marks marks;

 private:
  friend class Waits;

  const WaitId id_;
  store::WaitRecord record_;
  store::LiveWait live_;
  std::vector<uint64_t> pending_;
  uint32_t edges_ = 0;
  bool moved_ = false;  // Some link may have a `first_job_id`.
  std::vector<std::pair<uint64_t, uint64_t>> setbacks_;
  // Jobs below it whose work may go on though it no longer wants their outcomes, and those whose
  // own lists have been added to this one.
  std::vector<uint64_t> abandoned_;
  std::set<uint64_t> expanded_;
};

// The link to a job that has finished with this record. It lacks a failure's error.
store::Link OutcomeOf(uint64_t id, const store::JobRecord& record);

// Which jobs wait for which. A wait is stored until its job is swept, and is also in memory while
// it is *live*: open, or ended with children that have not stopped. A job has at most one open
// wait, which is its last.
//
// A wait that has ended lets go of its children, so that those which nobody else wants are
// cancelled. Until all the work below it has stopped, it *holds* its job's key against that key's
// other jobs.
//
// A wait may have very many children, and a child very many waits. So what follows from a change
// is left in queues, which follow from what is stored, for pipelines/resume.cc to work through.
class Waits {
 public:
  // From a wait to a child whose outcome it has not had.
  struct Edge {
    uint64_t link() const { return wait->record().first_link() + position; }

    Wait* wait = nullptr;
    uint32_t position = 0;
  };

  Waits(Records& records, Meta& meta, Jobs& jobs, Saved& saved, Blobs& blobs)
      : records_(records), meta_(meta), jobs_(jobs), saved_(saved), blobs_(blobs) {}

  // After the jobs.
  void Load();
  // Stores how far linking has come.
  void Flush();

  // `terms` has its size, its parts and its timeout.
  Wait& Open(WaitId id, store::WaitRecord terms);
  // For a job that is retried by hand: its links are to be gone through again. Null if it is gone.
  Wait* Reopen(WaitId id);
  // An open wait that is not wholly linked or held, in turns. Null if there is none. A wait for a
  // signal has only one turn, as its link is made when the signal comes.
  Wait* NextToLink();
  // Each makes the wait's next link: to a job, finished or not, or straight to an outcome.
  void Link(Wait& wait, uint64_t child);
  void Link(Wait& wait, const store::Link& outcome);
  // Makes it a copy of a link in one of the job's earlier waits.
  void Keep(Wait& wait, const store::Link& outcome);
  // The job has been retried by hand, and `successor` runs for it. Each open wait that had its
  // outcome waits for that instead. PassOnRetries does what the budget leaves of that, and must
  // have done it all before another outcome is passed on.
  void OnRetry(uint64_t id, uint64_t successor);
  // Returns whether none is left.
  bool PassOnRetries();
  // For a job that is to be retried from the start: drops its checkpoint, and stores a last wait
  // that is for nothing.
  void Restart(WaitId id);
  // Reads the wait's next part. Returns whether it was there.
  bool ReadPart(const Wait& wait, store::Part& part) const;
  void DeletePart(Wait& wait);
  // Gives a wait in `held` its turns again.
  Wait& Release(uint64_t job_id);

  // Call these for every job, before and after it finishes. Its open wait ends.
  void BeforeFinish(const Job& job) { CountIfForSignal(OpenOf(job.id()), -1); }
  void OnFinish(uint64_t id, const Digest& key, const store::JobRecord& record);
  // A finished job that still has edges, or 0.
  uint64_t NextFinished();
  // In order of link number, from `link` on.
  std::optional<Edge> FirstEdgeTo(uint64_t child, uint64_t link = 0) const;
  // Each removes the edge. Only an open wait stores the outcome.
  void Settle(const Edge& edge, const store::Link& outcome);
  void Move(const Edge& edge, uint64_t successor);

  // Ends an open wait, and lets its children go.
  void Close(Wait& wait, bool timed_out);
  // Removes one edge of a wait that has ended. Returns its child, which may be 0.
  uint64_t LetGoOfOne();
  // Looks at one more of the jobs that ended waits have let go of. Call it only when all that
  // nobody wants have been cancelled. There must be one.
  void CheckAbandoned(absl::FunctionRef<bool(uint64_t)> is_stopping);
  // A grant of this job has gone.
  void OnStopped(uint64_t job_id);
  // The keys whose holds have ended since the last call.
  std::vector<Digest> TakeFreedKeys() { return std::exchange(freed_keys_, {}); }

  // The job has been swept. SweepSome deletes its waits.
  void Sweep(uint64_t job_id);
  void SweepSome();

  // What is left to do.
  bool HasWork() const {
    return HasFinished() || HasUnlinked() || IsLettingGo() || HasUnchecked() || HasFreedKeys();
  }
  bool HasFinished() const { return !finished_.empty() || !retried_.empty(); }
  bool HasUnlinked() const { return !unlinked_.empty(); }
  bool IsLettingGo() const { return !closing_.empty(); }
  bool HasUnchecked() const { return !unchecked_.empty(); }
  bool HasFreedKeys() const { return !freed_keys_.empty(); }
  bool HasSwept() const { return !swept_.empty(); }

  // Another job whose ended wait holds this job's key, or 0.
  uint64_t HolderOfKey(const Job& job) const;
  bool HasLive(uint64_t job_id) const;
  // Null if there is none.
  Wait* OpenOf(uint64_t job_id) const;
  bool IsAwaited(uint64_t id) const { return FirstEdgeTo(id).has_value(); }
  // Whether the job's open wait is for this child.
  bool IsWaitingFor(uint64_t job_id, uint64_t child) const;
  // The jobs whose open waits are for this one, for as long as `visit` returns true.
  void VisitWaiting(uint64_t child, absl::FunctionRef<bool(uint64_t)> visit) const;
  std::optional<store::WaitRecord> Read(WaitId id) const;
  // Blank if it has not been made.
  store::Link ReadLink(const store::WaitRecord& wait, uint32_t position) const;
  const absl::btree_map<WaitId, std::unique_ptr<Wait>>& live() const { return live_; }

  Timers<Wait> timers;
  Cycles cycles{*this};
  HeldWaits held;

 private:
  friend class Cycles;

  Wait& Insert(WaitId id, store::WaitRecord record);
  void Start(Wait& wait);
  void End(Wait& wait, const Digest& key);
  void SetState(Wait& wait, store::LiveWait::State state);
  static void Abandon(Wait& wait, uint64_t child);
  void Erase(Wait& wait);
  void CountIfForSignal(const Wait* wait, int change);
  static void Count(Wait& wait, v1::Job::State state, int change = 1);
  bool PassOnRetry(uint64_t id, uint64_t successor);
  void NoteSetback(const Edge& edge, const store::Link& outcome);
  void NextPosition(Wait& wait);
  void AddEdge(const Edge& edge, uint64_t child);
  uint64_t RemoveEdge(const Edge& edge);
  void WriteLink(const Edge& edge, const store::Link& link);
  void RewriteLink(const Edge& edge, store::Link link);

  Records& records_;
  Meta& meta_;
  Jobs& jobs_;
  Saved& saved_;
  Blobs& blobs_;
  absl::btree_map<WaitId, std::unique_ptr<Wait>> live_;
  absl::btree_map<std::pair<uint64_t, uint64_t>, Wait*> edges_;  // By child and link number.
  // The same for the links of open waits whose children have failed or been cancelled.
  absl::btree_map<std::pair<uint64_t, uint64_t>, Wait*> setbacks_;
  std::deque<uint64_t> unlinked_;
  std::deque<uint64_t> finished_;
  absl::btree_map<uint64_t, uint64_t> retried_;  // Jobs that still have setbacks, and successors.
  // A wait that has ended is in one of these three.
  std::set<WaitId> closing_;
  std::set<WaitId> unchecked_;
  std::set<std::pair<uint64_t, WaitId>> blocked_;  // By the job that has still to stop.
  std::set<std::pair<Digest, WaitId>> holds_;
  std::vector<Digest> freed_keys_;
  std::deque<uint64_t> swept_;
  Wait* unsaved_ = nullptr;
  uint64_t last_serial_ = 0;
};

}  // namespace weir::core
