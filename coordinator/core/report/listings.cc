#include "coordinator/core/report/listings.h"

#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs/selection.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/report/counts.h"
#include "coordinator/core/submitting/sharing.h"

namespace weir::core {
namespace {

// An entry that is about no type, tenant or pool in particular may be about anybody's.
bool IsShown(const v1::Confinement& key, const v1::AuditEntry& entry) {
  if (!IsConfined(key)) return true;
  if (entry.pool().empty()) {
    return Allows(key, entry.type(), entry.tenant()) &&
           !(entry.type().empty() && entry.tenant().empty());
  }
  return !HasTenants(key) && std::ranges::count(key.pools(), entry.pool()) > 0;
}

bool Mentions(const v1::AuditEntry& entry, const std::string& text) {
  return std::ranges::any_of(
      std::array{&entry.who(), &entry.action(), &entry.what(), &entry.tenant()},
      [&](const std::string* field) { return ContainsAnyCase(*field, text); });
}

}  // namespace

absl::StatusOr<v1::GetResponse> GetJob(const Context& c, const v1::Confinement& key,
                                       const v1::GetRequest& request) {
  v1::GetResponse response;
  WEIR_ASSIGN_OR_RETURN(*response.mutable_job(), Show(c, key, request.id(), Detail::kWhole));
  auto& above = *response.mutable_job()->mutable_awaited_by();
  size_t edges = 0;
  c.waits.VisitWaiting(request.id(), [&](uint64_t id) {
    if (std::ranges::count(above, id) == 0 && Owns(c, key, id)) above.Add(id);
    return ++edges < kMaxShown;
  });
  return response;
}

absl::StatusOr<v1::ListResponse> ListJobs(const Context& c, const v1::Confinement& key,
                                          const v1::ListRequest& request) {
  if (request.page_size() > kMaxPageSize) {
    return Invalid("page_size: {} is over the limit of {}", request.page_size(), kMaxPageSize);
  }
  WEIR_RETURN_IF_ERROR(CheckFilter(request.filter()));
  WEIR_ASSIGN_OR_RETURN(const Bookmark mark, Bookmark::Of(c, request.page_token()));
  const uint32_t size = request.page_size() == 0 ? kDefaultPageSize : request.page_size();
  v1::ListResponse response;
  size_t written = 0;
  const auto add = [&](uint64_t id, v1::Job::State /*state*/) {
    const v1::Job& job = *response.add_jobs() = Show(c, key, id, Detail::kSummary).value();
    written += job.ByteSizeLong();
    return std::cmp_less(response.jobs_size(), size) && written <= kResponseBytes;
  };
  const uint64_t below = Selection(c, key, request.filter()).Walk(mark.below, add);
  if (below != 0) response.set_next_page_token(std::to_string(below));
  return response;
}

absl::StatusOr<v1::CountResponse> CountJobs(const Context& c, const v1::Confinement& key,
                                            const v1::CountRequest& request) {
  WEIR_RETURN_IF_ERROR(CheckFilter(request.filter()));
  WEIR_ASSIGN_OR_RETURN(Bookmark mark, Bookmark::Of(c, request.page_token()));
  std::array<uint64_t, v1::Job::State_ARRAYSIZE> counts{};
  mark.below = Selection(c, key, request.filter())
                   .Walk(mark.below, [&](uint64_t /*id*/, v1::Job::State state) {
                     ++counts[state];
                     return true;
                   });
  v1::CountResponse response;
  response.set_count(std::reduce(counts.begin(), counts.end()));
  AddCounts(counts, *v1::Job::State_descriptor(), *response.mutable_by_state());
  response.set_next_page_token(mark.Token());
  response.set_start_token(Bookmark{.began = mark.began}.Token());
  return response;
}

absl::StatusOr<v1::ListAuditResponse> ListAudit(const Context& c, const v1::Confinement& key,
                                                const v1::ListAuditRequest& request) {
  WEIR_RETURN_IF_ERROR(At("text", CheckText(request.text(), kMaxKeyBytes)));
  WEIR_ASSIGN_OR_RETURN(const Bookmark mark, Bookmark::Of(c, request.page_token()));
  v1::ListAuditResponse response;
  c.audit_log.VisitBelow(mark.below, [&](uint64_t number, v1::AuditEntry entry) {
    if (IsShown(key, entry) && Mentions(entry, request.text())) {
      if (IsConfined(key)) entry.clear_from();
      *response.add_entries() = std::move(entry);
    }
    if (c.budget.Step() && std::cmp_less(response.entries_size(), kDefaultPageSize)) return true;
    response.set_next_page_token(std::to_string(number));
    return false;
  });
  return response;
}

absl::StatusOr<v1::ListKeysResponse> ListKeys(const Context& c, const v1::Confinement& key,
                                              const v1::ListKeysRequest& request) {
  WEIR_RETURN_IF_ERROR(At("type", CheckName(request.type())));
  WEIR_RETURN_IF_ERROR(CheckAllows(key.types(), "type", request.type()));
  const std::string tenant = TenantFor(key, request.tenant());
  WEIR_RETURN_IF_ERROR(CheckAllows(key.tenants(), "tenant", tenant));
  const TypeSettings settings = SettingsOfType(*c.config, request.type());
  if (HasTenants(key) && !settings.dedup_by_tenant) {
    return Error(Code::kPermissionDenied,
                 "type: the keys of {} are every tenant's, as it has dedup_by_tenant: false",
                 Quote(request.type()));
  }
  std::map<std::string, KeyMemory> page;
  std::optional<std::string> next;  // The first key that may be missing from it.
  const auto add_those_of = [&](const std::string& scope) {
    const bool anybodys = !settings.dedup_by_tenant || !scope.empty();
    size_t bytes = 0;
    const auto add = [&](std::string name, const KeyMemory& memory) {
      if (bytes > kResponseBytes / 2 || (bytes > 0 && !c.budget.Step()) ||
          (next && name >= *next)) {
        next = std::min(name, next.value_or(name));
        return false;
      }
      constexpr size_t kOtherBytes = 40;  // About what else there is to read and to send.
      bytes += name.size() + memory.version.size() + memory.memo.size() + kOtherBytes;
      if (memory.job_id != 0 && (anybodys || TenantOfRecord(c, memory).value_or("") == tenant))
        page.try_emplace(std::move(name), memory);
      return true;
    };
    c.key_records.Visit(request.type(), settings, scope, request.prefix(), request.page_token(),
                        add);
  };
  if (settings.dedup_by_tenant && !tenant.empty()) add_those_of(tenant);
  add_those_of("");  // With the tenant's from a time when keys were shared.

  v1::ListKeysResponse response;
  response.set_next_page_token(next.value_or(""));
  for (auto& [name, memory] : page) {
    if (next && name >= *next) break;
    v1::ListKeysResponse::Key& listed = *response.add_keys();
    listed.set_key(name);
    listed.set_version(std::move(memory.version));
    listed.set_job_id(memory.job_id);
    const Job* unfinished = c.jobs.Find(memory.job_id);
    listed.set_state(unfinished == nullptr ? memory.state : unfinished->State());
  }
  return response;
}

}  // namespace weir::core
