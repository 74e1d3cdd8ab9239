#include "coordinator/term.h"

#include <algorithm>
#include <random>
#include <utility>

#include "common/log.h"
#include "common/status.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/loop/committer.h"

namespace weir {
namespace {

constexpr std::chrono::seconds kLookAtDisk{1};
constexpr std::chrono::milliseconds kLeastBetweenLooks{10};

}  // namespace

Term::Term(Store& store, const api::Keyring& keys, cluster::Replica* replica)
    : replica_(replica), api_(store, keys, replica) {}

absl::StatusOr<std::unique_ptr<Term>> Term::Open(Store& store, ConfigPtr config,
                                                 const api::Keyring& keys,
                                                 cluster::Replica* replica) {
  std::unique_ptr<Term> term(new Term(store, keys, replica));
  if (const auto row =
          replica != nullptr ? store.Get(core::Table::kMeta, core::kConfigRow) : std::nullopt) {
    config = term->journalled_ = std::make_shared<const v1::Config>(core::Parse<v1::Config>(*row));
  }
  const core::Core::Options options{.config = config,
                                    .seed = std::random_device()(),
                                    .debug = IsLogged(Level::kDebug),
                                    .ahead = replica != nullptr ? replica->ahead() : std::nullopt};
  WEIR_RETURN_IF_ERROR(term->rounds_.Open(options, {SteadyNow(), WallNow()}));
  if (replica != nullptr) replica->SetAhead(term->rounds_.core().ahead());
  api::Api& api = term->api_;
  api.inbox.set_config(term->rounds_.core().config());
  term->reclaimer_.emplace(store, [&api] { return api.inbox.config()->min_free_bytes(); });
  return term;
}

void Term::Start() { loop_ = std::thread(&Term::Loop, this); }

void Term::Stop() {
  if (!loop_.joinable()) return;
  api_.inbox.Close({0, core::PrepareStop()});
  loop_.join();
  if (replica_ != nullptr) replica_->HandOver();
  api_.outbox.DismissAll();
}

// Whatever arrived during one sync shares the next.
void Term::Loop() {
  core::Effects* effects = nullptr;
  loop::Committer committer([&] { return Commit(*effects); }, [&] { api_.inbox.Wake(); });
  for (bool last = false; !last || rounds_.IsInFlight();) {
    const bool in_flight = rounds_.IsInFlight();
    bool steps_down = false;
    if (in_flight && (committer.HasEnded() || !rounds_.CanOverlap())) {
      if (!committer.Wait()) break;
      rounds_.Land(SteadyNow());
      if (!last) continue;
    } else {
      if (!in_flight && replica_ != nullptr) replica_->SetBusySince(kNever);
      loop::Inbox::Round round =
          api_.inbox.Take(std::min(rounds_.NextDeadline(), SteadyNow() + kLookAtDisk), in_flight);
      if (!in_flight && replica_ != nullptr) replica_->SetBusySince(round.now.steady);
      if (in_flight && round.commands.empty()) continue;
      last = round.last;
      steps_down = std::ranges::any_of(round.commands, [](const core::Command& command) {
        return std::holds_alternative<v1::StepDownRequest>(command.request);
      });
      Step(std::move(round));
    }
    core::Effects* ended = rounds_.End(SteadyNow());
    if (ended == nullptr) continue;
    effects = ended;
    AddConfig(effects->changes);
    if (rounds_.CanOverlap() && !steps_down) {
      committer.Start();
      continue;
    }
    if (!Commit(*effects)) break;
    rounds_.Land(SteadyNow());
    if (steps_down) replica_->EndTerm();
  }
  if (replica_ != nullptr) replica_->SetBusySince(kNever);
}

void Term::Step(loop::Inbox::Round round) {
  if (round.now.steady >= looked_at_ + kLeastBetweenLooks) {
    looked_at_ = round.now.steady;
    rounds_.core().SetFreeBytes(api_.store.FreeBytes());
  }
  rounds_.Step(std::move(round));
  api_.inbox.set_config(rounds_.core().config());
}

void Term::AddConfig(core::Changes& changes) {
  const ConfigPtr& file = rounds_.core().config_file();
  if (replica_ == nullptr || std::exchange(journalled_, file) == file) return;
  cluster::MetaRows(changes)[core::kConfigRow] = file->SerializeAsString();
}

bool Term::Commit(const core::Effects& effects) {
  // Even with nothing to store, a leader may speak only once it knows that it still is one.
  const bool must_check = replica_ != nullptr && !effects.messages.empty();
  if (must_check || !std::ranges::all_of(effects.changes, &core::Rows::empty)) {
    api_.vitals.OnCommitStart();
    const bool committed = replica_ == nullptr || replica_->Commit(effects.changes);
    if (replica_ == nullptr) api_.store.Commit(effects.changes);
    api_.vitals.OnCommitEnd();
    if (!committed) return false;
  }
  rounds_.Announce();
  return true;
}

}  // namespace weir
