#include "coordinator/core/operating/delete.h"

#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "common/spec.h"
#include "common/text.h"
#include "coordinator/core/jobs/describe.h"
#include "coordinator/core/jobs/finish.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/operating/bulk.h"
#include "coordinator/core/operating/cancel.h"
#include "coordinator/core/state/audit.h"
#include "coordinator/core/state/prepare.h"

namespace weir::core {
namespace {

constexpr Duration kLookAgainAfter = std::chrono::milliseconds(50);
constexpr Duration kAnswerWithin = std::chrono::seconds(1);

bool IsAtWork(const Context& c, uint64_t id) {
  return c.grants.IsStopping(id) || c.waits.IsAwaited(id) || c.waits.HasLive(id);
}

using Batches = std::span<const Deletions::Batch>;

void ForgetKey(Context& c, uint64_t id, const std::string& type, bool has_cooldown) {
  if (has_cooldown || c.key_records.MayHaveAny(type))
    c.key_records.Delete(id, c.jobs.specs.Fields(id).value(), has_cooldown);
}

// With both of these, the job's cache entry goes at once, and so does the job if nothing else has
// to happen first.
void DeleteUnfinished(Context& c, Job& job, Batches batches) {
  const uint64_t id = job.id();
  Type& type = job.type();
  ForgetKey(c, id, type.name(), type.settings().cooldown > Duration::zero());
  ++type.tally.deleted;
  if (job.IsRunning() || job.progress().InPipeline() || IsAtWork(c, id)) {
    CancelByHand(c, {}, id);
    return c.deletions.Add(id, batches);
  }
  Finish(c, job, job.progress(),
         {.state = v1::Job::CANCELLED, .stored = c.waiting_calls.HasAnyFor(id)});
  c.jobs.Delete(id, v1::Job::CANCELLED);
}

void DeleteFinished(Context& c, uint64_t id, const FinishedJob& job, Batches batches) {
  if (c.deletions.Has(id)) return c.deletions.Add(id, batches);
  const std::string name = c.jobs.specs.Fields(id).value().type();
  ForgetKey(c, id, name, ConfigOfType(*c.config, name).has_cooldown());
  if (const auto type = c.types.all().find(name); type != c.types.all().end())
    ++type->second->tally.deleted;
  if (job.progress.InPipeline() || IsAtWork(c, id)) return c.deletions.Add(id, batches);
  c.jobs.Delete(id, job.state());
  c.outputs.Delete(id);
}

void Delete(Context& c, uint64_t id, Batches batches) {
  Job* job = c.jobs.Find(id);
  job != nullptr ? DeleteUnfinished(c, *job, batches)
                 : DeleteFinished(c, id, c.jobs.Finished(id).value(), batches);
}

// A child goes with the parent that made it, unless somebody has also asked for it, or it still
// runs for another. One whose maker is gone goes with any parent.
bool GoesWith(const Context& c, uint64_t child, uint64_t parent, const v1::JobSpec& of_parent) {
  if (const Job* unfinished = c.jobs.Find(child)) {
    // Any other that nobody wants has been cancelled, but a retry by hand keeps a job going.
    const Progress& progress = unfinished->progress();
    if (!progress.spawned || !progress.retried || progress.on_demand || c.waits.IsAwaited(child))
      return false;
  } else {
    const std::optional<FinishedJob> job = c.jobs.Finished(child);
    if (!job || !job->progress.spawned) return false;
    if (!job->progress.on_demand && c.jobs.HistoryOf(child).retries() == 0) return false;
  }
  const v1::JobSpec spec = c.jobs.specs.Fields(child).value();
  return spec.parent() == parent ||
         (!c.jobs.Exists(spec.parent()) && spec.tenant() == of_parent.tenant());
}

// Returns whether it has come to the last.
bool DeleteChildren(Context& c, uint64_t id, uint32_t waits) {
  Deletions::Cursor& at = c.deletions.cursor;
  const std::vector<Deletions::Batch> batches = c.deletions.BatchesOf(id);
  const v1::JobSpec spec = c.jobs.specs.Fields(id).value();
  for (; at.wait <= waits; ++at.wait, at.position = 0) {
    const store::WaitRecord wait = c.waits.Read({id, at.wait}).value_or(store::WaitRecord());
    while (at.position < wait.made()) {
      const store::Link link = c.waits.ReadLink(wait, at.position++);
      for (const uint64_t child : {link.job_id(), link.first_job_id()}) {
        if (child != 0 && child != id && GoesWith(c, child, id, spec)) Delete(c, child, batches);
      }
      if (!c.budget.Step()) return false;
    }
    if (wait.made() == 0 && !c.budget.Step()) {
      ++at.wait;
      return false;
    }
  }
  return true;
}

// A version or a memo has no state, time, id or parent to match.
bool MayMatchKeys(v1::Filter filter) {
  filter.clear_type();
  filter.clear_tenant();
  filter.clear_key();
  filter.clear_text();
  return filter.ByteSizeLong() == 0;
}

// What follows the last page of jobs: the keys that have none, and then the wait for the removals.
class LastPage {
 public:
  LastPage(CallId call, Caller caller, Deletions::Batch batch, v1::DeleteResponse response,
           Time answer_by)
      : call_(call),
        caller_(std::move(caller)),
        batch_(batch),
        response_(std::move(response)),
        answer_by_(answer_by) {}

