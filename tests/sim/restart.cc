#include "tests/sim/restart.h"

#include <memory>
#include <set>

#include "coordinator/loop/round.h"
#include "tests/sim/evidence.h"

namespace weir::sim {
namespace {

struct Asker : loop::Recipient {
  void Respond(core::Response&& response) override {
    const v1::Job& job = dynamic_cast<const v1::GetResponse&>(*response).job();
    if (job.state() == v1::Job::RUNNING) running.insert(job.id());
  }
  void End(const absl::Status& /*status*/) override {}
  void Dismiss() override {}

  std::set<uint64_t> running;
};

}  // namespace

void CheckRestartKnows(core::Disk& disk, const ConfigPtr& config, core::Now now,
                       const std::vector<uint64_t>& jobs) {
  if (jobs.empty()) return;
  loop::Outbox outbox;
  loop::Rounds rounds(disk, outbox);
  Require(rounds.Open({config}, now).ok(), Rule::kNothingLost, "the coordinator would not start");
  const auto asker = std::make_shared<Asker>();
  loop::Inbox::Round round;
  round.now = now;
  for (const uint64_t id : jobs) {
    v1::GetRequest get;
    get.set_id(id);
    round.commands.push_back({outbox.Add(asker), get});
  }
  rounds.Step(std::move(round));
  rounds.End(now.steady);
  rounds.Announce();
  for (const uint64_t id : jobs) {
    Require(asker->running.contains(id), Rule::kOneJobPerKey,
            "job {} has left early, but a restart now would not count it as running", id);
  }
}

}  // namespace weir::sim
