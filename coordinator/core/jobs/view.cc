#include "coordinator/core/jobs/view.h"

#include <algorithm>
#include <utility>

#include "common/text.h"

namespace weir::core {
namespace {

bool IsWithin(const Names& inner, const Names& outer) {
  const auto allowed = [&](const std::string& name) { return Allows(outer, name); };
  return outer.empty() || (!inner.empty() && std::ranges::all_of(inner, allowed));
}

absl::Status Unreadable(uint64_t id, const char* value, const v1::Blob& blob) {
  return Error(Code::kFailedPrecondition,
               "job {} has a {} of {}, and this client reads only up to 1 MiB; upgrade it, or set "
               "`reads_blobs` in the request and read the value with Blobs.Download",
               id, value, SizeText(blob.size()));
}

}  // namespace

absl::Status NoSuchJob(uint64_t id) {
  return Error(
      Code::kNotFound,
      "there is no job {} for this API key; it may have been deleted, or passed its retention", id);
}

bool Owns(const Context& c, const v1::Confinement& key, uint64_t id) {
  if (!IsConfined(key)) return true;
  if (const Job* job = c.jobs.Find(id)) return Owns(key, *job);
  const std::optional<v1::JobSpec> spec = c.jobs.specs.Fields(id);
  return spec && Allows(key, *spec);
}

bool Owns(const Context& c, const v1::Confinement& key, const Grant& grant) {
  if (!grant.jobs().empty()) {
    const auto owns = [&](const Covered& each) { return Owns(c, key, each.job_id); };
    return grant.terms().mixed && HasTenants(key) ? std::ranges::all_of(grant.jobs(), owns)
                                                  : std::ranges::any_of(grant.jobs(), owns);
  }
  const Worker* holder = grant.worker();
  return !HasTenants(key) ||
         (holder != nullptr &&
          IsWithin(holder->connection().caller.confinement().tenants(), key.tenants()));
}

absl::Status CheckOwns(const Context& c, const v1::Confinement& key, uint64_t id) {
  return Owns(c, key, id) ? absl::OkStatus() : NoSuchJob(id);
}

bool MayActFor(const Context& c, const v1::Confinement& key, const Worker& worker) {
  if (!IsConfined(key)) return true;
  if (worker.connected()) {
    const v1::Confinement& its = worker.connection().caller.confinement();
    return IsWithin(its.types(), key.types()) && IsWithin(its.tenants(), key.tenants());
  }
  return std::ranges::all_of(c.grants.TokensOf(worker), [&](uint64_t token) {
    const Grant& grant = *c.grants.Find(token);
    return !grant.IsRunning() || grant.jobs().empty() || Owns(c, key, grant);
  });
}

bool Sees(const Context& c, const v1::Confinement& key, uint64_t id) {
  if (!c.jobs.Exists(id)) return false;
  if (Owns(c, key, id)) return true;
  const auto is_guest = [&](const std::string& tenant) { return c.guests.Has(id, tenant); };
  return std::ranges::any_of(key.tenants(), is_guest) &&
         Allows(key.types(), c.jobs.specs.Fields(id)->type());
}

absl::StatusOr<v1::Job> Show(const Context& c, const v1::Confinement& key, uint64_t id,
                             Detail detail) {
  if (IsConfined(key) && !Sees(c, key, id)) return NoSuchJob(id);
  WEIR_ASSIGN_OR_RETURN(v1::Job job, Describe(c, id, detail));
  HideIfOthers(key, job);
  HideOthersTurn(c, key, job);
  return job;
}

void HideOthersTurn(const Context& c, const v1::Confinement& key, v1::Job& job) {
  if (job.behind() != 0 && !Owns(c, key, job.behind())) job.clear_behind();
}

void HideIfOthers(const v1::Confinement& key, v1::Job& job) {
  if (Allows(key, job.spec())) return;
  v1::Job whole = std::exchange(job, {});
  job.set_id(whole.id());
  job.set_state(whole.state());
  job.mutable_spec()->set_type(whole.spec().type());
  job.set_attempts(whole.attempts());
  job.set_superseded_by(whole.superseded_by());
  job.set_result(std::move(*whole.mutable_result()));
  if (whole.has_result_blob()) *job.mutable_result_blob() = whole.result_blob();
  job.set_revision(whole.revision());
  *job.mutable_submitted_at() = whole.submitted_at();
  if (whole.has_finished_at()) *job.mutable_finished_at() = whole.finished_at();
  if (whole.state() == v1::Job::FAILED) *job.add_errors() = *whole.errors().rbegin();
}

absl::Status CheckReadable(const Caller& caller, const v1::Job& job) {
  if (caller.reads_blobs) return absl::OkStatus();
  if (job.has_result_blob()) return Unreadable(job.id(), "result", job.result_blob());
  if (job.spec().has_blob()) return Unreadable(job.id(), "payload", job.spec().blob());
  return absl::OkStatus();
}

absl::Status CheckReadable(const Caller& caller, const v1::Outcome& outcome) {
  if (caller.reads_blobs || !outcome.has_result_blob()) return absl::OkStatus();
  return Unreadable(outcome.job_id(), "result", outcome.result_blob());
}

}  // namespace weir::core
