#include "coordinator/core/state/lanes.h"

#include <algorithm>
#include <vector>

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/state/prepare.h"

namespace weir::core {
namespace {

constexpr size_t kVisitsForLane = 16;

// The type's claims, in their places, and then the job's own.
std::vector<store::Claim> MergeClaims(const Type* type, const store::Needs& needs) {
  std::vector<store::Claim> claims;
  if (type != nullptr)
    claims.assign(type->settings().claims.begin(), type->settings().claims.end());
  for (store::Claim& claim : claims) {
    for (const store::Claim& taken : needs.payload_keys()) {
      if (claim.pool() == taken.pool() && claim.key().empty()) claim.set_key(taken.key());
    }
  }
  const auto inherited = std::ssize(claims);
  for (const store::Claim& own : needs.claims()) {
    const auto end = claims.begin() + inherited;
    const auto same = std::find_if(claims.begin(), end, [&](const store::Claim& claim) {
      return claim.pool() == own.pool() &&
             (claim.key() == own.key() || claim.key().empty() || own.key().empty());
    });
    if (same == end) {
      claims.push_back(own);
      continue;
    }
    same->set_weight(std::max(same->weight(), own.weight()));
    if (same->key().empty()) same->set_key(own.key());
  }
  return claims;
}

absl::Status CheckClaims(const Lane& lane, const Pool* wrong_key) {
  if (lane.claims().size() > kMaxClaims) {
    return Invalid("{} claims, with the type's, is over the limit of {}", lane.claims().size(),
                   kMaxClaims);
  }
  if (wrong_key != nullptr && wrong_key->spec().per_tenant) {
    return Invalid("pool {} has per_tenant: true, so it takes no key but the job's own tenant",
                   Quote(wrong_key->name()));
  }
  if (wrong_key != nullptr) {
    return Invalid("pool {} takes no key unless it has per_key: true", Quote(wrong_key->name()));
  }
  for (const Claim& claim : lane.claims()) {
    const PoolSettings& settings = claim.bucket->settings();
    if (claim.weight > settings.Heaviest())
      return CheckWeight(claim.weight, claim.bucket->Name(), settings);
  }
  return absl::OkStatus();
}

}  // namespace

// Its handles own it.
class Lanes::Group final : public BatchGroup, public Counted {
 public:
  Group(Lanes& owner, std::map<GroupKey, Group*>::iterator place) : owner_(owner), place_(place) {}

  void OnUnused() {
    owner_.groups_.erase(place_);
    delete this;
  }

 private:
  Lanes& owner_;
  const std::map<GroupKey, Group*>::iterator place_;
};

// Its handles own it.
class Lanes::Entry final : public Needs {
 public:
  Entry(Lanes& owner, const std::string& bytes, Handle<Type> type, Lane::Terms terms)
      : Needs(bytes, std::move(type), owner.tenants_.Use(terms.tenant)),
        lane(std::move(terms)),
        generation(owner.generation_),
        owner_(owner) {}

  void OnUnused() override {
    auto& entries = owner_.entries_[static_cast<size_t>(lane.attempt_kind())];
    if (entries.Get(bytes()) == this) entries.Erase(bytes());
    if (names_pools) owner_.CountNamed(Parse<store::Needs>(bytes()), -1);
    delete this;
  }

  Lane lane;
  Handle<Group> group;
  const uint32_t generation;
  std::string revision;
  uint32_t upstream = 0;
  bool names_pools = false;
  const Pool* wrong_key = nullptr;  // A pool that is claimed with a key that it does not take.

