// A worker process or a permit holder: the real Session, driven as the worker library's engine
// drives it, with simulated work and a simulated guardian.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tests/sim/cache.h"
#include "tests/sim/host.h"
#include "tests/sim/menu.h"
#include "tests/sim/network.h"
#include "tests/sim/observer.h"
#include "tests/sim/readers.h"
#include "tests/sim/senders.h"
#include "tests/sim/world.h"
#include "worker/session.h"

namespace weir::sim {

class Worker {
 public:
  // With a `permit` it is a holder. Its work takes about `pace`.
  Worker(World& world, Host& host, Observer& checker, Menu& menu, Senders& senders,
         Readers& readers, const v1::Hello& hello, std::optional<v1::PermitSpec> permit,
         Duration pace);

  // Ends the process and its work. The guardian may live to tell the coordinator.
  void Kill(bool reported);
  // Stops the process, but neither its work nor its guardian.
  void Freeze(Duration length);
  void Drain(Duration patience);
  // Loses what is on its way. Each end notices in its own time.
  void BreakStream();
  void Partition(bool up, bool down, Duration length);
  // From now on all its work fails, until the faults end.
  void Break() { broken_ = true; }
  // Claims a success for a token that it no longer holds, or never did.
  void SendStaleAck();

  // Work that starts from now on takes until then, at least.
  void WorkUntil(Time time) { work_until_ = time; }

  // How often it has stopped work for want of a lease.
  uint64_t lapses() const { return lapses_; }
  const std::string& name() const { return session_.instance(); }
  uint32_t capacity() const { return capacity_; }
  bool gone() const { return gone_; }

 private:
  struct Work {
    Time ends_at;
    Duration takes{};
    Resources to_load;  // Until they are ready.
    std::string load_failed;
    bool mixed = false;  // It is a batch of several tenants.
    bool stopped = false;
    bool ended = false;
    bool killed = false;
    bool may_add_claims = false;
    int jobs = 0;                      // Of a batch.
    std::optional<v1::Children> wait;  // What it means to end with.
    uint32_t staged = 0;               // Set once the coordinator has said so.
    std::optional<v1::Blob> blob;      // Once it is uploaded.
    uint32_t chunks_left = 0;
    Time emit_at = kNever;
    std::optional<v1::SaveRequest> save;  // Until the output that it keeps is stored.
  };

  // Does all that is due, and sets the alarm.
  void Step();
  void StepSession();
  Time NextStep() const;
  void EndDueWork();
  void Start(const v1::Grant& grant);
  void Load();
  v1::Ack OutcomeOfAll(uint64_t token, const Work& work);
  v1::Ack Outcome(uint64_t token, const Work& work);
  void CarryOutOrders();
  bool IsDone() const;
  void Exit(bool reported, bool crashed);

  // What a job's own code does, in handler.cc.
  void StartOutput(const v1::Grant& grant, Work& work);
  void Emit(uint64_t token, Work& work);
  void StartPipeline(const v1::Grant& grant, Work& work);
  void PlanChildren(uint64_t token, v1::Children& wait, v1::SaveRequest& save);
  void SaveIfStored(Work& work);
  void Upload(uint64_t token, uint32_t position);
  void SubmitOwnKey(const v1::Grant& grant);

  void Connect();
  void Disconnect();
  void Send(v1::WorkRequest request);

  // Session is on this machine's clock; everything else here is on the true one.
  Time Clock() const { return world_.now() + ahead_; }
  Time TrueTime(Time time) const { return time == kNever ? kNever : time - ahead_; }

  World& world_;
  Host& host_;
  Observer& checker_;
  Menu& menu_;
  Senders& senders_;
  Readers& readers_;
  Session session_;
  const std::optional<v1::PermitSpec> permit_;
  const Duration pace_;
  const bool waits_;
  const uint32_t capacity_;
  std::optional<WorkerCache> cache_;  // If it loads resources itself.
  const bool names_jobs_ = menu_.quick() && !world_.OneIn(8);
  const Duration ahead_;
  Alarm alarm_{world_, [this] { Step(); }};

  std::map<uint64_t, Work> work_;
  std::set<uint64_t> unconfirmed_;  // Every grant received, until it is confirmed.
  uint64_t last_token_ = 0;
  uint64_t last_confirmed_ = 0;
  bool started_ = false;
  Time work_until_;
  uint64_t lapses_ = 0;
  Time kill_at_;
  Time frozen_until_;
  Time drain_until_ = kNever;
  Time flush_until_;
  bool broken_ = false;
  bool gone_ = false;

  std::deque<Connection> connections_;
  Connection* link_ = nullptr;
  std::deque<v1::WorkResponse> received_;
  std::optional<absl::Status> link_ending_;
  bool connected_ = false;
  Time connect_at_;
  Duration backoff_ = 100ms;
  Time mute_until_;
  Time deaf_until_;
};

}  // namespace weir::sim