  void AlsoKeys(const v1::Filter& filter) {
    filter_ = filter;
    Begin(Table::kKeys);
  }

  Time operator()(Context& c) {
    if (table_) {
      DeleteSomeKeys(c);
      return c.now();
    }
    response_.set_stopping(c.deletions.LeftOf(batch_));
    if (response_.stopping() > 0 || c.waits.HasSwept() || c.outputs.IsDropping() ||
        c.signals.HasClosed() || c.blobs.IsReleasing()) {
      if (c.now() < answer_by_) return c.now() + kLookAgainAfter / 5;
      response_.set_next_page_token(fmt::format("0.{}", batch_));
    }
    c.out.Reply(call_, std::move(response_));
    return kNever;
  }

 private:
  void Begin(Table table) {
    table_ = table;
    const std::string prefix = ScopedRow(filter_.type(), "");
    rows_ = filter_.type().empty() ? Range() : Range{prefix, PastPrefix(prefix)};
  }

  void DeleteSomeKeys(Context& c) {
    const std::string text(absl::StripAsciiWhitespace(filter_.text()));
    const auto matches = [&](const std::string& type, const std::string& tenant,
                             const std::string& key) {
      const bool does = Allows(caller_.confinement(), type, tenant) &&
                        (!filter_.has_tenant() || filter_.tenant() == tenant) &&
                        (filter_.key().empty() || filter_.key() == key) &&
                        (filter_.text().empty() || (!text.empty() && KeyMentions(type, key, text)));
      if (does) response_.set_keys(response_.keys() + 1);
      return does;
    };
    rows_.begin = c.key_records.DeleteSome(*table_, rows_, matches);
    if (!rows_.begin.empty()) return;
    if (table_ == Table::kKeys) return Begin(Table::kCooldowns);
    table_.reset();
    if (response_.keys() == 0) return;
    Audit(c, caller_,
          {.action = "delete",
           .what = Count(response_.keys(), "key") + " with no job",
           .type = filter_.type(),
           .tenant = TenantFor(caller_.confinement(), filter_.tenant())});
  }

