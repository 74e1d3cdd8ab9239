#include "coordinator/core/report/backlog.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/report/resources.h"
#include "coordinator/core/sched/batch_group.h"

namespace weir::core {
namespace {

// The weight that a type could add to a bucket. Under a rate, that is what the rate would keep
// running at once.
uint64_t RoomIn(const Bucket& bucket, const Type& type) {
  const PoolSettings& settings = bucket.settings();
  double most = bucket.working_limit();
  if (settings.interval > std::chrono::nanoseconds::zero()) {
    const std::chrono::duration<double> interval = settings.interval;
    const double seconds = type.tally.run_times.MeanSeconds();
    most = std::min(most, settings.burst + std::floor(seconds / interval.count()));
  }
  return static_cast<uint64_t>(std::max(0.0, most - bucket.used()));
}

// Whether the bucket has no room now, as against room that a rate or a reservation holds back.
bool IsShut(Block block) {
  return block != Block::kNone && block != Block::kRate && block != Block::kReserved;
}

void MarkOversized(std::vector<Backlog>& backlogs) {
  std::map<std::pair<const TypeSlots*, bool>, uint32_t> capacities;
  for (Backlog& backlog : backlogs) {
    const Lane& lane = *backlog.lane;
    if (lane.resources() == nullptr) continue;
    const auto [largest, is_new] = capacities.try_emplace({lane.type(), lane.waits()});
    if (is_new) largest->second = LargestCapacity(lane);
    backlog.oversized = IsOversized(*lane.resources(), largest->second);
  }
}

// How much of a grant each of the lane's jobs takes.
double ShareOfGrant(const Type& type, const Lane& lane) {
  return FillOf(type.settings().batch, 1,
                [&](const std::string& pool) { return WeightOn(lane, pool); });
}

void CountStartable(const Context& c, std::vector<Backlog>& backlogs) {
  constexpr double kRoundingError = 1e-6;
  std::map<const BatchGroup*, double> spare;  // What older lanes leave of their last batch.
  std::map<std::pair<const Type*, const Bucket*>, uint64_t> taken;
  for (Backlog& backlog : backlogs) {
    const Type* type = backlog.type;
    if (!backlog.Contends() || std::ranges::any_of(backlog.blocks, IsShut)) continue;
    const Lane& lane = *backlog.lane;
    backlog.startable = lane.tickets().size();
    if (const BatchGroup* group = Lanes::BatchGroupOf(c.jobs.Find(lane.Oldest().id)->needs())) {
      const double batches = backlog.startable * ShareOfGrant(*type, lane) - spare[group];
      backlog.startable = std::max(0.0, std::ceil(batches - kRoundingError));
      spare[group] = backlog.startable - batches;
    }
    for (const Claim& claim : backlog.lane->claims()) {
      const Bucket& bucket = *claim.bucket;
      // A probe runs alone, and so does a claim that is heavier than the working limit.
      const uint64_t least = bucket.used() == 0 ? claim.weight : 0;
      const uint64_t room =
          bucket.tripped() ? claim.weight : std::max(least, RoomIn(bucket, *type));
      const uint64_t left = room - std::min(room, taken[{type, &bucket}]);
      backlog.startable = std::min(backlog.startable, left / claim.weight);
    }
    for (const Claim& claim : backlog.lane->claims()) {
      taken[{type, claim.bucket.get()}] += backlog.startable * claim.weight;
    }
  }
}

// The oldest ticket may have only just come back from a backoff. But none was ready before it was
// submitted, so this can stop at the first that was submitted after the best so far.
Time FirstReadyAt(const Context& c, const Lane& lane) {
  if (lane.type() == nullptr)
    return c.workers.WithRequest(lane.Oldest().id)->connection().request->made_at;
  Time first = kNever;
  for (const Ticket& ticket : lane.tickets_by_age()) {
    const Progress& progress = c.jobs.Find(ticket.id)->progress();
    first = std::min(first, progress.ReadyAt());
    if ((!progress.retried && progress.submitted_at >= first) || !c.budget.Step()) break;
  }
  return first;
}

// Adds the part's `most` oldest lanes, and shares all its tickets out among them.
void Sample(const Context& c, const Type* type, const Route::Part& part, size_t most,
            std::vector<Backlog>& backlogs) {
  const size_t first = backlogs.size();
  uint64_t sampled = 0;
  part.by_age.Visit(kAnyWeight, [&](const Lane& lane) {
    Backlog& backlog = backlogs.emplace_back(Backlog{&lane, type, lane.tickets().size()});
    sampled += backlog.waiting;
    backlog.oldest_wait = c.now() - FirstReadyAt(c, lane);
    for (const Claim& claim : lane.claims()) {
      backlog.blocks.push_back(claim.bucket->Check(claim.weight, lane.Best().id).block);
    }
    return backlogs.size() - first < most;
  });
  uint64_t left_out = part.tickets - sampled;
  for (size_t i = backlogs.size(); i > first; --i) {
    const uint64_t share = left_out / (i - first);
    backlogs[i - 1].waiting += share;
    left_out -= share;
  }
}

}  // namespace

bool Backlog::Contends() const {
  return type != nullptr && !type->paused() && !oversized &&
         std::ranges::all_of(blocks, [](Block block) {
           return block == Block::kNone || block == Block::kProbing || IsContention(block);
         });
}

std::string NameOf(const TypeSlots& slots) {
  const auto& [type, tenant, revision] = slots.key();
  return fmt::format(
      "type {}{}{}", type,
      revision.empty() || slots.workers() == 0 ? "" : " at revision " + Escape(revision),
      tenant.empty() ? "" : " for tenant " + Escape(tenant));
}

std::vector<Backlog> Survey(const Context& c) {
  size_t lanes = 0;
  for (const auto& [key, route] : c.scheduler.routes()) {
    for (const Route::Part& part : route->Parts()) lanes += part.lanes;
  }
  std::vector<Backlog> backlogs;
  for (const auto& [key, route] : c.scheduler.routes()) {
    const Type* type =
        route->type() == nullptr ? nullptr : c.types.all().at(route->type()->key().type).get();
    for (const Route::Part& part : route->Parts()) {
      Sample(c, type, part, part.lanes * kMaxSurveyedLanes / lanes + 1, backlogs);
    }
  }
  std::ranges::sort(backlogs, {}, [](const Backlog& backlog) { return backlog.lane->Oldest().id; });
  c.budget.Visit(backlogs.size());
  MarkOversized(backlogs);
  CountStartable(c, backlogs);
  return backlogs;
}

}  // namespace weir::core
