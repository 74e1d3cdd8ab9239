#include "coordinator/core/state/prepare.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "common/canonical_json.h"
#include "common/fetch_jobs.h"
#include "common/limits.h"
#include "common/settings.h"
#include "common/sha256.h"
#include "common/spec.h"
#include "common/text.h"
#include "common/url.h"
#include "coordinator/core/tables/key_records.h"

namespace weir::core {
namespace {

using PoolKey = v1::TypeConfig::PoolKey;

Sha256::Sum Hash(std::string_view bytes) {
  thread_local Sha256 sha;
  return sha.Add(bytes).Finish();
}

// A type's `pool_keys` in the order of their pools, and the fields that they ask of a payload.
struct Rules {
  explicit Rules(const v1::TypeConfig& type) {
    for (const auto& [pool, rule] : type.pool_keys()) sorted.emplace_back(pool, &rule);
    std::ranges::sort(sorted);
    for (const auto& [pool, rule] : sorted) {
      fields.push_back({rule->has_host_of() ? rule->host_of() : rule->field()});
    }
  }

  std::string Text() const {
    std::string text;
    for (const auto& [pool, rule] : sorted) {
      absl::StrAppend(&text, std::string(pool), " ", rule->field(), " ", rule->host_of(), ";");
    }
    return text;
  }

