#include "coordinator/core/running/loading.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/core/jobs/place.h"
#include "coordinator/core/running/grant.h"

namespace weir::core {
namespace {

Time LoadEndsBy(const Context& c, const Job& job) {
  const Duration timeout = job.type().settings().load_timeout;
  return timeout < kForever ? c.now() + timeout : kNever;
}

void FollowLoad(Context& c, Grant& grant, const Cache& cache) {
  const GrantTerms& terms = grant.terms();
  if (!grant.IsRunning() || !terms.resources) return;
  const bool loading = cache.FirstAwaited(*terms.resources) != nullptr;
  // The worker may have unloaded one just as the grant was on its way. That can happen only once.
  if (loading == terms.loading || (loading && terms.loaded)) return;
  const Job& job = *c.jobs.Find(std::ranges::find(grant.jobs(), false, &Covered::dropped)->job_id);
  c.grants.SetLoading(grant, loading, loading ? LoadEndsBy(c, job) : TimeoutAt(c, job));
}

}  // namespace

absl::Status CheckLoaded(const v1::Loaded& loaded) {
  if (std::cmp_greater(loaded.resources_size(), kMaxLoaded)) {
    return Invalid("{} resources is over the limit of {}", loaded.resources_size(), kMaxLoaded);
  }
  for (const std::string& text : loaded.resources())
    WEIR_RETURN_IF_ERROR(ParseResource(text).status());
  for (const v1::Loaded::Load& load : loaded.loads())
    WEIR_RETURN_IF_ERROR(ParseResource(load.resource() + "=1").status());
  return absl::OkStatus();
}

void TakeLoaded(Context& c, const Worker& worker, const v1::Loaded& loaded) {
  Caches& caches = c.slots.caches();
  for (const v1::Loaded::Load& load : loaded.loads()) {
    caches.OnLoad(worker.id(), load.resource(),
                  std::clamp<Duration>(FromProto(load.took()), {}, std::chrono::days(1)));
  }
  Resources resources;
  for (const std::string& text : loaded.resources()) resources.push_back(*ParseResource(text));
  caches.Report(worker.id(), resources);
  c.budget.Visit(resources.size() + loaded.loads_size() + c.grants.TokensOf(worker).size());
  for (const uint64_t token : c.grants.TokensOf(worker))
    FollowLoad(c, *c.grants.Find(token), caches.Find(worker.id())->cache);
}

void TakeResources(Context& c, const Worker& worker, const Job& job, GrantTerms& terms) {
  Caches& caches = c.slots.caches();
  terms.resources = LaneOf(job).resources()->shared_resources();
  caches.Take(worker.id(), *terms.resources, job.progress().priority,
              job.type().settings().swap_after);
  terms.loading = caches.Find(worker.id())->cache.FirstAwaited(*terms.resources) != nullptr;
  if (terms.loading) terms.timeout_at = LoadEndsBy(c, job);
}

void ReleaseResources(Context& c, const Grant& grant, bool succeeded) {
  if (grant.terms().resources && grant.worker() != nullptr)
    c.slots.caches().Release(grant.worker()->id(), *grant.terms().resources, succeeded);
}

v1::Ack HungLoad(const Context& c, const Grant& grant) {
  const Resources& resources = *grant.terms().resources;
  const WorkerCache* worker = c.slots.caches().Find(grant.worker()->id());
  const Resource* awaited = worker == nullptr ? nullptr : worker->cache.FirstAwaited(resources);
  v1::Ack ack;
  ack.set_ending(v1::Attempt::TIMED_OUT);
  ack.set_load_failed((awaited != nullptr ? *awaited : resources.front()).name);
  ack.set_error(fmt::format("{} was not loaded within the type's load_timeout of {}",
                            Escape(ack.load_failed()),
                            FormatDuration(grant.terms().timeout_at - grant.terms().timed_from)));
  return ack;
}

bool IsFailedLoad(const Grant& grant, const v1::Ack& ack) {
  const Ending ending = ack.ending();
  return grant.terms().resources && !ack.no_retry() &&
         (ending == v1::Attempt::FAILED || ending == v1::Attempt::LOST ||
          ending == v1::Attempt::TIMED_OUT) &&
         std::ranges::count(*grant.terms().resources, ack.load_failed(), &Resource::name) > 0;
}

}  // namespace weir::core
