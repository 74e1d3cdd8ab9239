#include "coordinator/cluster/replica.h"

#include <google/protobuf/util/message_differencer.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <utility>

#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "common/version.h"
#include "coordinator/cluster/folder.h"
#include "coordinator/cluster/trimming.h"
#include "coordinator/core/tables/records.h"

namespace weir::cluster {
namespace {

Duration LagOf(const store::Presence& member, const Position& head) {
  return Duration(
      member.seen().time() == 0 ? 0 : std::max<int64_t>(0, head.time() - member.seen().time()));
}

bool CanTakeOver(const store::Presence& member, const Position& head) {
  return !member.seeding() && member.address() != head.leader() &&
         member.seen().term() == head.term() && LagOf(member, head) <= kMostStandbyLag;
}

absl::Status NoCluster() {
  return absl::FailedPreconditionError("etcd has no cluster; make one with `weir cluster init`");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Replica>> Replica::Start(Options options) {
  std::unique_ptr<Replica> replica(new Replica(std::move(options)));
  WEIR_RETURN_IF_ERROR(replica->Open());
  replica->housekeeper_ = std::jthread(std::bind_front(&Replica::Housekeep, replica.get()));
  replica->thread_ = std::thread(&Replica::Run, replica.get());
  return replica;
}

absl::Status Replica::Open() {
  if (options_.advertise.empty() && options_.listen.IsAny()) {
    return Invalid(
        "--advertise: give the HOST:PORT at which the other replicas can reach this one");
  }
  if (!options_.advertise.empty()) {
    WEIR_RETURN_IF_ERROR(At("--advertise", ListenAddress::Resolve(options_.advertise).status()));
  }
  WEIR_ASSIGN_OR_RETURN(journal_, EtcdJournal::Connect(options_.etcd));
  absl::StatusOr<std::unique_ptr<Store>> store = Store::Open(options_.folder);
  if (absl::IsDataLoss(store.status())) {
    Log(Level::kWarn, "the store is damaged, and will be seeded from the leader",
        {{"error", MessageOf(store.status())}});
  } else {
    WEIR_ASSIGN_OR_RETURN(store_, std::move(store));
  }
  if (const std::optional<Position> position = store_ ? PositionOf(*store_) : std::nullopt) {
    const absl::Status status =
        Standby(*journal_, std::bind_front(&Store::Commit, store_.get()), *position)
            .Poll(SteadyNow);
    if (absl::IsFailedPrecondition(status)) return status;
  } else if (store_ && store_->Get(core::Table::kMeta, core::kMetaRow)) {
    return Error(
        Code::kFailedPrecondition,
        "the data folder {} is a lone coordinator's; make a cluster of it with `weir cluster "
        "init`, or join one with an empty folder",
        options_.folder);
  } else {
    store_.reset();
  }
  WEIR_ASSIGN_OR_RETURN(front_, Front::Listen(options_.listen));
  address_ =
      options_.advertise.empty() ? options_.listen.WithPort(front_->port()) : options_.advertise;
  member_.set_address(address_);
  member_.set_version(Version());
  return absl::OkStatus();
}

void Replica::Stop() {
  if (!thread_.joinable()) return;
  front_->Close();
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Replica::Run() {
  while (!stopping_) {
    const absl::Status status = store_ ? StandBy() : SeedStore();
    if (status.ok()) continue;
    Follow({});
    SetTrouble(status);
    Pause(kBeatEvery);
  }
}

absl::Status Replica::SeedStore() {
  WEIR_ASSIGN_OR_RETURN(const EtcdJournal::Overview overview, journal_->Look());
  if (!overview.head) return NoCluster();
  std::unique_lock lock(mutex_);
  overview_ = overview;
  member_.set_seeding(true);
  *member_.mutable_stored() = *member_.mutable_seen() = *overview.head;
  const store::Presence member = member_;
  lock.unlock();
  WEIR_RETURN_IF_ERROR(journal_->Publish(member));
  Follow(*overview.head);
  WEIR_ASSIGN_OR_RETURN(const Endpoint leader, LeaderEndpoint());
  Log(Level::kInfo, "seeding the store", {{"leader", leader.address}});
  WEIR_RETURN_IF_ERROR(At("cannot seed the store", Seed(options_.folder, leader, stopping_)));
  WEIR_ASSIGN_OR_RETURN(store_, Store::Open(options_.folder));
  Log(Level::kInfo, "the store is seeded");
  return absl::OkStatus();
}

absl::Status Replica::StandBy() {
  const std::optional<Position> position = PositionOf(*store_);
  if (!position) {
    store_.reset();
    return absl::FailedPreconditionError(
        "the coordinator that it was seeded from is in no cluster");
  }
  Standby standby(*journal_, std::bind_front(&Store::Commit, store_.get()), *position);
  for (Time read_at = SteadyNow(); !stopping_;) {
    const absl::Status status = standby.Poll(SteadyNow);
    if (absl::IsOutOfRange(status)) {
      Log(Level::kWarn, "this replica is too far behind for the journal");
      store_.reset();
      return absl::OkStatus();
    }
    if (status.ok()) {
      read_at = SteadyNow();
      Note(standby.seen(), standby.stored());
      CompareConfig();
      if (standby.MayClaim() && SteadyNow() >= claim_after_) return LeadFrom(standby);
      if (!standby.IsCurrent()) continue;
      Follow(standby.seen());
    } else if (SteadyNow() > read_at + kAppendPatience) {
      Follow({});  // Its clients do better to try another replica.
      SetTrouble(status);
    }
    Pause(kReadJournalEvery);
  }
  return absl::OkStatus();
}

absl::Status Replica::LeadFrom(const Standby& standby) {
  WEIR_ASSIGN_OR_RETURN(const EtcdJournal::Overview overview, journal_->Look());
  if (!overview.head || overview.head->index() != standby.seen().index()) return absl::OkStatus();
  for (const store::Presence& member : overview.members) {
    if (member.seen().index() <= standby.seen().index()) continue;
    return Error(Code::kFailedPrecondition,
                 "etcd has gone back in time: it lacks entries that {} has read", member.address());
  }
  Follow({});
  std::random_device random;
  std::unique_lock leading(leader_mutex_);
  leader_.emplace(*journal_, std::bind_front(&Store::Commit, store_.get()), standby, SteadyNow);
  const absl::Status claimed = leader_->Claim(address_, uint64_t{random()} << 32 | random());
  if (!claimed.ok()) return absl::IsAborted(claimed) ? absl::OkStatus() : claimed;
  const uint64_t term = leader_->position().term();
  Note(leader_->position(), leader_->stored());
  leading.unlock();
  {
    const std::lock_guard lock(mutex_);
    leading_ = true;
    ending_term_ = false;
  }
  Log(Level::kInfo, "taking the lead", {{"term", term}});
  absl::Status served;
  {
    const std::jthread beats(std::bind_front(&Replica::Beat, this));
    served = options_.serve(*store_, *this, overview.secret);
    HandOver();
  }
  busy_since_ = kNever;
  full_ = false;
  Log(Level::kInfo, "no longer leading", {{"term", term}, {"cause", MessageOf(leader_->ending())}});
  const std::lock_guard lock(mutex_);
  leading_ = false;
  claim_after_ = SteadyNow() + (served.ok() ? kClaimAfterSilence : 5 * kClaimAfterSilence);
  return served;
}

void Replica::Beat(const std::stop_token& stop) {
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kReadJournalEvery / 2)) {
    if (busy_since_.load() < SteadyNow() - kHungAfter) continue;
    const std::lock_guard leading(leader_mutex_);
    if (!leader_->Beat().ok()) EndTerm();
    Note(leader_->position(), leader_->stored());
  }
}

void Replica::Lead(Front::Server server) {
  if (!stopping_) front_->Serve(std::move(server));
  SetTrouble(absl::OkStatus());
  std::unique_lock lock(mutex_);
  Log(Level::kInfo, "leading", {{"term", member_.seen().term()}});
  while (!changed_.wait_for(lock, std::chrono::seconds(1),
                            [&] { return ending_term_ || stopping_; })) {
    lock.unlock();
    CompareConfig();
    lock.lock();
  }
  trouble_ = absl::UnavailableError("the cluster has no leader");
  lock.unlock();
  front_->Hold();
}

bool Replica::Commit(const core::Changes& changes) {
  const std::lock_guard leading(leader_mutex_);
  const bool committed = leader_->Commit(changes).ok();
  Note(leader_->position(), leader_->stored());
  return committed;
}

void Replica::HandOver() {
  const std::lock_guard leading(leader_mutex_);
  leader_->HandOver().IgnoreError();  // Then its silence does the same.
}

std::optional<Duration> Replica::ahead() {
  const std::lock_guard leading(leader_mutex_);
  return leader_->ahead();
}

void Replica::SetAhead(Duration ahead) {
  const std::lock_guard leading(leader_mutex_);
  leader_->set_ahead(ahead);
}

absl::Status Replica::CheckHasStandby() const {
  const std::lock_guard lock(mutex_);
  const auto can = [&](const store::Presence& member) {
    return CanTakeOver(member, member_.seen());
  };
  if (std::ranges::none_of(overview_.members, can)) {
    return absl::FailedPreconditionError(
        "no standby is ready to take over; see `weir cluster status`");
  }
  return absl::OkStatus();
}

void Replica::EndTerm() {
  const std::lock_guard lock(mutex_);
  ending_term_ = true;
  changed_.notify_all();
}

void Replica::Housekeep(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  do {
    const store::Presence member = member_;
    const bool leading = leading_;
    lock.unlock();
    if (member.has_stored()) journal_->Publish(member).IgnoreError();
    absl::StatusOr<EtcdJournal::Overview> overview = journal_->Look();
    absl::StatusOr<uint64_t> bytes = journal_->etcd().DatabaseBytes();
    if (leading && overview.ok() && overview->head &&
        overview->head->cluster() == member.seen().cluster()) {
      const Position point =
          TrimPoint(overview->members, overview->trimmed, *overview->head, kMaxJournalBytes);
      if (journal_->Trim(overview->trimmed, point).ok()) overview->trimmed = point;
      full_ = overview->head->offset() > point.offset() + kMaxJournalBytes;
    }
    lock.lock();
    if (overview.ok()) overview_ = *std::move(overview);
    etcd_bytes_ = bytes.value_or(etcd_bytes_);
    ExitIfStuck();
  } while (!changed_.wait_for(lock, stop, kHousekeepEvery, [&] { return stop.stop_requested(); }));
}

// A term whose loop or disk has hung can't end, and its clients would wait on it for ever.
void Replica::ExitIfStuck() {
  const bool deposed = leading_ && overview_.head && overview_.head->term() > member_.seen().term();
  if (!deposed || (ending_term_ && busy_since_.load() == kNever)) {
    stuck_since_ = kNever;
    return;
  }
  stuck_since_ = std::min(stuck_since_, SteadyNow());
  if (SteadyNow() < stuck_since_ + kClaimAfterSilence) return;
  Log(Level::kError,
      "another replica leads, and this one is stuck, most likely on its disk; exiting");
  std::_Exit(1);
}

// With no leader in `head`, it holds connections. So it does for its own address, from an earlier
// life.
void Replica::Follow(const Position& head) {
  const bool known = !head.leader().empty() && head.leader() != address_;
  std::unique_lock lock(mutex_);
  if (known ? followed_ && followed_->term() == head.term() : !followed_) {
    lock.unlock();
    if (!known && head.index() != 0)
      SetTrouble(absl::UnavailableError("the cluster has no leader"));
    return;
  }
  followed_.reset();
  trouble_ = absl::UnavailableError("the cluster has no leader");
  lock.unlock();
  front_->Hold();
  if (!known) return;
  const absl::StatusOr<ListenAddress> leader = ListenAddress::Resolve(head.leader());
  SetTrouble(At("cannot find the leader", leader.status()));
  if (!leader.ok()) return;
  front_->Forward(*leader);
  Log(Level::kInfo, "standing by", {{"leader", head.leader()}, {"term", head.term()}});
  lock.lock();
  followed_ = head;
}

void Replica::Note(const Position& seen, const Position& stored) {
  const std::lock_guard lock(mutex_);
  member_.set_seeding(false);
  *member_.mutable_seen() = seen;
  *member_.mutable_stored() = stored;
}

void Replica::CompareConfig() {
  if (SteadyNow() < compared_at_ + std::chrono::seconds(1)) return;
  compared_at_ = SteadyNow();
  const std::optional<std::string> row = store_->Get(core::Table::kMeta, core::kConfigRow);
  const bool differs = row && !google::protobuf::util::MessageDifferencer::Equals(
                                  core::Parse<v1::Config>(*row), *options_.own_config());
  const std::lock_guard lock(mutex_);
  if (differs && !member_.config_differs()) {
    Log(Level::kWarn,
        "this replica's config is not the one in force; the leader takes up its own on SIGHUP");
  }
  member_.set_config_differs(differs);
}

void Replica::SetTrouble(const absl::Status& trouble) {
  const std::lock_guard lock(mutex_);
  // An outage of etcd fails in another way at each member.
  if (!trouble.ok() && trouble != trouble_ &&
      (trouble.code() != trouble_.code() || SteadyNow() > warned_at_ + std::chrono::seconds(5))) {
    warned_at_ = SteadyNow();
    Log(Level::kWarn, "this replica can't serve", {{"cause", MessageOf(trouble)}});
  }
  trouble_ = trouble;
}

void Replica::Pause(Duration length) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, length, [&] { return stopping_.load(); });
}

