#include "coordinator/core/submitting/intake.h"

#include "common/spec.h"
#include "common/text.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/state/configure.h"

namespace weir::core {

absl::Status Intake::Take(absl::StatusOr<Submission>& job, Earlier earlier, v1::Answer& answer) {
  c_.budget.Visit(2);
  WEIR_RETURN_IF_ERROR(job.ok() && job->uses_pipelines ? Resolve(*job, earlier) : absl::OkStatus());
  if (job.ok() && config_ != c_.config) {
    v1::JobSpec spec = job->spec.Whole();
    if (job->keyless) spec.clear_key();
    job = Prepare(spec, *c_.config);
  }
  WEIR_RETURN_IF_ERROR(job.status());
  // A caller that gave up would otherwise leave a failure, which holds up the whole sequence.
  if (!job->expires && !job->sequence) job->expires = default_expires_;
  WEIR_RETURN_IF_ERROR(Admit(*job));
  const Type& type = *needs_->type();
  const absl::Status status = Deduplicate(c_, *job, needs_, sender_, accepted_, answer);
  const v1::Answer::Outcome outcome = status.ok() ? answer.outcome() : v1::Answer::REFUSED;
  Tally(outcome);
  WEIR_RETURN_IF_ERROR(status);
  if (!job->spec.blob.empty()) c_.blobs.SetUnwanted(job->spec.blob);  // Unless a job has taken it.
  if (Lanes::LaneOf(*needs_).type()->workers() == 0 && !IsFinished(answer.state())) {
    unserved_.insert(type.name());
  }
  if (c_.debug && outcome != v1::Answer::CREATED && outcome != v1::Answer::REPLACED) {
    c_.out.Log(Level::kDebug, "submission skipped",
               {{"job", answer.id()},
                {"type", type.name()},
                {"key", Shorten(SpecIn(job->spec.row).key(), 200)},
                {"outcome", v1::Answer::Outcome_Name(outcome)}});
  }
  return absl::OkStatus();
}

uint64_t Intake::TakeIfCached(const Submission& job) {
  c_.budget.Visit(2);
  v1::Answer answer;
  if (job.uses_pipelines || !job.version.empty() || !Admit(job).ok() ||
      !AnswerFromCache(c_, job, needs_, sender_, answer)) {
    return 0;
  }
  Tally(v1::Answer::CACHED);
  return answer.id();
}

// Neighbours mostly need the same, so the last is kept, even if no job has come to share it.
absl::Status Intake::Admit(const Submission& job) {
  if (needs_ && needs_->bytes() == job.needs) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(needs_, c_.lanes.Admit(job.needs));
  return absl::OkStatus();
}

void Intake::Tally(v1::Answer::Outcome outcome) const {
  ++needs_->type()->tally.submissions[outcome];
  if (Account* account = needs_->account()) ++account->submissions[outcome];
}

// Checks what the job refers to, turns its positions into ids, and dates its freshness.
absl::Status Intake::Resolve(Submission& job, Earlier earlier) {
  v1::JobSpec spec = SpecIn(job.spec.row);
  if (spec.has_at()) {
    const Duration wait = FromProto(spec.at()) - c_.meta.ToWall(c_.now());
    WEIR_RETURN_IF_ERROR(CheckStartsInTime(spec, wait, "the wait for `at`"));
  }
  const auto is_there = [&](uint64_t id) {
    return Sees(c_, spec.confinement(), id) && Sees(c_, *sender_.key, id);
  };
  for (const uint64_t id : spec.after()) {
    if (is_there(id)) continue;
    return Error(Code::kNotFound, "after: there is no job {}, or it has passed its retention", id);
  }
  if (spec.has_blob() && !sender_.parent) {
    WEIR_RETURN_IF_ERROR(
        At("payload", c_.blobs.CheckMayGive(spec.blob(), sender_.caller->api_key().name(), 0)));
  }
  const bool begins_fresh = spec.fresh() && (spec.fresh_since() == 0 || !sender_.parent);
  if (begins_fresh || !spec.after_positions().empty()) {
    spec = job.spec.Whole();
    if (begins_fresh) spec.set_fresh_since(ToMicros(c_.now()));
    for (const uint32_t position : std::exchange(*spec.mutable_after_positions(), {})) {
      spec.add_after(earlier(position));
      if (is_there(*spec.after().rbegin())) continue;
      return Invalid("after_positions: {} is not that of an earlier job that was accepted",
                     position);
    }
    job.spec = StoredSpec::Of(spec);
  }
  if (!spec.file()) return absl::OkStatus();
  // That would change how the type treats every tenant's jobs.
  const bool shared = HasTenants(spec.confinement()) || HasTenants(*sender_.key);
  if (shared && ConfigOfType(*c_.config, spec.type()).on_duplicate() != v1::TypeConfig::REPLACE) {
    return Error(Code::kFailedPrecondition,
                 "file: for an API key that is confined to tenants, the config must give type {} "
                 "on_duplicate: replace",
                 Quote(spec.type()));
  }
  return shared ? absl::OkStatus() : TakeFiles(c_, spec.type());
}

}  // namespace weir::core
