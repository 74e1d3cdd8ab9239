// Holds the coordinator to the first six promises. It keeps books of its own from the commands and
// messages, and compares them with the public API and with the work that is really running.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/evidence.h"
#include "tests/sim/job_book.h"
#include "tests/sim/load_book.h"
#include "tests/sim/observer.h"
#include "tests/sim/permit_book.h"
#include "tests/sim/terms.h"
#include "tests/sim/world.h"

namespace weir::sim {

class Checker final : public Observer {
 public:
  explicit Checker(World& world) : world_(world) {}

  std::vector<Request> Questions(bool starting) override;
  void Committed(Round round) override;
  void WorkStarted(uint64_t token) override { permits_.WorkStarted(token); }
  void WorkEnded(uint64_t token, bool complete) override {
    permits_.WorkEnded(token, world_.now(), complete);
  }
  uint64_t last_token() const override { return permits_.last_token(); }
  bool IsDrained() const override {
    return jobs_.unfinished().empty() && permits_.grants().empty();
  }
  void CheckNothingIsLeft() const override { CheckStatsAtRest(*stats_); }

  const JobBook& jobs() const { return jobs_; }

 private:
  // A worker or a holder.
  struct Peer {
    core::CallId stream = 0;
    core::Connect offer;
    bool heard = false;
    bool draining = false;
    std::set<uint64_t> stale_tokens;  // Its work that holds no permits, but fills slots.
    Time renewed_at;
    Time changed_at;  // When it last told of a load or an unload.
    // Of its last load: the earliest that it may have ended, and the least time that it is kept.
    Time loaded_at;
    Duration swap_after{};
  };

  using Want = std::pair<std::string, Resources>;  // Of a type.

  void Restart();
  void FinishRound(const Round& next);
  void EnterGrants();
  void Compare(const Round& next);
  void Configure(ConfigPtr config);
  Peer* PeerOn(core::CallId stream);
  void Drop(const std::string& instance, v1::Attempt::Ending ending);
  bool HasFreeSlot(const Peer& peer) const;

  // In commands.cc.
  void Enter(core::CallId from, const core::Submit& request);
  void Enter(core::CallId from, const core::Connect& request);
  void Enter(core::CallId from, const core::Acknowledge& request);
  void Enter(core::CallId from, const core::Renew& request);
  void Enter(core::CallId from, const core::Reports& request);
  void Enter(core::CallId from, const core::Hangup& request);
  void Enter(core::CallId from, const core::Reload& request);
  void Enter(core::CallId from, const core::PrepareStop& request);
  void Enter(core::CallId from, const v1::WaitRequest& request);
  void Enter(core::CallId from, const v1::CancelRequest& request);
  void Enter(core::CallId from, const v1::ReleaseRequest& request);
  void Enter(core::CallId from, const v1::RetryRequest& request);
  void Enter(core::CallId from, const v1::LeaveRequest& request);
  void Enter(core::CallId from, const v1::SetPoolRequest& request);
  void Enter(core::CallId from, const v1::ResetPoolRequest& request);
  void Enter(core::CallId from, const v1::SetPausedRequest& request);
  void EnterCommands();
  void Force(uint64_t token);

  // In progress.cc. Nothing should have been left to do by `time`.
  void CheckTimers(Time time) const;
  void CheckNothingIdles(Time time, const Round& next);
  // For a waiting job: whether it lacks at most its permits and a worker.
  bool IsReady(const JobBook::Job& job, Time time) const;
  // Whether it keeps failing the type while another worker that serves it does not.
  bool IsHeldBack(const std::string& instance, const std::string& type) const;
  bool IsBenched(const std::string& instance, const std::string& type) const;
  void CheckBenched() const;
  bool SurelyFits(const Claims& claims, Time time) const;
  bool HasRival(const Claims& claims) const;

  // In swaps.cc.
  // Whether nothing but its resources may keep the job from a free slot of the worker.
  bool IsReadyFor(uint64_t id, const std::string& instance) const;
  // Whether the policy has it start on the worker now, if that has a free slot.
  bool MustStartOn(const JobBook::Job& job, const std::string& instance, Time time) const;
  bool IsServedElsewhere(const Resources& resources, const std::string& instance) const;
  // Before it is entered. `granted` has the jobs of all this round's grants.
  void CheckOrder(const v1::Grant& grant, Peer& peer, const std::set<uint64_t>& granted);
  void CheckPriority(const v1::Grant& grant, const Peer& peer, const std::set<uint64_t>& granted);
  void CheckSwap(const JobBook::Job& cold, const Peer& peer,
                 const std::set<uint64_t>& granted) const;
  void CheckDrains() const;
  Want WantOf(const JobBook::Job& job) const {
    return {job.spec.type(), terms_.ResourcesOf(job.spec)};
  }
  // Before the round's grants are entered.
  void NoteWanted();
  bool MayHaveItsTurn(const JobBook::Job& job) const;

  World& world_;
  Round round_;
  Terms terms_;
  JobBook jobs_{terms_, round_};
  LoadBook loads_{terms_};
  PermitBook permits_{terms_, round_, jobs_, loads_};
  std::map<std::string, Peer> peers_;  // By instance, which is also the name.
  Duration longest_lease_{};
  Time configured_at_;
  std::set<Time> round_times_;
  Duration longest_gather_{};  // For a batch.
  Duration least_swap_after_ = 10s;
  bool has_resources_ = false;              // Some job has had them.
  std::map<uint64_t, uint32_t> overtaken_;  // By waiting job: how often, by a lower priority.
  // Since when jobs have waited for each without a break. A grant leaves only the time of those
  // that still wait.
  std::map<Want, Time> wanted_since_;
  bool stopping_ = false;

  // The coordinator's clock, less the true time; and both of its clocks at its last write.
  Duration ahead_{};
  Duration shown_ahead_{};  // How far the times in its answers are ahead of that.
  core::Now stored_;

  // The questions are Stats, a Get for each of `asked_`, an Explain for each of `suspects_`, and
  // some GetLogs.
  std::vector<uint64_t> asked_;
  std::vector<uint64_t> suspects_;
  const v1::StatsResponse* stats_ = nullptr;  // Within `last_stats_`.
  Said last_stats_;
  Said earlier_stats_;  // From before the round, if this coordinator was running then.
};

}  // namespace weir::sim
