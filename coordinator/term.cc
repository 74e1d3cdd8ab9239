#include "coordinator/term.h"

#include <algorithm>
#include <random>
#include <utility>

#include "common/log.h"
#include "common/status.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/loop/round.h"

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
  WEIR_ASSIGN_OR_RETURN(term->core_, core::Core::Open(store, options, {SteadyNow(), WallNow()}));
  if (replica != nullptr) replica->SetAhead(term->core_->ahead());
  api::Api& api = term->api_;
  api.inbox.set_config(term->core_->config());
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
  Time looked_at;
  for (bool goes_on = true; goes_on;) {
    loop::Inbox::Round round =
        api_.inbox.Take(std::min(core_->NextDeadline(), SteadyNow() + kLookAtDisk));
    if (replica_ != nullptr) replica_->SetBusySince(round.now.steady);
    goes_on = !round.last;
    const bool steps_down = std::ranges::any_of(round.commands, [](const core::Command& command) {
      return std::holds_alternative<v1::StepDownRequest>(command.request);
    });
    if (round.now.steady >= looked_at + kLeastBetweenLooks) {
      looked_at = round.now.steady;
      core_->SetFreeBytes(api_.store.FreeBytes());
    }
    goes_on &=
        loop::RunRound(std::move(round), *core_, std::bind_front(&Term::Commit, this), api_.outbox);
    api_.inbox.set_config(core_->config());
    if (replica_ != nullptr) replica_->SetBusySince(kNever);
    if (steps_down) replica_->EndTerm();
  }
}

bool Term::Commit(core::Effects& effects) {
  core::Changes& changes = effects.changes;
  if (replica_ != nullptr &&
      std::exchange(journalled_, core_->config_file()) != core_->config_file()) {
    cluster::MetaRows(changes)[core::kConfigRow] = journalled_->SerializeAsString();
  }
  // Even with nothing to store, a leader may speak only once it knows that it still is one.
  const bool must_check = replica_ != nullptr && !effects.messages.empty();
  if (!must_check && std::ranges::all_of(changes, &core::Rows::empty)) return true;
  api_.vitals.OnCommitStart();
  const bool committed = replica_ == nullptr || replica_->Commit(std::move(changes));
  if (replica_ == nullptr) api_.store.Commit(effects.changes);
  api_.vitals.OnCommitEnd();
  return committed;
}

}  // namespace weir