 private:
  Lanes& owner_;
};

absl::StatusOr<Handle<Needs>> Lanes::Use(const std::string& bytes, AttemptKind attempt_kind) {
  auto& entries = entries_[static_cast<size_t>(attempt_kind)];
  if (Entry* found = entries.Get(bytes)) {
    if (!IsOutdated(*found)) return Handle<Needs>(found);
    entries.Erase(bytes);
  }
  const auto needs = Parse<store::Needs>(bytes);
  if (needs.key_rules() != KeyRules(ConfigOfType(*config_, needs.type()))) {
    return absl::AbortedError("pool_keys have changed");
  }
  for (const store::Claim& claim : needs.claims()) {
    WEIR_RETURN_IF_ERROR(At("pools", pools_.Find(claim.pool()).status()));
  }
  Handle<Type> type;
  Lane::Terms terms{.demand = {attempt_kind, needs.waits(), needs.alone()},
                    .tenant = needs.tenant()};
  if (!needs.type().empty()) {
    WEIR_ASSIGN_OR_RETURN(type, types_.Use(needs.type()));
    const Revisions::Fleet fleet = FleetOf(needs.type(), needs.tenant());
    terms.type =
        slots_.Use({fleet.first, fleet.second, revisions_.Serving(fleet, needs.revision())});
    Resources resources = type->settings().resources;
    for (const std::string& own : needs.resources()) AddResource(resources, *ParseResource(own));
    if (!resources.empty()) terms.resources = slots_.caches().Use(*terms.type, resources);
  }

  const std::vector<store::Claim> claims = MergeClaims(type.get(), needs);
  const size_t inherited = type ? type->settings().claims.size() : 0;
  uint32_t upstream = 0;
  const Pool* wrong_key = nullptr;
  for (size_t i = 0; i < claims.size(); ++i) {
    Pool& pool = *pools_.Find(claims[i].pool()).value();
    const std::string& key = claims[i].key();
    Handle<Bucket> bucket = pool.Use(pool.spec().per_tenant ? needs.tenant() : key);
    if (!key.empty() && bucket->key() != key) wrong_key = &pool;
    // Two keys share a bucket if their pool has stopped being `per_key`.
    auto same = std::ranges::find_if(
        terms.claims, [&](const Claim& claim) { return claim.bucket.get() == bucket.get(); });
    if (same == terms.claims.end()) {
      same = terms.claims.insert(same, {.bucket = std::move(bucket), .keyed = pool.spec().per_key});
    }
    same->weight = std::min(same->weight + claims[i].weight(), kMaxWeight + 1);
    if (i < inherited || inherited == 0) upstream = same - terms.claims.begin();
  }

  auto* entry = new Entry(*this, bytes, std::move(type), std::move(terms));
  entry->upstream = upstream;
  entry->revision = needs.revision();
  entry->wrong_key = wrong_key;
  entry->names_pools = !needs.claims().empty();
  if (entry->type() != nullptr && entry->type()->settings().batch.max > 1 && !needs.waits())
    entry->group = UseGroup(*entry);
  CountNamed(needs, +1);
  entries.Set(entry->bytes(), entry);
  budget_.Visit(kVisitsForLane);
  memory_.used += Memory::LaneBytes(bytes.size());
  return Handle<Needs>(entry);
}

absl::StatusOr<Handle<Needs>> Lanes::Admit(const std::string& bytes) {
  WEIR_ASSIGN_OR_RETURN(Handle<Needs> needs, Use(bytes, AttemptKind::kFirst));
  const auto& entry = static_cast<const Entry&>(*needs);
  WEIR_RETURN_IF_ERROR(At("pools", CheckClaims(entry.lane, entry.wrong_key)));
  if (const ResourceSlots* needed = entry.lane.resources())
    WEIR_RETURN_IF_ERROR(
        At("resources, with the type's", CheckResourceCount(needed->resources().size())));
  return needs;
}

Lane& Lanes::LaneOf(Needs& needs) { return static_cast<Entry&>(needs).lane; }

BatchGroup* Lanes::BatchGroupOf(const Needs& needs) {
  return static_cast<const Entry&>(needs).group.get();
}

// A tenant with workers of its own has other TypeSlots, so its jobs never join another's.
Handle<Lanes::Group> Lanes::UseGroup(const Entry& entry) {
  const Lane& lane = entry.lane;
  std::vector<const void*> shared = {lane.type(), lane.resources()};
  for (const Claim& claim : lane.claims()) shared.push_back(claim.bucket.get());
  std::ranges::sort(shared);
  const bool mixes = entry.type()->settings().batch.across_tenants;
  const auto [place, added] =
      groups_.try_emplace({generation_, std::move(shared), lane.attempt_kind(), lane.alone(),
                           entry.revision, mixes ? std::nullopt : std::optional(lane.tenant())});
  if (added) place->second = new Group(*this, place);
  return Handle(place->second);
}

const std::string& Lanes::AskedRevision(const Needs& needs) {
  return static_cast<const Entry&>(needs).revision;
}

std::string Lanes::WantedRevision(const std::string& type, const std::string& tenant,
                                  const std::string& asked) const {
  return asked.empty() ? revisions_.Newest(FleetOf(type, tenant)) : asked;
}

Revisions::Fleet Lanes::FleetOf(const std::string& type, const std::string& tenant) const {
  return {type, HasOwnWorkers(*config_, tenant, type) ? tenant : ""};
}

uint32_t Lanes::UpstreamOf(const Needs& needs) { return static_cast<const Entry&>(needs).upstream; }

void Lanes::MarkAllOutdated() {
  ++generation_;
  moved_up_to = 0;
}

bool Lanes::IsOutdated(const Needs& needs) const {
  return static_cast<const Entry&>(needs).generation != generation_;
}

void Lanes::CountNamed(const store::Needs& needs, int change) {
  for (const store::Claim& claim : needs.claims()) {
    const size_t count = named_[claim.pool()] += change;
    if (count == 0) named_.erase(claim.pool());
  }
}

}  // namespace weir::core
