// The costly part of a submission: validating, canonicalizing and hashing. It needs no state, so it
// runs outside the commit loop.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "coordinator/core/tables/digest.h"
#include "coordinator/core/tables/stored_spec.h"
#include "weir/v1/config.pb.h"
#include "weir/v1/job.pb.h"

namespace weir::core {

struct Submission {
  StoredSpec spec;       // With its key.
  std::string needs;     // A serialized Needs.
  std::string key_name;  // Its type and key, as KeyRecords names them.
  Digest key{};
  std::string version;
  std::string cooldown_name;       // The same for its cooldown key, if it has one.
  std::string payload_digest;      // Only if the type has a cache.
  std::optional<Digest> sequence;  // Of its tenant and its name.
  int32_t priority = 0;
  Duration delay{};
  std::optional<Duration> expires;
  bool own_timeout = false;
  bool uses_pipelines = false;  // So the rest of `spec` must be looked at too.
  bool by_tenant = false;       // Those names are its tenant's own.
  bool confined_to_tenant = false;
  bool keyless = false;  // It has a sequence and gave no key, so it meets no other job.
  bool skip_failed = false;
};

// Gives `spec` its derived key. An error names the field at fault.
absl::StatusOr<Submission> Prepare(v1::JobSpec& spec, const v1::Config& config);

// What a job's `key_name` would be under this config.
std::string KeyNameUnder(const v1::Config& config, const v1::JobSpec& spec);
// Of a Submission's `key_name`.
Digest DigestOfKey(const std::string& key_name);

// Equal for types whose `pool_keys` are equal.
std::string KeyRules(const v1::TypeConfig& type);

// The Needs of a job that has been accepted, perhaps under other `pool_keys`. A key that its
// payload cannot supply is left out. `host`, unless it is empty, is the key of every `host_of`
// rule.
std::string NeedsUnder(const v1::Config& config, const v1::JobSpec& spec, const std::string& host,
                       bool waits, bool alone);

}  // namespace weir::core
