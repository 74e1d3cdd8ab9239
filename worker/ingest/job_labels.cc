#include "worker/ingest/job_labels.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "common/ack.h"
#include "common/clock.h"

namespace weir {
namespace {

std::string KindOf(const FileEvent& event) { return event.deleted ? "delete" : "upsert"; }

std::string PercentEncoded(const std::string& text) {
  const std::unique_ptr<char, void (*)(void*)> encoded(
      curl_easy_escape(nullptr, text.c_str(), static_cast<int>(text.size())), curl_free);
  return absl::StrReplaceAll(encoded.get(), {{"%2F", "/"}});
}

std::string ResourceList(const v1::Grant& grant) {
  return absl::StrJoin(grant.resources(), ",", [](std::string* list, const std::string& text) {
    *list += absl::StrReplaceAll(PercentEncoded(text.substr(0, text.rfind('='))), {{"%3A", ":"}});
  });
}

std::string TenantList(const v1::Grant& grant) {
  return absl::StrJoin(grant.batch(), ",", [](std::string* list, const v1::Grant& each) {
    *list += PercentEncoded(each.job().tenant());
  });
}

bool MixesTenants(const v1::Grant& grant) {
  return std::ranges::any_of(grant.batch(), [&](const v1::Grant& each) {
    return each.job().tenant() != grant.batch(0).job().tenant();
  });
}

// The job whose tenant, key, time and trace stand for the grant's.
const v1::JobSpec& OwnerOf(const v1::Grant& grant) {
  return MixesTenants(grant) ? v1::JobSpec::default_instance() : FirstJobOf(grant).job();
}

std::string StartTimeOf(const v1::JobSpec& job) {
  const absl::Time at = absl::FromUnixMicros(FromProto(job.at()).time_since_epoch().count());
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", at, absl::UTCTimeZone());
}

}  // namespace

std::vector<std::string> VariablesFor(const v1::Grant& grant, const Ingestion* ingestion) {
  const v1::Grant& first = FirstJobOf(grant);
  const v1::JobSpec& owner = OwnerOf(grant);
  std::vector<std::string> variables = {
      fmt::format("WEIR_JOB_ID={}", first.job_id()),
      "WEIR_TYPE=" + first.job().type(),
      "WEIR_KEY=" + owner.key(),
      "WEIR_TENANT=" + owner.tenant(),
      MixesTenants(grant) ? "WEIR_TENANTS=" + TenantList(grant) : "WEIR_TENANTS",
      "WEIR_RESOURCES=" + ResourceList(grant),
      fmt::format("WEIR_ATTEMPT={}", first.attempt()),
      fmt::format("WEIR_FENCE={}", grant.token())};
  if (!owner.traceparent().empty()) variables.push_back("TRACEPARENT=" + owner.traceparent());
  if (owner.has_at()) variables.push_back("WEIR_AT=" + StartTimeOf(owner));
  if (ingestion == nullptr) return variables;
  const FileEvent& event = ingestion->event;
  variables.insert(variables.end(),
                   {"WEIR_FILE=" + ingestion->local_path, "WEIR_ROOT=" + event.root,
                    "WEIR_PATH=" + event.path, "WEIR_EVENT=" + KindOf(event)});
  return variables;
}

std::map<std::string, std::string> HeadersFor(const v1::Grant& grant, const Ingestion* ingestion) {
  const v1::Grant& first = FirstJobOf(grant);
  const v1::JobSpec& owner = OwnerOf(grant);
  std::map<std::string, std::string> headers = {{"weir-type", first.job().type()},
                                                {"weir-job-id", std::to_string(first.job_id())},
                                                {"weir-attempt", std::to_string(first.attempt())},
                                                {"weir-fence", std::to_string(grant.token())}};
  if (!owner.tenant().empty()) headers["weir-tenant"] = PercentEncoded(owner.tenant());
  if (MixesTenants(grant)) headers["weir-tenants"] = TenantList(grant);
  if (!grant.resources().empty()) headers["weir-resources"] = ResourceList(grant);
  if (owner.has_at()) headers["weir-at"] = StartTimeOf(owner);
  if (!owner.traceparent().empty()) headers["traceparent"] = owner.traceparent();
  if (ingestion == nullptr) return headers;
  headers.insert({{"weir-root", PercentEncoded(ingestion->event.root)},
                  {"weir-path", PercentEncoded(ingestion->event.path)},
                  {"weir-event", KindOf(ingestion->event)}});
  return headers;
}

}  // namespace weir
