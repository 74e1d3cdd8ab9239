#include "tests/sim/host.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_split.h"
#include "coordinator/core/operating/transfers.h"
#include "coordinator/core/state/calls.h"
#include "coordinator/core/state/confinement.h"

namespace weir::sim {

void Host::EditConfig(ConfigPtr config) {
  setting_.config_file = std::move(config);
  if (!IsUp()) return;
  latest_->inbox().Push({0, core::Reload{setting_.config_file}});
  latest_->Wake();
}

// The real loop wakes by itself to look at the disk.
void Host::SetDiskFull(bool full) {
  setting_.disk_full = full;
  Call(v1::StatsRequest());
}

void Host::SetMemoryFull(bool full) {
  setting_.memory_full = full;
  Call(v1::StatsRequest());
}

void Host::Call(Request request, std::optional<Duration> patience, core::Caller from) {
  if (!IsUp()) return;
  const core::CallId id = latest_->Offer(std::move(request), 0, std::move(from));
  if (!patience) return;
  world_.After(*patience, [process = latest_, id] {
    process->inbox().Withdraw(id);
    process->Wake();
  });
}

void Host::Ask(Request request, std::function<void(const Said&)> answered) {
  if (!IsUp()) return;
  latest_->Offer(std::move(request), 0, {},
                 [this, answered = std::move(answered)](const Said& said) {
                   world_.After(Latency(world_), [answered, said] { answered(said); });
                 });
}

void Host::CallAndGiveUp(v1::JobSpec job, Duration patience) {
  if (!IsUp()) return;
  core::Submit submit{
      .config = latest_->inbox().config(), .wait = true, .cancel_if_abandoned = true};
  submit.jobs.push_back(core::Prepare(job, *submit.config));
  Call(std::move(submit), patience);
}

void Host::Submit(std::vector<v1::JobSpec> jobs, size_t bytes, core::Caller from,
                  std::optional<core::Digest> request_id, std::vector<uint64_t> within) {
  if (!IsUp()) return;
  core::Submit submit{.config = latest_->inbox().config(),
                      .parts = {{jobs.size(), request_id, "", std::move(within)}}};
  for (v1::JobSpec job : jobs) {
    const absl::Status allowed = core::Confine(from.confinement(), job);
    submit.jobs.push_back(allowed.ok() ? core::Prepare(job, *submit.config) : allowed);
  }
  latest_->Offer(std::move(submit), bytes, std::move(from), {}, std::move(jobs));
}

void Host::Upload(const v1::Blob& blob, std::function<void()> done) {
  Ask(core::CallTo<core::BeginUpload>(blob),
      [this, blob, done = std::move(done)](const Said& begun) {
        if (IsRefusal(begun)) return;
        Ask(core::CallTo<core::EndUpload>(blob),
            [done](const Said& ended) { IsRefusal(ended) ? void() : done(); });
      });
}

void Host::StartSweeping() {
  setting_.sweeps = true;
  if (IsUp()) latest_->Sweep({});
}

void Host::Accept(Connection& connection, bool holder, std::optional<v1::PermitSpec> permit) {
  if (IsUp()) return latest_->Accept(connection, holder, std::move(permit));
  connection.down.Send(
      [&] { connection.coordinator_hung_up(absl::UnavailableError("connection refused")); });
}

void Host::CheckAtRest() const {
  // Each of the three pools that can be without keys keeps at most one row, as does each type.
  constexpr std::array kAllowed = {"empty",       "buckets=1",   "buckets=2",   "buckets=3",
                                   "revisions=1", "revisions=2", "revisions=3", "revisions=4"};
  const std::vector<std::string> census = absl::StrSplit(latest_->site().disk.Census(), ' ');
  for (const std::string& rows : census) {
    Require(std::ranges::count(kAllowed, rows) > 0, Rule::kBounded, "the disk keeps {}", rows);
  }
  Require(latest_->core().NextDeadline() == kNever, Rule::kBounded, "a timer is still set");
}

}  // namespace weir::sim
