#include "coordinator/core/report/explain_resources.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/report/backlog.h"
#include "coordinator/core/report/resources.h"
#include "coordinator/core/report/when.h"
#include "coordinator/core/state/confinement.h"

namespace weir::core {
namespace {

constexpr size_t kMostNamedResources = 4;
constexpr size_t kMostNamedFailures = 3;

std::string WorkerOf(const Context& c, const Offer& offer) {
  return Escape(c.workers.WithId(offer.worker)->name());
}

std::string NamesOf(const Resources& resources) {
  std::vector<std::string> names;
  for (const Resource& each : resources) names.push_back(Escape(each.name));
  return fmt::format("{}", fmt::join(names, " and "));
}

std::string HeldBy(const v1::Confinement& key, const Cache& cache) {
  if (IsConfined(key)) return "what it has";
  if (cache.entries().size() > kMostNamedResources)
    return "its " + Count(cache.entries().size(), "resource");
  Resources held;
  for (const auto& [name, entry] : cache.entries()) held.push_back({name});
  return NamesOf(held);
}

std::string ExplainOversized(const Lane& lane) {
  const ResourceSlots& needed = *lane.resources();
  std::vector<std::string> texts;
  for (const Resource& each : needed.resources()) texts.push_back(Escape(each.Text()));
  return fmt::format("needs {}{}, but no worker of {} has a capacity of over {}",
                     fmt::join(texts, " and "),
                     texts.size() == 1 ? "" : fmt::format(", {} in all", needed.size()),
                     NameOf(*lane.type()), LargestCapacity(lane));
}

// When the rules of Swaps let the worker turn to the lane. kNever until it has ended a load or a
// swap.
Time MaySwapAt(const Context& c, const Offer& offer, const Lane& lane, int32_t priority) {
  const WorkerCache& worker = *offer.cache;
  if (worker.swapping_to) return kNever;
  if (priority > worker.priority || !c.slots.caches().HasWarmJobs(offer.worker)) return c.now();
  const Wanted* wanted = Wants::Of(lane);
  const Time since = wanted == nullptr ? c.now() : wanted->unserved_since();
  if (priority < worker.priority) {
    return std::max(since, worker.yielded_at) +
           kSwapsBeforeLowerPriority *
               std::min(worker.SwapAfter(), kForever / kSwapsBeforeLowerPriority);
  }
  const Resources& needed = lane.resources()->resources();
  if (worker.cache.HasRoomFor(needed)) return c.now();
  if (worker.drained || worker.cache.Fits(needed)) return worker.KeepsUntil();
  return std::min(worker.KeepsUntil(), std::max(since, worker.drained_at) + worker.SwapAfter());
}

// What keeps the worker from loading them now. Empty if nothing does.
std::string WhyNotYet(const Context& c, const v1::Confinement& key, const Offer& offer,
                      const Lane& lane, int32_t priority) {
  const WorkerCache& worker = *offer.cache;
  const Time at = MaySwapAt(c, offer, lane, priority);
  if (worker.swapping_to) {
    return "is first making room for " +
           (IsConfined(key) ? "other jobs" : NamesOf(worker.swapping_to->resources()));
  }
  if (at == kNever) return "is loading for other jobs, which then have their turn";
  if (at > c.now()) {
    return fmt::format("keeps {} for {} until {}", HeldBy(key, worker.cache),
                       priority < worker.priority ? "jobs of a higher priority" : "other jobs",
                       When(c, at));
  }
  if (offer.use.stale) return "still does work that was given up on, which may be using its room";
  if (!worker.cache.Fits(lane.resources()->resources())) return "has no room until a job ends";
  return offer.use.free == 0 ? "has no free slot" : "";
}

// Of the workers that lack them or are about to, and could load them, the one that may do so first.
const Offer* NextToLoad(const Context& c, const Lane& lane, int32_t priority) {
  const Resources& needed = lane.resources()->resources();
  const Offer* best = nullptr;
  std::tuple<Time, uint32_t> soonest;
  for (const auto& [worker, offer] : lane.type()->offers()) {
    const Cache& cache = offer->cache->cache;
    if (!CouldHold(*offer, lane) || cache.IsBarred(needed, c.now())) continue;
    if (cache.Has(needed) && !offer->cache->swapping_to) continue;
    const std::tuple rank(std::max(c.now(), MaySwapAt(c, *offer, lane, priority)), offer->use.busy);
    if (best != nullptr && rank >= soonest) continue;
    best = offer;
    soonest = rank;
  }
  return best;
}

std::string ExplainWarmWorkers(const Context& c, const Lane& lane, const Offer* next) {
  const ResourceSlots& needed = *lane.resources();
  const size_t workers = needed.workers(lane.waits());
  std::string text =
      fmt::format("waiting for a slot: the {} with {} {} busy", Count(workers, "worker"),
                  NamesOf(needed.resources()), workers == 1 ? "is" : "are");
  const Wanted* wanted = Wants::Of(lane);
  if (next == nullptr || next->use.free == 0 || wanted == nullptr) return text;
  const Time at =
      wanted->since() + c.slots.caches().TimeToLoad(next->cache->cache, needed.resources());
  if (at <= c.now() || c.slots.caches().HasWarmJobs(next->worker)) return text;
  return fmt::format("{}; {} may load that from {}", text, WorkerOf(c, *next), When(c, at));
}

}  // namespace

void ExplainLoadFaults(const Context& c, const v1::Confinement& key, const Lane& lane,
                       std::vector<std::string>& reasons) {
  if (IsOversized(*lane.resources(), LargestCapacity(lane)))
    return reasons.push_back(ExplainOversized(lane));
  size_t named = 0;
  for (const auto& [worker, offer] : lane.type()->offers()) {
    const Cache& cache = offer->cache->cache;
    for (const Resource& each : lane.resources()->resources()) {
      if (!IsFailing(c, cache, each.name)) continue;
      if (++named > kMostNamedFailures) return;
      const Cache::Failure& failure = cache.failures().at(each.name);
      // The error may have come of another tenant's job.
      const bool shown = !IsConfined(key) && !failure.error.empty();
      reasons.push_back(fmt::format(
          "{} has failed to load {}{}{}", WorkerOf(c, *offer), Escape(each.name),
          failure.barred_until > c.now() ? ", and may try again at " + When(c, failure.barred_until)
                                         : "",
          shown ? ": " + Escape(failure.error) : ""));
    }
  }
}

void ExplainSwap(const Context& c, const v1::Confinement& key, const Lane& lane, int32_t priority,
                 std::vector<std::string>& reasons) {
  const ResourceSlots& needed = *lane.resources();
  const std::string names = NamesOf(needed.resources());
  if (!needed.swapping().empty()) {
    const Offer& offer = *lane.type()->offers().at(*needed.swapping().begin());
    return reasons.push_back(fmt::format("waiting for {} to end its running jobs, and then load {}",
                                         WorkerOf(c, offer), names));
  }
  const Offer* next = NextToLoad(c, lane, priority);
  if (needed.workers(lane.waits()) > 0) return reasons.push_back(ExplainWarmWorkers(c, lane, next));
  if (next == nullptr) return;
  const std::string why = WhyNotYet(c, key, *next, lane, priority);
  if (why.empty()) return;
  reasons.push_back(
      fmt::format("waiting for a worker to load {}; {} {}", names, WorkerOf(c, *next), why));
}

std::string ExplainLoading(const Context& c, const Grant& grant) {
  const Resources& needed = *grant.terms().resources;
  const WorkerCache* worker = c.slots.caches().Find(grant.worker()->id());
  const Resource* awaited = worker == nullptr ? nullptr : worker->cache.FirstAwaited(needed);
  return fmt::format(
      "its worker is loading {}, and has until {}; the job's timeout starts afterwards",
      awaited == nullptr ? NamesOf(needed) : Escape(awaited->name),
      When(c, grant.terms().timeout_at));
}

}  // namespace weir::core
