#include "coordinator/core/report/pool.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/operating/control.h"
#include "coordinator/core/report/holdings.h"
#include "coordinator/core/report/stats.h"

namespace weir::core {
namespace {

using Holding = v1::GetPoolResponse::Holding;

Holding::State ShownState(GrantState state) {
  if (state == GrantState::kRunning) return Holding::RUNNING;
  return state == GrantState::kStopping ? Holding::STOPPING : Holding::LINGERING;
}

void AddHoldings(const Context& c, const v1::Confinement& key, const Pool& pool,
                 v1::GetPoolResponse& response) {
  if (pool.used() == 0) return;
  VisitHoldings(c, [&](const Grant& grant, const Permit& permit) {
    if (&permit.bucket->pool() != &pool || !Owns(c, key, grant)) return true;
    Holding& holding = *response.add_holdings();
    holding.set_token(grant.token());
    holding.set_job_id(grant.FirstJobId());
    if (grant.worker() != nullptr) holding.set_worker(grant.worker()->name());
    if (pool.spec().per_key) holding.set_key(permit.bucket->key());
    holding.set_weight(permit.weight);
    *holding.mutable_held_for() = ToProto(c.now() - grant.terms().granted_at);
    holding.set_state(ShownState(grant.state()));
    return std::cmp_less(response.holdings_size(), kMaxShown);
  });
}

// Enough to be sure, or with very many keys nearly sure, of having those that come first.
std::vector<const Bucket*> KeysToRank(const Pool& pool, const std::string& text) {
  std::vector<const Bucket*> found;
  const auto add = [&](const auto& buckets, size_t most) {
    for (const auto& [place, bucket] : buckets | std::views::take(most)) {
      if (text.empty() || ContainsAnyCase(bucket->key(), text)) found.push_back(&*bucket);
    }
  };
  add(pool.troubled_keys(), kMaxRankedKeys);
  const auto& all = pool.buckets();
  if (text.empty()) {
    std::ranges::copy(pool.BusyKeys(kMaxRankedKeys), std::back_inserter(found));
  } else {
    add(std::ranges::subrange(all.lower_bound(text), all.end()), kMaxShown);
    add(all, kMaxSearchedKeys);
  }
  return found;
}

v1::GetPoolResponse::Key DescribeKey(const Context& c, const Pool& pool, const std::string& name) {
  const PoolSettings& settings = pool.SettingsOf(name);
  v1::GetPoolResponse::Key key;
  key.set_key(name);
  key.set_limit(settings.limit);
  key.set_working_limit(settings.limit);
  key.set_rate(settings.rate);
  key.set_overridden(pool.FindSetKey(name) != nullptr);
  const auto found = pool.buckets().find(name);
  if (found == pool.buckets().end()) return key;
  const Bucket& bucket = *found->second;
  key.set_used(bucket.used());
  key.set_queued(bucket.queued());
  key.set_working_limit(bucket.working_limit());
  key.set_recent_attempts(bucket.recent_attempts());
  key.set_recent_failures(bucket.recent_failures());
  if (bucket.tripped()) *key.mutable_open_until() = ToProto(c.meta.ToWall(bucket.open_until()));
  return key;
}

void AddKeys(const Context& c, const Pool& pool, const std::string& text,
             v1::GetPoolResponse& response) {
  const auto rank = [](const Bucket* bucket) {
    return std::tuple<bool, uint32_t, bool, uint64_t, const std::string&>(
        !bucket->tripped(), ~bucket->recent_failures(), !bucket->IsLowered(),
        ~(bucket->queued() + bucket->used()), bucket->key());
  };
  std::vector<const Bucket*> buckets = KeysToRank(pool, text);
  const auto first =
      buckets.begin() + std::min(buckets.size(), 3 * kMaxShown);  // Some are there thrice.
  std::ranges::partial_sort(buckets, first, {}, rank);
  buckets.erase(std::unique(buckets.begin(), first), buckets.end());
  buckets.resize(std::min(buckets.size(), kMaxShown));
  for (const Bucket* bucket : buckets) *response.add_keys() = DescribeKey(c, pool, bucket->key());

  // Then the idle keys that have been set. Those that start with the text come first.
  size_t looks = 0;
  const auto add_idle = [&](const std::string& key) {
    if (std::cmp_greater_equal(response.keys_size(), kMaxShown)) return false;
    if (!pool.buckets().contains(key) && (text.empty() || ContainsAnyCase(key, text)))
      *response.add_keys() = DescribeKey(c, pool, key);
    return ++looks < kMaxSearchedKeys;
  };
  pool.VisitSetKeys(text, add_idle);
  pool.VisitSetKeys("", [&](const std::string& key) { return key < text && add_idle(key); });
}

// For SetPool and ResetPool.
template <typename Response>
Response PoolAfterChange(const Context& c, const std::string& name, const std::string& key) {
  Response response;
  const auto found = c.pools.all().find(name);
  if (found == c.pools.all().end()) return response;
  const Pool& pool = *found->second;
  // Keys may be set by the thousand, which is too often for a survey.
  *response.mutable_pool() = StatsOf(c, pool, key.empty() ? Survey(c) : std::vector<Backlog>());
  if (!key.empty() && pool.spec().per_key) *response.mutable_key() = DescribeKey(c, pool, key);
  return response;
}

}  // namespace

absl::StatusOr<v1::GetPoolResponse> GetPool(const Context& c, const v1::Confinement& key,
                                            const v1::GetPoolRequest& request) {
  WEIR_RETURN_IF_ERROR(CheckAllows(key.pools(), "name", request.name()));
  WEIR_RETURN_IF_ERROR(At("key_text", CheckText(request.key_text(), kMaxKeyBytes)));
  WEIR_ASSIGN_OR_RETURN(const Pool* const pool, c.pools.Find(request.name()));
  v1::GetPoolResponse response;
  AddHoldings(c, key, *pool, response);
  // Keys come from jobs, and are not told apart by whose those are.
  const bool sees_keys = CheckSteers(key, key.pools(), "pool", pool->name()).ok();
  if (pool->spec().per_key && sees_keys) AddKeys(c, *pool, request.key_text(), response);
  return response;
}

absl::StatusOr<v1::GetHistoryResponse> GetHistory(const Context& c, const v1::Confinement& key,
                                                  const v1::GetHistoryRequest& request) {
  if (HasTenants(key)) {
    return absl::PermissionDeniedError("the history counts every tenant's jobs");
  }
  std::vector<const Activity*> activities;
  if (request.pool().empty()) {
    for (const auto& [name, type] : c.types.all()) {
      if (Allows(key.types(), name)) activities.push_back(&type->tally.activity);
    }
  } else {
    WEIR_RETURN_IF_ERROR(CheckAllows(key.pools(), "pool", request.pool()));
    WEIR_ASSIGN_OR_RETURN(const Pool* const pool, c.pools.Find(request.pool()));
    activities.push_back(&pool->activity);
  }

  const Time first = Activity::StepOf(std::max(c.meta.started_at(), c.now() - Activity::kSpan));
  std::vector<Activity::Counts> counts((c.now() - first) / Activity::kStep + 1);
  std::vector<std::optional<uint32_t>> limits(counts.size());
  for (const Activity* activity : activities) {
    limits[0] = activity->first_limit();
    for (const Activity::Step& step : activity->steps()) {
      const size_t place = std::max<int64_t>(0, (step.start - first) / Activity::kStep);
      limits[place] = step.limit;
      if (step.start >= first) counts[place] += step;
    }
  }

  v1::GetHistoryResponse response;
  *response.mutable_step_length() = ToProto(Activity::kStep);
  uint32_t limit = 0;
  for (int i = 0; i < std::ssize(counts); ++i) {
    v1::GetHistoryResponse::Step& step = *response.add_steps();
    *step.mutable_start() = ToProto(c.meta.ToWall(first + i * Activity::kStep));
    step.set_ended(counts[i].ended);
    step.set_succeeded(counts[i].succeeded);
    step.set_slow(counts[i].overloaded);
    step.set_working_limit(limit = limits[i].value_or(limit));
    if (counts[i].grants == 0) continue;
    const std::chrono::duration<double> mean(counts[i].waited_seconds / counts[i].grants);
    *step.mutable_mean_wait() = ToProto(std::chrono::round<Duration>(mean));
  }
  return response;
}

absl::StatusOr<v1::SetPoolResponse> SetPool(Context& c, const Caller& caller,
                                            const v1::SetPoolRequest& request) {
  WEIR_RETURN_IF_ERROR(ChangePool(c, caller, request));
  return PoolAfterChange<v1::SetPoolResponse>(c, request.name(), request.key());
}

absl::StatusOr<v1::ResetPoolResponse> ResetPool(Context& c, const Caller& caller,
                                                const v1::ResetPoolRequest& request) {
  WEIR_RETURN_IF_ERROR(UndoPoolChanges(c, caller, request));
  return PoolAfterChange<v1::ResetPoolResponse>(c, request.name(), request.key());
}

}  // namespace weir::core
