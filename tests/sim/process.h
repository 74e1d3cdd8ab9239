// One life of a lone coordinator, or one term of a leader: the real core and commit loop.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "coordinator/loop/loop.h"
#include "coordinator/loop/output_reader.h"
#include "tests/scenarios/budget_check.h"
#include "tests/scenarios/memory_disk.h"
#include "tests/sim/evidence.h"
#include "tests/sim/network.h"
#include "tests/sim/observer.h"
#include "tests/sim/world.h"
#include "weir/store/records.pb.h"

namespace weir::sim {

// What all of a run's processes share.
struct Setting {
  World& world;
  Observer& checker;
  ConfigPtr config_file;
  uint64_t share = 0;  // Of the budget.
  bool cluster = false;
  bool sweeps = false;
  bool disk_full = false;
  bool memory_full = false;
  uint64_t last_id = 0;  // The highest job id that a client has been told.
  std::function<void()> on_early_grant = [] {};
};

// What a process runs on.
class Site {
 public:
  virtual ~Site() = default;

  // Later, it calls Land, Fail or Kill.
  virtual void Store(const core::Effects& effects) = 0;
  // The loop has ended by itself.
  virtual void OnStopped() = 0;

  testing::MemoryDisk disk;
  Duration steady_ahead{};
  Duration wall_ahead = std::chrono::years(60);
  Time frozen_until;
};

class Process final : loop::Machine {
 public:
  // It does nothing before the first Wake.
  Process(Setting& setting, Site& site, const core::JournalTime& time);
  ~Process() override;

  void Wake() { alarm_.Set(world_.now()); }
  // `jobs` are a submission's, as they were sent.
  core::CallId Offer(Request request, size_t bytes, core::Caller from,
                     std::function<void(const Said&)> answered = {},
                     std::vector<v1::JobSpec> jobs = {});
  std::shared_ptr<loop::OutputReader> OpenReader(const v1::ReadOutputRequest& request,
                                                 std::function<void()> on_ready) {
    return loop::OutputReader::Open(inbox_, outbox_, request, {}, std::move(on_ready));
  }
  void Sweep(store::BlobRecords deleted);
  void Accept(Connection& connection, bool holder, std::optional<v1::PermitSpec> permit);

  // For the heartbeats that wait for a commit.
  std::vector<core::Message> AnswersToHeartbeats();
  void Renew(std::vector<core::Message> answers);

  // It stops, after a last round.
  void Close();
  // The commit in flight is durable, and the process learns that.
  void Land();
  // It can't tell whether the commit is durable, so it stops.
  void Fail();
  void Kill();
  // From now on the checker follows another process. It is first shown the commit in flight, if
  // that is `durable`.
  void Depose(bool durable);

  bool alive() const { return alive_; }
  loop::Inbox& inbox() { return inbox_; }
  Site& site() const { return site_; }
  const core::Core& core() const { return loop_->core(); }

 private:
  class Caller;
  class Stream;

  void Run();
  void End();
  // Now, or once the host has thawed.
  void WhenAwake(std::function<void()> event);
  core::Now Clocks() override;
  void OnStep(core::Core& core, core::Now now) override;
  void OnCommand(const core::Command& command) override;
  void StartCommit(core::Effects& effects) override;
  void Announce();
  void React(const Said& said);
  void ShowChecker(bool heard);
  void CheckSaidEarly(const v1::WorkResponse* work);

  Setting& setting_;
  World& world_ = setting_.world;
  Observer& checker_ = setting_.checker;
  Site& site_;
  Alarm alarm_{world_, [this] { Run(); }};
  bool alive_ = true;
  bool closed_ = false;
  bool deposed_ = false;
  std::deque<std::function<void()>> while_frozen_;

  loop::Inbox inbox_;
  loop::Outbox outbox_;
  std::optional<loop::Loop> loop_;
  std::optional<testing::BudgetCheck> budget_;
  std::vector<std::shared_ptr<Stream>> streams_;
  int steps_ = 0;  // Since the loop last paused.
  bool announcing_ = false;

  // What the checker is to be shown of the round that is open, and of the one in flight.
  std::optional<Round> open_;
  std::optional<Round> ended_;
  std::vector<std::pair<core::CallId, Said>> to_say_;
  std::vector<uint64_t> left_early_;  // The jobs, in the round that is open.
  std::map<core::CallId, std::vector<v1::JobSpec>> submitted_;
  ConfigPtr starting_with_ = setting_.config_file;
  core::CallId checkers_call_ = 0;
};

}  // namespace weir::sim