absl::Status Replica::Trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

absl::StatusOr<Endpoint> Replica::LeaderEndpoint() const {
  const std::lock_guard lock(mutex_);
  if (!followed_) return absl::UnavailableError("the cluster has no leader");
  Endpoint endpoint(followed_->leader());
  endpoint.api_key = overview_.secret;
  endpoint.tls = options_.peer_tls;
  return endpoint;
}

v1::Cluster Replica::Describe() const {
  const std::lock_guard lock(mutex_);
  const Position head = overview_.head.value_or(member_.seen());
  v1::Cluster cluster;
  cluster.set_id(member_.seen().cluster());
  cluster.set_term(member_.seen().term());
  if (trouble_.ok()) cluster.set_leader(followed_ ? followed_->leader() : address_);
  cluster.set_journal_bytes(head.offset() - std::min(head.offset(), overview_.trimmed.offset()));
  cluster.set_journal_full(full_);
  cluster.set_etcd_bytes(etcd_bytes_);
  for (const store::Presence& member : overview_.members) {
    v1::Cluster::Replica& replica = *cluster.add_replicas();
    replica.set_address(member.address());
    replica.set_version(member.version());
    replica.set_config_differs(member.config_differs());
    *replica.mutable_lag() = ToProto(LagOf(member, head));
    replica.set_role(member.address() == cluster.leader() ? v1::Cluster::Replica::LEADER
                     : member.seeding()                   ? v1::Cluster::Replica::SEEDING
                     : CanTakeOver(member, head)          ? v1::Cluster::Replica::STANDBY
                                                          : v1::Cluster::Replica::BEHIND);
  }
  return cluster;
}

}  // namespace weir::cluster
