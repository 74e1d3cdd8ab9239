#include "tests/sim/terms.h"

#include <algorithm>
#include <chrono>

namespace weir::sim {
namespace {

// Reads "POOL[:KEY][=WEIGHT]".
Claim Read(const std::string& text) {
  const size_t colon = text.find(':');
  const size_t equals = text.find('=');
  Claim claim{.pool = text.substr(0, std::min(colon, equals))};
  if (colon != std::string::npos) claim.key = text.substr(colon + 1, equals - colon - 1);
  if (equals != std::string::npos) claim.weight = claim.paid = std::stoi(text.substr(equals + 1));
  return claim;
}

}  // namespace

uint32_t Terms::LimitOf(const Claim& claim) const {
  const v1::PoolConfig& pool = PoolOf(claim);
  if (limits.contains({claim.pool, claim.key})) return limits.at({claim.pool, claim.key});
  if (pool.overrides().contains(claim.key)) return pool.overrides().at(claim.key).limit();
  return limits.contains({claim.pool, ""}) ? limits.at({claim.pool, ""}) : pool.limit();
}

Claims Terms::ClaimsOf(const v1::JobSpec& job, const v1::Redirect& redirect) const {
  Claims claims;
  for (const std::string& text : TypeOf(job).pools()) {
    Claim& claim = claims.emplace_back(Read(text));
    // Every payload starts with its host, which is one letter.
    if (TypeOf(job).pool_keys().contains(claim.pool) && !job.has_blob()) {
      claim.key = job.json().substr(std::string_view(R"({"host":")").size(), 1);
      if (TypeOf(job).pool_keys().at(claim.pool).has_host_of() && !redirect.host().empty()) {
        claim.key = redirect.host();
      }
    }
  }
  for (const std::string& text : job.pools()) {
    Claim own = Read(text);
    if (PoolOf(own).per_tenant()) own.key = job.tenant();
    const auto same = std::ranges::find_if(
        claims, [&](const Claim& claim) { return claim.pool == own.pool && claim.key == own.key; });
    if (same == claims.end()) {
      claims.push_back(own);
    } else {
      same->weight = same->paid = std::max(same->weight, own.weight);
    }
  }
  return claims;
}

Claims Terms::ClaimsOf(const v1::PermitSpec& permit) {
  Claims claims;
  for (const std::string& text : permit.pools()) claims.push_back(Read(text));
  return claims;
}

Resources Terms::ResourcesOf(const v1::JobSpec& job) const {
  Resources resources = ParseResources(TypeOf(job).resources()).value();
  for (const std::string& text : job.resources())
    AddResource(resources, ParseResource(text).value());
  return resources;
}

void Terms::Enter(const v1::SetPoolRequest& request) {
  if (request.limit() > 0) limits[{request.name(), request.key()}] = request.limit();
  if (!request.rate().empty()) rates[{request.name(), request.key()}] = request.rate();
}

void Terms::Enter(const v1::ResetPoolRequest& request) {
  limits.erase({request.name(), request.key()});
  rates.erase({request.name(), request.key()});
}

Duration Terms::SpacingOf(const Claim& claim) const {
  const auto own = rates.find({claim.pool, claim.key});
  const std::string& rate = own != rates.end() ? own->second : PoolOf(claim).rate();  // "N/1s".
  return rate.empty() ? Duration() : Duration(std::chrono::seconds(1)) / std::stoi(rate);
}

}  // namespace weir::sim
