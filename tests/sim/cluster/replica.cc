#include "tests/sim/cluster/replica.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "coordinator/cluster/trimming.h"
#include "tests/sim/cluster/cluster.h"

namespace weir::sim {
namespace {

// So little that a replica is soon too far behind.
constexpr size_t kMostJournalBytes = 64 * kEntryOverheadBytes;
constexpr Duration kAnswerPatience = 250ms;

}  // namespace

Replica::Replica(World& world, Cluster& cluster, Etcd& etcd, const std::string& address)
    : link(etcd), world_(world), cluster_(cluster), etcd_(etcd) {
  self_.set_address(address);
  SetPosition(stored_, stored_);
  etcd.data.members[address] = self_;
}

void Replica::Start() {
  if (std::exchange(up_, true)) return;
  world_.Trace("{} starts", address());
  steady_ahead = world_.Between(1s, 100h);
  started_at_ = world_.now();
  seen_terms_.emplace();
  self_.set_diverged(false);
  SetPosition(stored_, stored_);
  main_.Start([this] { Run(); });
  housekeeper_.Start([this] { Housekeep(); });
}

void Replica::Kill() {
  world_.Trace("{} is killed", address());
  if (process() != nullptr) process_->Kill();
  for (Fiber* fiber : {&main_, &housekeeper_, &lease_keeper_}) fiber->Stop();
  up_ = listening_ = false;
  process_ = nullptr;
  flight_ = link.committing = nullptr;
  members_.reset();
  ahead_.reset();
}

void Replica::Rest() {
  if (process() == nullptr) return Kill();
  resting_ = true;
  housekeeper_.Stop();
  lease_keeper_.Stop();
}

void Replica::Run() {
  for (;;) {
    if (StandBy()) continue;
    while (!Seed().ok()) Fiber::Sleep(kBeatEvery);
  }
}

bool Replica::StandBy() {
  cluster::Standby standby(link, std::bind_front(&Replica::Keep, this), stored_, ahead_);
  for (;; Fiber::Sleep(world_.Between(kReadJournalEvery, 4 * kReadJournalEvery))) {
    const absl::Status status = standby.Poll([this] { return Clock(); });
    listening_ = true;
    SetPosition(standby.seen(), standby.stored());
    self_.set_diverged(standby.HasDiverged());
    if (standby.IsCurrent()) seen_terms_->OnRead(standby.seen());
    ahead_ = standby.ahead();
    if (absl::IsFailedPrecondition(status)) {
      Require(etcd_.restored, Rule::kNothingLost, "{} can't follow: {}", address(),
              MessageOf(status));
      seen_terms_->Withdraw();
    }
    if (absl::IsOutOfRange(status)) return false;
    if (status.ok() && ShouldClaim(standby)) break;
  }
  Lead(standby);
  return true;
}

bool Replica::ShouldClaim(const cluster::Standby& standby) {
  if (!standby.MayClaim() || !link.Reach().ok()) return false;
  std::vector<std::string> others;
  for (const auto& [other, member] : etcd_.data.members) {
    if (other != address()) others.push_back(other);
  }
  const std::vector<store::Answer> answers = Ask(others);
  if (answers.size() < others.size() && world_.now() < started_at_ + kClaimAfterSilence)
    return false;
  if (!link.Reach().ok() || etcd_.data.head.index() != standby.seen().index()) return false;
  std::vector<store::Presence> members = etcd_.Members();
  for (const store::Answer& answer : answers) {
    for (store::Presence& member : members) {
      if (member.address() == answer.presence().address()) member = answer.presence();
    }
  }
  if (!cluster::CheckNothingLost(standby.seen(), members).ok()) {
    world_.Count("claims refused for an old etcd");
    return false;
  }
  if (cluster::CheckOnRoster(standby.seen(), address(), members).ok()) return true;
  world_.Count("claims refused for the roster");
  return false;
}

void Replica::Lead(const cluster::Standby& standby) {
  seen_terms_->OnClaiming(standby.seen());
  cluster::Leader leader(link, std::bind_front(&Replica::Keep, this), standby,
                         tenure_.emplace(address()), [this] { return Clock(); });
  if (!leader.Claim(address(), world_.Below(UINT32_MAX)).ok()) return;
  const uint64_t term = leader.position().term();
  world_.Trace("{} leads term {}", address(), term);
  Require(hash_ == etcd_.data.hashes.at(leader.position().index()), Rule::kNothingLost,
          "{} leads without all the commits", address());
  process_ = &cluster_.Serve(*this, term, leader.time());
  leader.set_ahead(process_->core().ahead());
  lease_keeper_.Start([this, term] { KeepLeases(term); });
  while (process_->alive()) {
    SetPosition(leader.position(), leader.stored());
    if (flight_) {
      Commit(leader);
      continue;
    }
    if (members_) leader.set_replicas(cluster::RosterOf(*members_, leader.position()));
    if (!leader.Beat().ok()) process_->Close();
    if (!flight_ && process_->alive()) Fiber::Await(resting_ ? 1h : Duration(kBeatEvery) / 2);
  }
  lease_keeper_.Stop();
  leader.HandOver().IgnoreError();
  world_.Trace("{} no longer leads: {}", address(), MessageOf(leader.ending()));
  ahead_ = leader.time().ahead;
  Fiber::Sleep(world_.Between(0s, kClaimAfterSilence));
}

void Replica::Store(const core::Effects& effects) {
  flight_ = std::make_shared<Flight>(Flight{.changes = effects.changes});
  if (!world_.healed && world_.OneIn(150)) {
    world_.Count("commits of several entries");
    cluster::MetaRows(flight_->changes)["padding"] =
        std::string(kMaxEntryBytes + world_.Below(1'000), 'x');
  }
  flight_->hash = HashAfter(flight_->changes);
  main_.Wake();
}

void Replica::Commit(cluster::Leader& leader) {
  const std::shared_ptr<Flight> flight = link.committing = std::exchange(flight_, nullptr);
  const bool committed = leader.Commit(flight->changes).ok();
  link.committing = nullptr;
  if (!committed) return process_->Fail();
  Require(flight->landed, Rule::kNothingLost, "{} says what is not in the journal", address());
  flight->announced = true;
  process_->Land();
}

void Replica::KeepLeases(uint64_t term) {
  std::vector<core::Message> waiting;
  for (Time since;; Fiber::Sleep(tenure_->IsAppending() ? kReadJournalEvery : kBeatEvery)) {
    if (waiting.empty() && since < Clock() - kBeatEvery) {
      waiting = process_->AnswersToHeartbeats();
      since = Clock();
    }
    if (const Time now = Clock(); tenure_->ShouldAsk(now)) {
      const std::vector<store::Answer> answers = Ask(tenure_->rivals());
      tenure_->OnAnswers(now, answers, Clock());
    }
    // The next leader counts leases from its start.
    Require(tenure_->confirmed_at() - steady_ahead <= cluster_.SucceededAt(term), Rule::kLimitHolds,
            "{} renews leases while another replica leads", address());
    if (tenure_->confirmed_at() > since) process_->Renew(std::exchange(waiting, {}));
  }
}

void Replica::Housekeep() {
  for (;; Fiber::Sleep(kHousekeepEvery)) {
    const store::Presence self = self_;
    if (!link.Reach().ok()) continue;
    etcd_.data.members[address()] = self;
    members_ = etcd_.Members();
    if (process() != nullptr) Trim();
  }
}

void Replica::Trim() {
  Etcd::Data& data = etcd_.data;
  const Position point = cluster::TrimPoint(*members_, data.trimmed, data.head, kMostJournalBytes);
  if (point.index() == data.trimmed.index()) return;
  data.trimmed = point;
  data.log.erase(data.log.begin(), data.log.upper_bound(point.index()));
  const auto has = [&](const Replica& each) { return each.stored_index() >= point.index(); };
  const auto stores = std::ranges::count(*members_, false, &store::Presence::seeding);
  Require(std::ranges::count_if(cluster_.replicas(), has) >= std::min<int64_t>(stores, 2),
          Rule::kNothingLost, "entry {} is trimmed before it is on two disks", point.index());
}

absl::Status Replica::Seed() {
  WEIR_RETURN_IF_ERROR(link.Reach());
  seen_terms_->OnRead(etcd_.data.head);
  const Replica* leader = cluster_.Find(etcd_.data.head.leader());
  if (leader == nullptr) return absl::UnavailableError("no leader");
  SetPosition(leader->stored_, leader->stored_);
  self_.set_seeding(true);
  Fiber::Sleep(world_.Between(10ms, 1s));
  if (!CanReach(*leader) || leader->process() == nullptr) return absl::UnavailableError("no copy");
  world_.Count("stores seeded");
  disk = leader->disk;
  hash_ = leader->hash_;
  stored_ = leader->stored_;
  return absl::OkStatus();
}

void Replica::Keep(const core::Changes& changes, const std::string& position) {
  if (!world_.healed && world_.OneIn(2 * etcd_.fault_odds)) {
    world_.Fault("disk stalls", address());
    Fiber::Sleep(world_.Between(100ms, world_.OneIn(8) ? 10s : 2s));
  }
  hash_ = HashAfter(changes);
  disk.Commit(changes);
  stored_ = core::Parse<Position>(position);
  Require(hash_ == etcd_.data.hashes.at(stored_.index()), Rule::kNothingLost,
          "at entry {}, the store of {} is not what the leader's was", stored_.index(), address());
}

StoreHash Replica::HashAfter(const core::Changes& changes) {
  const auto reads = std::pair(disk.rows_read, disk.bytes_read);  // They are not the core's.
  StoreHash hash = hash_;
  for (size_t table = 0; table < changes.size(); ++table) {
    for (const auto& [row, value] : changes[table]) {
      const StoreHash name = std::hash<std::string>()(row) + table;
      for (const auto& each : {disk.Get(static_cast<core::Table>(table), row), value}) {
        if (each) hash ^= (2 * name + 1) * std::hash<std::string>()(*each);
      }
    }
  }
  std::tie(disk.rows_read, disk.bytes_read) = reads;
  return hash;
}

void Replica::SetPosition(const Position& seen, const Position& stored) {
  self_.set_seeding(false);
  *self_.mutable_seen() = seen;
  *self_.mutable_stored() = stored;
}

bool Replica::CanReach(const Replica& other) const {
  return other.listening_ &&
         world_.now() >= std::max({unreachable_until, other.unreachable_until, other.frozen_until});
}

std::vector<store::Answer> Replica::Ask(const std::vector<std::string>& addresses) {
  Fiber::Sleep(world_.Between(100us, 10ms));
  std::vector<store::Answer> answers;
  for (const std::string& each : addresses) {
    const Replica& other = *cluster_.Find(each);
    if (!CanReach(other)) continue;
    store::Answer& answer = answers.emplace_back();
    *answer.mutable_presence() = other.self_;
    if (const auto term = other.seen_terms_->LatestTerm()) answer.set_latest_term(*term);
  }
  Fiber::Sleep(answers.size() < addresses.size() ? kAnswerPatience : world_.Between(100us, 10ms));
  return answers;
}

}  // namespace weir::sim