  absl::InlinedVector<std::pair<std::string_view, const PoolKey*>, 2> sorted;
  absl::InlinedVector<JsonField, 2> fields;
  std::string redirected_to;
};

absl::StatusOr<std::string> KeyFrom(const JsonField& field, const PoolKey& rule) {
  if (!field.found) return Invalid("must be JSON with the field {}", Quote(field.path));
  if (!field.text) return Invalid("the field {} must be a string or a number", Quote(field.path));
  WEIR_ASSIGN_OR_RETURN(std::string key, rule.has_host_of() ? HostOf(*field.text) : *field.text);
  WEIR_RETURN_IF_ERROR(At(field.path, CheckText(key, kMaxKeyBytes)));
  return key;
}

// Adds every key that it can, and reports the first that it cannot.
absl::Status AddPayloadKeys(const Rules& rules, store::Needs& needs) {
  if (rules.sorted.empty()) return absl::OkStatus();
  needs.set_key_rules(rules.Text());
  absl::Status status;
  for (size_t i = 0; i < rules.sorted.size(); ++i) {
    const std::string_view pool = rules.sorted[i].first;
    const auto gives_key = [&](const store::Claim& claim) {
      return claim.pool() == pool && !claim.key().empty();
    };
    if (std::ranges::any_of(needs.claims(), gives_key)) continue;
    const PoolKey& rule = *rules.sorted[i].second;
    absl::StatusOr<std::string> key = rule.has_host_of() && !rules.redirected_to.empty()
                                          ? rules.redirected_to
                                          : KeyFrom(rules.fields[i], rule);
    status.Update(key.status());
    if (!key.ok()) continue;
    store::Claim& claim = *needs.add_payload_keys();
    claim.set_pool(std::string(pool));
    claim.set_key(*std::move(key));
  }
  return status;
}

// No limit covers them. Looking first is much quicker than discarding none.
void DropUnknownFields(v1::JobSpec& spec) {
  if (spec.has_delay() || spec.has_expires() || spec.has_timeout() || spec.has_at() ||
      spec.has_deadline() || spec.has_blob() ||
      !v1::JobSpec::GetReflection()->GetUnknownFields(spec).empty()) {
    spec.DiscardUnknownFields();
  }
}

std::string NameOf(const v1::TypeConfig& type, const v1::JobSpec& spec, const std::string& key) {
  return KeyName(spec.type(), DedupsByTenant(type) ? spec.tenant() : std::string(), key);
}

absl::Status FillNeeds(const Rules& rules, const v1::JobSpec& spec, store::Needs& needs) {
  needs.set_type(spec.type());
  needs.set_waits(spec.file());
  if (!spec.tenant().empty()) needs.set_tenant(spec.tenant());
  if (!spec.revision().empty()) needs.set_revision(spec.revision());
  if (!spec.resources().empty()) *needs.mutable_resources() = spec.resources();
  if (!spec.pools().empty()) {
    absl::StatusOr<Claims> claims = ParseClaims(spec.pools());
    WEIR_RETURN_IF_ERROR(At("pools", claims.status()));
    *needs.mutable_claims() = *std::move(claims);
  }
  const absl::Status status = AddPayloadKeys(rules, needs);
  if (status.ok() || !spec.has_blob()) return At("payload", status);
  return Invalid(
      "pools: the coordinator can't read the type's pool_keys from a payload over {} bytes; give "
      "each key with the job, as POOL:KEY",
      kMaxPayloadBytes);
}

}  // namespace

absl::StatusOr<Submission> Prepare(v1::JobSpec& spec, const v1::Config& config) {
  WEIR_RETURN_IF_ERROR(CheckSpec(spec));
  const v1::TypeConfig& type = ConfigOfType(config, spec.type());
  Rules rules(type);
  absl::StatusOr<std::string> canonical =
      spec.has_json() ? CanonicalJson(spec.json(), rules.fields) : "";
  WEIR_RETURN_IF_ERROR(At("payload", canonical.status()));
  thread_local store::Needs needs;  // Keeps its strings.
  needs.Clear();
  WEIR_RETURN_IF_ERROR(FillNeeds(rules, spec, needs));

  Submission submission{.needs = needs.SerializeAsString(),
                        .version = spec.version(),
                        .priority = spec.priority(),
                        .delay = FromProto(spec.delay()),
                        .own_timeout = spec.has_timeout(),
                        .uses_pipelines = UsesPipelineFields(spec),
                        .by_tenant = DedupsByTenant(type) && !spec.tenant().empty()};
  // The key of an `on_failure` job is the coordinator's, and no other job has it.
  submission.confined_to_tenant =
      !spec.confinement().tenants().empty() && (spec.failure_of() == 0 || spec.depth() > 0);
  if (!spec.cooldown_key().empty())
    submission.cooldown_name = NameOf(type, spec, spec.cooldown_key());
  if (!spec.sequence().empty()) {
    // No UTF-8 has the byte 0xff.
    submission.sequence = DigestOfKey(spec.tenant() + '\xff' + spec.sequence());
    submission.keyless = spec.key().empty();
    submission.skip_failed = spec.skip_failed();
  }
  if (spec.has_expires()) submission.expires = FromProto(spec.expires());
  // The result of a job with `after` depends on more than its payload.
  const bool cached = type.has_cache_for() && !HasAfter(spec) && !submission.keyless;
  if (spec.key().empty() || cached) {
    if (spec.has_json()) canonical = NormalPayload(spec.type(), *std::move(canonical));
    Sha256::Sum sum = Hash(spec.has_json() ? *canonical : spec.raw());
    if (spec.has_blob()) std::ranges::copy(spec.blob().sha256(), sum.begin());
    for (const std::string& text : spec.resources()) {
      if (spec.resources_from_payload()) break;
      sum = Hash(std::string(sum.data(), sum.size()) + text.substr(0, text.rfind('=')));
    }
    if (cached) submission.payload_digest.assign(sum.data(), sum.size());
    if (spec.key().empty()) {
      spec.set_key(spec.type() + ":" + absl::BytesToHexString({sum.data(), kDerivedKeyBytes}));
    }
  }
  submission.key_name = NameOf(type, spec, spec.key());
  if (!submission.keyless) submission.key = DigestOfKey(submission.key_name);
  spec.clear_claims_added();
  if (spec.has_keeps()) spec.clear_keeps();
  DropUnknownFields(spec);
  submission.spec = StoredSpec::Of(spec);
  return submission;
}

std::string KeyNameUnder(const v1::Config& config, const v1::JobSpec& spec) {
  return NameOf(ConfigOfType(config, spec.type()), spec, spec.key());
}

Digest DigestOfKey(const std::string& key_name) {
  const Sha256::Sum sum = Hash(key_name);
  return LoadDigest({sum.data(), sum.size()});
}

std::string KeyRules(const v1::TypeConfig& type) { return Rules(type).Text(); }

std::string NeedsUnder(const v1::Config& config, const v1::JobSpec& spec, const std::string& host,
                       bool waits, bool alone) {
  Rules rules(ConfigOfType(config, spec.type()));
  rules.redirected_to = host;
  CanonicalJson(spec.json(), rules.fields).IgnoreError();
  store::Needs needs;
  FillNeeds(rules, spec, needs).IgnoreError();
  if (waits) needs.set_waits(true);
  needs.set_alone(alone);
  return needs.SerializeAsString();
}

}  // namespace weir::core
