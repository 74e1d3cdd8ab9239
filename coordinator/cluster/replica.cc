#include "coordinator/cluster/replica.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/log.h"
#include "common/pause.h"
#include "common/status.h"
#include "coordinator/cluster/diverged.h"
#include "coordinator/cluster/seed.h"

namespace weir::cluster {
namespace {

constexpr std::chrono::seconds kLongestSeedPause{30};

// Null if it must be seeded.
absl::StatusOr<std::unique_ptr<Store>> OpenReplicaStore(const std::string& folder) {
  absl::StatusOr<std::unique_ptr<Store>> store = Store::Open(folder);
  if (absl::IsDataLoss(store.status())) {
    Log(Level::kWarn, "the store is damaged, and will be seeded from the leader",
        {{"error", MessageOf(store.status())}});
    return nullptr;
  }
  if (!store.ok() || PositionOf(**store)) return store;
  if (!(*store)->Get(core::Table::kMeta, core::kMetaRow)) return nullptr;
  return Error(Code::kFailedPrecondition,
               "the data folder {} is a lone coordinator's; make a cluster of it with `weir "
               "cluster init`, or join one with an empty folder",
               folder);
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
  WEIR_ASSIGN_OR_RETURN(journal_, EtcdJournal::Connect(options_.etcd));
  WEIR_ASSIGN_OR_RETURN(store_, OpenReplicaStore(options_.folder));
  const auto overview = Patiently([&] { return journal_->Look(); }, kAppendPatience);
  // One of the two could claim the lead while the other says that it has not.
  if (overview.ok() && IsRunningAt(options_.advertise, overview->secret)) {
    return Invalid("--advertise: another replica is running at {}", options_.advertise);
  }
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Front> front, Front::Listen(options_.listen, codec_));
  address_ =
      options_.advertise.empty() ? options_.listen.WithPort(front->port()) : options_.advertise;
  members_ = std::make_unique<Membership>(*journal_, address_);
  elector_.emplace(*journal_, *members_, peers_);
  self_check_.emplace(*members_, options_.folder, options_.own_config);
  if (overview.ok()) members_->Learn(*overview);
  if (store_) {
    Standby standby(*journal_, std::bind_front(&Store::Commit, store_.get()), *PositionOf(*store_));
    absl::Status status = Poll(standby);
    // One that knows more than etcd stays, to tell the others.
    if (absl::IsFailedPrecondition(status) && !standby.HasDiverged()) return status;
    self_check_->Run(*store_);
  }
  if (overview.ok()) Meet(*overview);
  router_ = std::make_unique<Router>(std::move(front), address_);
  router_->Open([this] { return Answer(); }, [this] { return members_->etcd_error(); });
  return absl::OkStatus();
}

void Replica::Stop() {
  if (!thread_.joinable()) return;
  router_->Close();
  stopping_ = true;
  thread_.join();
}

void Replica::Run() {
  while (!stopping_) {
    const absl::Status status = store_ ? StandBy() : SeedStore();
    if (status.ok()) continue;
    router_->Hold(status);
    do {
      std::this_thread::sleep_for(kBeatEvery);
    } while (!stopping_ && SteadyNow() < seed_again_at_);
  }
}

absl::Status Replica::SeedStore() {
  WEIR_ASSIGN_OR_RETURN(const Position head, members_->StartSeeding());
  seen_terms_.OnRead(head);
  Meet(members_->overview());
  router_->Follow(head);
  WEIR_ASSIGN_OR_RETURN(const Endpoint leader, LeaderEndpoint());
  Log(Level::kInfo, "seeding the store", {{"leader", leader.address}});
  absl::Status seeded =
      At("cannot seed the store", Seed(options_.folder, leader, *journal_, *members_, stopping_));
  if (!seeded.ok()) {
    members_->SetOwnProblems({MessageOf(seeded)});
    // Each try has the leader read its store again.
    seed_pause_ = std::clamp<Duration>(2 * seed_pause_, kBeatEvery, kLongestSeedPause);
    seed_again_at_ = SteadyNow() + seed_pause_;
    return seeded;
  }
  seed_pause_ = Duration();
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Store> store, OpenReplicaStore(options_.folder));
  const std::lock_guard lock(store_mutex_);
  store_ = std::move(store);
  if (store_) Log(Level::kInfo, "the store is seeded");
  return absl::OkStatus();
}

absl::Status Replica::StandBy() {
  if (!purger_) purger_.emplace(*store_);
  self_check_->Run(*store_);
  Standby standby(*journal_, std::bind_front(&Store::Commit, store_.get()), *PositionOf(*store_),
                  ahead_);
  for (Time heard_at = SteadyNow(); !stopping_;) {
    const absl::Status status = Poll(standby);
    if (absl::IsOutOfRange(status)) {
      WEIR_RETURN_IF_ERROR(KeepIfDiverged(*store_, options_.folder, *journal_));
      Log(Level::kWarn, "this replica is too far behind for the journal");
      purger_.reset();
      const std::lock_guard lock(store_mutex_);
      store_.reset();
      break;
    }
    if (!status.ok()) {
      // Without etcd, workers keep their leases only for as long as they reach the leader.
      const absl::StatusOr<std::string> leader = router_->leader();
      if (leader.ok() && SteadyNow() > heard_at + kHousekeepEvery &&
          std::ranges::any_of(peers_.Ask({*leader}), &store::Answer::working)) {
        heard_at = SteadyNow();
      }
      if (standby.HasDiverged() || SteadyNow() > heard_at + kAppendPatience) router_->Hold(status);
    } else {
      heard_at = SteadyNow();
      self_check_->Run(*store_);
      if (!standby.IsCurrent()) continue;
      // Or the snapshot of an old format would do this, and the new leader be silent meanwhile.
      if (standby.MayClaim() && standby.seen().format() < core::kFormatVersion) store_->Flush();
      const absl::StatusOr<bool> claims = elector_->ShouldClaim(standby);
      if (claims.value_or(false)) return LeadFrom(standby);
      claims.ok() ? router_->Follow(standby.seen()) : router_->Hold(claims.status());
    }
    std::this_thread::sleep_for(kReadJournalEvery);
  }
  return absl::OkStatus();
}

