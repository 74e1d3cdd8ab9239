#include "tests/sim/batches.h"

#include <algorithm>
#include <string>
#include <utility>

namespace weir::sim {

std::vector<const v1::Grant*> JobsIn(const v1::Grant& grant) {
  if (grant.batch().empty()) return {&grant};
  return {grant.batch().pointer_begin(), grant.batch().pointer_end()};
}

bool IsMixed(const v1::Grant& grant) {
  return std::ranges::any_of(grant.batch(), [&](const v1::Grant& each) {
    return each.job().tenant() != grant.batch(0).job().tenant();
  });
}

Claims CheckBatch(const Terms& terms, const v1::Hello& worker, const v1::Grant& batch) {
  const uint64_t token = batch.token();
  const v1::JobSpec& first = batch.batch(0).job();
  const v1::TypeConfig::Batch& bounds = terms.TypeOf(first).batch();
  Require(std::cmp_less_equal(batch.batch_size(), bounds.max()) &&
              std::ranges::count(worker.batch_types(), first.type()) > 0,
          Rule::kBounded, "token {} is a larger batch than was asked for", token);
  Require(bounds.across_tenants() || !IsMixed(batch), Rule::kTenantsApart, "token {} mixes tenants",
          token);

  Claims claims = terms.ClaimsOf(first, {});
  for (int i = 1; i < batch.batch_size(); ++i) {
    const v1::JobSpec& job = batch.batch(i).job();
    const Claims own = terms.ClaimsOf(job, {});
    const auto same = [](const Claim& a, const Claim& b) {
      return a.pool == b.pool && a.key == b.key;
    };
    Require(job.type() == first.type() && std::ranges::is_permutation(claims, own, same) &&
                std::ranges::is_permutation(terms.ResourcesOf(job), terms.ResourcesOf(first)) &&
                terms.TimeoutOf(job) == terms.TimeoutOf(first),
            Rule::kLimitHolds, "token {} has jobs that need different things", token);
    for (const Claim& claim : own) {
      Claim& sum = *std::ranges::find_if(claims, [&](const Claim& c) { return same(c, claim); });
      sum.weight = std::max(sum.weight, claim.weight);
      sum.paid += claim.weight;
    }
  }
  for (const Claim& claim : claims) {
    const auto most = bounds.max_weight().find(claim.pool);
    Require(most == bounds.max_weight().end() || claim.paid <= most->second, Rule::kBounded,
            "token {} is a batch with {} of {}, over its max_weight", token, claim.paid,
            claim.pool);
  }
  return claims;
}

void CheckKeepsOthersData(const Said& answer) {
  const auto check = [](const std::string& text) {
    Require(text.find(kOthersData) == std::string::npos, Rule::kTenantsApart,
            "a job has the error or the log of a batch of several tenants");
  };
  if (const auto* log = As<v1::GetLogResponse>(answer)) check(log->log().text());
  if (const auto* got = As<v1::GetResponse>(answer)) {
    for (const v1::Attempt& attempt : got->job().errors()) check(attempt.error());
  }
}

}  // namespace weir::sim