  CallId call_;
  Caller caller_;
  Deletions::Batch batch_;
  v1::DeleteResponse response_;
  Time answer_by_;
  v1::Filter filter_;
  std::optional<Table> table_;
  Range rows_;
};

// The same for each page of a command, and another for a command that began in the same round.
Deletions::Batch BatchOf(const Caller& caller, v1::DeleteRequest request, Time began) {
  request.set_page_token(caller.api_key().name());
  return ToMicros(began) ^ static_cast<uint32_t>(DigestOfKey(request.SerializeAsString())[0]);
}

// Leaves `mark` where the next page starts.
absl::StatusOr<uint64_t> DeletePage(Context& c, const Caller& caller,
                                    const v1::DeleteRequest& request, Deletions::Batch batch,
                                    Bookmark& mark) {
  if (!request.has_filter()) {
    const uint64_t id = request.id();
    WEIR_RETURN_IF_ERROR(CheckOwns(c, caller.confinement(), id));
    WEIR_RETURN_IF_ERROR(Describe(c, id, Detail::kNone).status());
    Audit(c, caller, EventOnJob(c, "delete", id));
    Delete(c, id, {&batch, 1});
    mark.below = 0;
    return 1;
  }

  WEIR_RETURN_IF_ERROR(CheckFilter(request.filter()));
  const bool carries_on = mark.below != UINT64_MAX;
  const Selection selection(c, caller.confinement(), request.filter());
  uint64_t count = 0;
  ActOnPageWithParents(c, selection, mark, [&](uint64_t id, Job* unfinished) {
    if (unfinished != nullptr) {
      ++count;
      return DeleteUnfinished(c, *unfinished, {&batch, 1});
    }
    const std::optional<FinishedJob> job = c.jobs.Finished(id);
    if (!job || job->progress.submitted_at > mark.began) return;
    count += c.deletions.Has(id) ? 0 : 1;
    DeleteFinished(c, id, *job, {&batch, 1});
  });
  // The audit log must not keep what was to be erased.
  v1::Filter shown = request.filter();
  if (!shown.key().empty()) shown.set_key("***");
  if (!shown.sequence().empty()) shown.set_sequence("***");
  if (!shown.text().empty()) shown.set_text("***");
  AuditPage(c, caller, "delete", shown, count, carries_on);
  return count;
}

}  // namespace

void DeleteJobs(Context& c, CallId from, const Caller& caller, const v1::DeleteRequest& request) {
  absl::StatusOr<Bookmark> mark = Bookmark::Of(c, request.page_token());
  if (!mark.ok()) return c.out.Close(from, mark.status());
  const bool only_waits = mark->below == 0;
  // The token of a page that only waits has the batch in place of the time.
  const Deletions::Batch batch =
      only_waits ? ToMicros(mark->began) : BatchOf(caller, request, mark->began);
  const absl::StatusOr<uint64_t> count =
      only_waits ? 0 : DeletePage(c, caller, request, batch, *mark);
  if (!count.ok()) return c.out.Close(from, count.status());

  v1::DeleteResponse response;
  response.set_count(*count);
  response.set_next_page_token(mark->Token());
  if (mark->below != 0) return c.out.Reply(from, std::move(response));
  LastPage last(from, caller, batch, std::move(response), c.now() + kAnswerWithin);
  if (!only_waits && request.has_filter() && MayMatchKeys(request.filter()))
    last.AlsoKeys(request.filter());
  c.long_calls.push_back({std::move(last)});
}

absl::Status CheckNarrow(const v1::Confinement& key, const v1::DeleteRequest& request) {
  const v1::Filter& filter = request.filter();
  if (!request.has_filter() || !filter.tenant().empty() || !filter.key().empty() ||
      HasTenants(key) || !key.types().empty()) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      "filter: needs the role admin unless it names a tenant or a key, because a delete can't be "
      "undone");
}

void RemoveDeleted(Context& c) {
  while (c.deletions.NextDeadline() <= c.now() && c.budget.Step()) {
    const uint64_t id = c.deletions.Current();
    if (IsAtWork(c, id)) {
      c.deletions.PutOff(c.now() + kLookAgainAfter);
      continue;
    }
    const FinishedJob job = c.jobs.Finished(id).value();
    if (!DeleteChildren(c, id, job.progress.waits)) return;
    c.jobs.Delete(id, job.state());
    c.outputs.Delete(id);
    if (job.progress.InPipeline()) c.waits.Sweep(id);
    c.deletions.Done();
  }
}

}  // namespace weir::core