absl::Status Replica::Poll(Standby& standby) {
  absl::Status status = standby.Poll(SteadyNow);
  members_->SetPosition(standby.seen(), standby.stored());
  members_->Change([&](store::Presence& self) { self.set_diverged(standby.HasDiverged()); });
  if (standby.IsCurrent()) seen_terms_.OnRead(standby.seen());
  if (absl::IsFailedPrecondition(status)) seen_terms_.Withdraw();
  ahead_ = standby.ahead();
  return status;
}

absl::Status Replica::LeadFrom(const Standby& standby) {
  router_->Hold();
  members_->Learn(elector_->overview());
  Meet(elector_->overview());
  seen_terms_.OnClaiming(standby.seen());
  const auto term = std::make_shared<Leadership>(
      *journal_, std::bind_front(&Store::Commit, store_.get()), standby, *members_);
  if (absl::Status claimed = term->Claim(); !claimed.ok())
    return absl::IsAborted(claimed) ? absl::OkStatus() : claimed;
  std::unique_lock lock(mutex_);
  leadership_ = term;
  lock.unlock();
  Log(Level::kInfo, "taking the lead", {{"term", term->term()}});
  absl::Status served = options_.serve(*store_, *this, elector_->overview().secret);
  term->HandOver();
  Log(Level::kInfo, "no longer leading",
      {{"term", term->term()}, {"cause", MessageOf(term->ending())}});
  ahead_ = term->time().ahead;
  elector_->HoldBackFor(served.ok() ? kClaimAfterSilence : 5 * kClaimAfterSilence);
  lock.lock();
  leadership_.reset();
  return served;
}

void Replica::Lead(Front::Server server, loop::Outbox& outbox) {
  const std::shared_ptr<Leadership> term = leadership();
  if (self_check_->ShouldApplyConfig(elector_->overview().members)) options_.apply_own_config();
  if (!stopping_) router_->Serve(std::move(server));
  Log(Level::kInfo, "leading", {{"term", term->term()}});
  for (; !stopping_ && !term->IsEnding(); std::this_thread::sleep_for(kReadJournalEvery / 2)) {
    term->KeepLeases(peers_, outbox);
    in_outage_ = term->IsOverdue() && !members_->etcd_error().ok();
    if (!self_check_->Run(*store_)) continue;
    if (in_outage_) outbox.GiveUpAll(Outage());
    const std::vector<store::Presence> members = members_->overview().members;
    if (self_check_->ShouldApplyConfig(members)) options_.apply_own_config();
    if (const absl::Status fit = self_check_->CheckFitToLead(members); !fit.ok()) {
      Log(Level::kWarn, "stepping down", {{"cause", MessageOf(fit)}});
      break;
    }
  }
  term->End();
  in_outage_ = false;
  router_->Hold();
}

absl::Status Replica::Outage() const {
  if (!in_outage_) return absl::OkStatus();
  return absl::UnavailableError("the cluster's etcd takes no writes; see `weir cluster status`");
}

std::shared_ptr<Leadership> Replica::leadership() const {
  const std::lock_guard lock(mutex_);
  return leadership_;
}

absl::Status Replica::Trouble() const {
  WEIR_RETURN_IF_ERROR(router_->leader().status());
  return members_->etcd_error();
}

store::Answer Replica::Answer() const {
  store::Answer answer;
  *answer.mutable_presence() = members_->Self();
  if (const std::optional<uint64_t> term = seen_terms_.LatestTerm()) answer.set_latest_term(*term);
  const std::lock_guard lock(mutex_);
  answer.set_working(leadership_ && leadership_->IsWorking());
  return answer;
}

void Replica::Meet(const EtcdJournal::Overview& overview) {
  if (!overview.head || overview.head->cluster() != members_->Self().seen().cluster()) return;
  codec_.SetSecret(overview.secret);
  peers_.Know(OthersIn(overview.members, address_));
}

void Replica::Housekeep(const std::stop_token& stop) {
  for (; !stop.stop_requested(); PauseThread(stop, kHousekeepEvery)) {
    members_->Refresh(leadership() != nullptr);
    const EtcdJournal::Overview overview = members_->overview();
    Meet(overview);
    if (const auto term = leadership(); term && overview.head) term->ExitIfStuck(*overview.head);
  }
}

std::optional<std::string> Replica::ReadMeta(std::string_view row) const {
  const std::lock_guard lock(store_mutex_);
  return store_ ? store_->Get(core::Table::kMeta, row) : std::nullopt;
}

absl::StatusOr<Endpoint> Replica::LeaderEndpoint() const {
  const std::string leader = router_->leader().value_or(address_);
  if (leader == address_) return absl::UnavailableError("the cluster has no leader");
  Endpoint endpoint(leader);
  endpoint.api_key = peer_key();
  endpoint.tls = options_.peer_tls;
  return endpoint;
}

}  // namespace weir::cluster
