#include "coordinator/core/queries.h"

#include "absl/strings/numbers.h"
#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs.h"

namespace weir::core {
namespace {

void DescribeUnfinished(const State& s, const Job& job, v1::Job& out) {
  out.set_state(StateOf(job));
  out.mutable_spec()->set_priority(job.priority);
  out.set_attempts(job.attempts);
  *out.mutable_submitted_at() = ToProto(s.ToWall(job.submitted_at));
  if (job.stage == Stage::kScheduled) *out.mutable_start_at() = ToProto(s.ToWall(job.StartAt()));
  if (job.stage != Stage::kRunning) return;
  out.set_attempts(job.attempts + 1);
  out.set_worker(s.keys.at(job.key).grant->worker->name);
}

void DescribeFinished(const State& s, store::JobRecord record, v1::Job& out) {
  out.set_state(record.state());
  out.mutable_spec()->set_priority(record.priority());
  out.set_attempts(record.attempts());
  *out.mutable_submitted_at() = ToProto(s.ToWall(TimeFromMicros(record.submitted_at())));
  *out.mutable_finished_at() = ToProto(s.ToWall(TimeFromMicros(record.finished_at())));
  out.set_result(std::move(*record.mutable_result()));
  out.set_superseded_by(record.superseded_by());
}

absl::Status NoSuchJob(const State& s, uint64_t id) {
  const bool swept = id > 0 && id <= s.meta.last_job_id();
  return Error(Code::kNotFound, "there is no job {}{}", id,
               swept ? "; it may have finished and passed its retention" : "");
}

void Summarize(v1::Job& job) {
  job.mutable_spec()->clear_payload();
  std::string().swap(*job.mutable_result());
  if (job.errors_size() > 1) job.mutable_errors()->DeleteSubrange(0, job.errors_size() - 1);
}

// Collects one page of a listing, from the candidates that it is shown.
class Listing {
 public:
  Listing(State& s, const v1::ListRequest& request)
      : s_(s),
        filter_(request.filter()),
        size_(request.page_size() == 0 ? kDefaultPageSize : request.page_size()) {}

  // Returns whether to go on. `possible` is false if the caller already knows that it won't match.
  bool Consider(uint64_t id, bool possible) {
    work_ += possible ? kReadCost : 1;
    if (std::cmp_equal(response_.jobs_size(), size_) || work_ > kReadCost * kMaxScanRows ||
        read_ > kMaxScanBytes || written_ > kResponseBytes) {
      response_.set_next_page_token(std::to_string(id + 1));
      return false;
    }
    if (!possible) return true;
    v1::Job job = *Describe(s_, id, Detail::kPayload);
    read_ += job.ByteSizeLong();
    if ((filter_.type().empty() || filter_.type() == job.spec().type()) &&
        (filter_.key().empty() || filter_.key() == job.spec().key()) &&
        (filter_.state() == v1::Job::STATE_UNSPECIFIED || filter_.state() == job.state())) {
      Summarize(job);
      written_ += job.ByteSizeLong();
      *response_.add_jobs() = std::move(job);
    }
    return true;
  }

  v1::ListResponse Take() { return std::move(response_); }

 private:
  // How many jobs can be skipped in memory in the time that it takes to read one.
  static constexpr size_t kReadCost = 100;

  State& s_;
  const v1::Filter& filter_;
  const uint32_t size_;
  v1::ListResponse response_;
  size_t work_ = 0;
  size_t read_ = 0;
  size_t written_ = 0;
};

}  // namespace

absl::StatusOr<v1::Job> Describe(State& s, uint64_t id, Detail detail) {
  std::optional<v1::JobSpec> spec = s.records.Read<v1::JobSpec>(Table::kSpecs, NumberRow(id));
  if (!spec) return NoSuchJob(s, id);
  v1::Job job;
  job.set_id(id);
  *job.mutable_spec() = *std::move(spec);
  if (detail == Detail::kResult) job.mutable_spec()->clear_payload();
  if (const Job* unfinished = FindJob(s, id)) {
    DescribeUnfinished(s, *unfinished, job);
  } else {
    DescribeFinished(s, ReadFinished(s, id).value(), job);
  }
  if (auto errors = s.records.Read<store::Errors>(Table::kErrors, NumberRow(id))) {
    job.mutable_errors()->Swap(errors->mutable_attempts());
  }
  return job;
}

absl::StatusOr<v1::GetResponse> Handle(State& s, const v1::GetRequest& request) {
  v1::GetResponse response;
  WEIR_ASSIGN_OR_RETURN(*response.mutable_job(), Describe(s, request.id(), Detail::kPayload));
  return response;
}

absl::StatusOr<v1::ListResponse> Handle(State& s, const v1::ListRequest& request) {
  if (request.page_size() > kMaxPageSize) {
    return Invalid("page_size: {} is over the limit of {}", request.page_size(), kMaxPageSize);
  }
  uint64_t below = UINT64_MAX;
  if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &below)) {
    return Invalid("page_token: {} is not from a previous page", Quote(request.page_token()));
  }
  const v1::Filter& filter = request.filter();
  const v1::Job::State state = filter.state();
  Listing page(s, request);
  if (state != v1::Job::STATE_UNSPECIFIED && !IsFinished(state)) {
    for (auto next = s.jobs.lower_bound(below); next != s.jobs.begin();) {
      const Job& job = *(--next)->second;
      const bool of_type = filter.type().empty() || filter.type() == job.lane->type->name;
      if (!page.Consider(job.id, of_type && StateOf(job) == state)) break;
    }
  } else {
    const Table finished = state == v1::Job::FAILED ? Table::kFailed : Table::kFinished;
    s.records.Scan(
        IsFinished(state) ? finished : Table::kSpecs, {.end = NumberRow(below), .backwards = true},
        [&](std::string_view row, std::string_view) { return page.Consider(NumberOf(row), true); });
  }
  return page.Take();
}

}  // namespace weir::core
