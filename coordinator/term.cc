#include "coordinator/term.h"

#include <algorithm>
#include <random>
#include <utility>

#include "common/host_memory.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/api/sweeper.h"
#include "coordinator/cluster/self_check.h"
#include "coordinator/core/tables/records.h"
#include "coordinator/core/tables/url_tokens.h"

namespace weir {
namespace {

constexpr std::chrono::seconds kLookAtHost{1};
constexpr std::chrono::milliseconds kLeastBetweenLooks{10};
constexpr std::chrono::milliseconds kMeasureMemoryEvery{100};

}  // namespace

Term::Term(Store& store, const api::Keyring& keys, cluster::Replica* replica)
    : leadership_(replica != nullptr ? replica->leadership() : nullptr),
      api_(store, keys, replica) {}

absl::StatusOr<std::unique_ptr<Term>> Term::Open(Store& store, ConfigPtr config,
                                                 const api::Keyring& keys,
                                                 cluster::Replica* replica) {
  std::unique_ptr<Term> term(new Term(store, keys, replica));
  if (const auto row =
          replica != nullptr ? store.Get(core::Table::kMeta, core::kConfigRow) : std::nullopt) {
    term->journalled_ = std::make_shared<const v1::Config>(core::Parse<v1::Config>(*row));
    if (!cluster::IsSameConfig(*term->journalled_, *config)) config = term->journalled_;
  }
  const core::Core::Options options{
      .config = config,
      .seed = std::random_device()(),
      .debug = IsLogged(Level::kDebug),
      .journal_time = replica != nullptr ? term->leadership_->time() : core::JournalTime(),
      .default_memory = HostMemory() / 2,
      .new_url_secret = core::UrlTokens::NewSecret()};
  WEIR_RETURN_IF_ERROR(term->loop_.Open(options));
  if (config->memory() > HostMemory()) {
    Log(Level::kWarn, "`memory` is more than this host allows, so it protects nothing",
        {{"memory", SizeText(config->memory())}, {"host", SizeText(HostMemory())}});
  }
  if (replica != nullptr) term->leadership_->SetAhead(term->loop_.core().ahead());
  api::Api& api = term->api_;
  term->reclaimer_.emplace(store, [&api] { return api.inbox.config()->min_free_bytes(); });
  return term;
}

void Term::Start() {
  thread_ = std::thread(&Term::Run, this);
  sweeper_ = std::thread([this] { api::SweepBlobs(api_); });
}

void Term::Stop() {
  if (!thread_.joinable()) return;
  api_.Stop();
  thread_.join();
  if (leadership_) leadership_->HandOver();
  api_.outbox.DismissAll();
  sweeper_.join();
}

void Term::Run() {
  for (bool idle = false;;) {
    const std::optional<loop::Loop::Pause> pause = loop_.Run(/*look=*/idle);
    if (leadership_ && !(pause && loop_.IsInFlight())) leadership_->SetBusySince(kNever);
    if (!pause) return;
    const Time look_at = SteadyNow() + kLookAtHost;
    idle =
        !api_.inbox.Await(std::min(pause->until, look_at), pause->wanted) && look_at < pause->until;
  }
}

void Term::OnStep(core::Core& core, core::Now now) {
  if (leadership_ && !loop_.IsInFlight()) leadership_->SetBusySince(now.steady);
  if (now.steady < looked_at_ + kLeastBetweenLooks) return;
  looked_at_ = now.steady;
  core.SetFreeBytes(api_.store.FreeBytes());
  if (now.steady < measured_at_ + kMeasureMemoryEvery) return;
  measured_at_ = now.steady;
  // The store's buffers have bounds of their own, and don't shrink as jobs finish.
  const uint64_t allocated = AllocatedBytes();
  core.SetUsedMemory(allocated - std::min(allocated, api_.store.BufferBytes()));
}

void Term::StartCommit(core::Effects& effects) {
  const ConfigPtr& file = loop_.core().config_file();
  if (leadership_ && std::exchange(journalled_, file) != file) {
    cluster::MetaRows(effects.changes)[core::kConfigRow] = file->SerializeAsString();
  }
  // Even with nothing to store, a leader may speak only once it knows that it still is one.
  const bool must_check = leadership_ && !effects.messages.empty();
  if (!must_check && std::ranges::all_of(effects.changes, &core::Rows::empty)) {
    return loop_.OnCommitted(true);
  }
  // A round may end long after its last step, and heartbeats then wait for this commit too.
  if (leadership_) leadership_->SetBusySince(SteadyNow());
  committer_.Start([this, &effects] { Commit(effects); });
}

void Term::Commit(const core::Effects& effects) {
  const bool steps_down = effects.steps_down;
  api_.vitals.OnCommitStart();
  const bool durable =
      !leadership_ || leadership_->Commit(effects.changes, api_.inbox.config()->blobs());
  if (!leadership_) api_.store.Commit(effects.changes);
  api_.vitals.OnCommitEnd();
  loop_.OnCommitted(durable);
  if (durable && steps_down) leadership_->End();
}

}  // namespace weir
