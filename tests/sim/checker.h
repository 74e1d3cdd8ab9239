// Holds the coordinator to its six promises. It keeps books of its own from the commands and
// messages, and compares them with the public API and with the work that is really running.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/sim/evidence.h"
#include "tests/sim/job_book.h"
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

 private:
  // A worker or a holder.
  struct Peer {
    core::CallId stream = 0;
    core::Connect offer;
    bool heard = false;
    bool draining = false;
    std::set<uint64_t> stale_tokens;  // Its work that holds no permits, but fills slots.
    Time renewed_at;
  };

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
  // Whether it keeps failing the type while another worker that serves it does not.
  bool IsHeldBack(const std::string& instance, const std::string& type) const;
  bool IsBenched(const std::string& instance, const std::string& type) const;
  void CheckBenched() const;
  bool SurelyFits(const Claims& claims, Time time) const;
  bool HasRival(const Claims& claims) const;

  World& world_;
  Round round_;
  Terms terms_;
  JobBook jobs_{terms_, round_};
  PermitBook permits_{terms_, round_, jobs_};
  std::map<std::string, Peer> peers_;  // By instance, which is also the name.
  Duration longest_lease_{};
  bool stopping_ = false;

  // The coordinator's clock, less the true time; and both of its clocks at its last write.
  Duration ahead_{};
  Duration shown_ahead_{};  // How far the times in its answers are ahead of that.
  core::Now stored_;

  // The questions are Stats, a Get for each of `asked_`, and an Explain for each of `suspects_`.
  std::vector<uint64_t> asked_;
  std::vector<uint64_t> suspects_;
  const v1::StatsResponse* stats_ = nullptr;  // Within `last_stats_`.
  Said last_stats_;
};

}  // namespace weir::sim
