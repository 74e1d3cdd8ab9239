#include "coordinator/core/operating/read_output.h"

#include <utility>

#include "common/limits.h"
#include "common/spec.h"
#include "coordinator/core/jobs/describe.h"
#include "coordinator/core/jobs/urls.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/running/store_output.h"
#include "coordinator/core/tables/feeds.h"

namespace weir::core {
namespace {

absl::Status AddReader(Context& c, CallId stream, const Caller& caller,
                       const v1::ReadOutputRequest& request) {
  if (c.readers.size() >= kMaxOutputReaders) {
    return Error(Code::kResourceExhausted, "{} streams are reading output, the limit; retry later",
                 kMaxOutputReaders);
  }
  WEIR_RETURN_IF_ERROR(
      c.CheckMemory("readers of output", c.readers.size(), c.memory.floors.callers));
  const bool by_link = !request.url_token().empty();
  WEIR_ASSIGN_OR_RETURN(const uint64_t id,
                        by_link ? JobOfOutputToken(c, request.url_token()) : request.id());
  WEIR_RETURN_IF_ERROR(CheckOwns(c, caller.confinement(), id));
  c.readers.Add(
      stream, {.caller = caller, .job_id = id, .follow = request.follow(), .own_tenant = by_link});
  return absl::OkStatus();
}

// Null unless the job is running.
Grant* RunningGrantOf(const Context& c, uint64_t job_id) {
  const Job* job = c.jobs.Find(job_id);
  return job != nullptr && job->IsRunning() ? c.keys.Of(job->key()).grant : nullptr;
}

// Where tenants share keys, the job that took another's place may be a stranger's.
absl::Status FollowSuccessor(const Context& c, Reader& reader, uint64_t successor) {
  WEIR_RETURN_IF_ERROR(CheckOwns(c, reader.caller.confinement(), successor));
  const auto tenant = [&](uint64_t id) {
    return c.jobs.specs.Fields(id).value_or(v1::JobSpec()).tenant();
  };
  if (reader.own_tenant && tenant(reader.job_id) != tenant(successor))
    return absl::NotFoundError("another tenant's job has taken the job's place");
  reader.job_id = successor;
  return absl::OkStatus();
}

// Returns whether it has come to the end of what is stored.
bool ReadStored(Context& c, const Reader& reader, const Grant* grant,
                v1::ReadOutputResponse& response) {
  // What the running grant has emitted, but is not stored, its worker will send again.
  const bool intact = reader.cursor.token == 0 ||
                      (grant != nullptr && grant->token() == reader.cursor.token) ||
                      c.outputs.Contains(reader.job_id, reader.cursor);
  response.set_restarted(!intact);
  size_t bytes = 0;
  bool all = true;
  c.outputs.Read(reader.job_id, intact ? reader.cursor : OutputCursor(), [&](v1::Emitted& row) {
    for (const v1::Chunk& chunk : row.chunks()) bytes += SizeOfChunk(chunk);
    *response.add_output() = std::move(row);
    return all = bytes + kOutputRowBytes < kOutputResponseBytes && !c.budget.IsSpent();
  });
  return all;
}

absl::Status AnswerReader(Context& c, CallId stream, Reader& reader) {
  if (Grant* grant = RunningGrantOf(c, reader.job_id); grant && !reader.follow && !reader.greeted)
    StoreOutputOf(c, *grant);
  WEIR_ASSIGN_OR_RETURN(const v1::Job job, Describe(c, reader.job_id, Detail::kNone));
  if (job.superseded_by() != 0) {
    c.readers.Wake(stream);
    return FollowSuccessor(c, reader, job.superseded_by());
  }
  if (c.outputs.IsDropping(job.id())) {
    c.readers.Wait(stream);
    return absl::OkStatus();
  }

  const Grant* grant = RunningGrantOf(c, job.id());
  OutputPage page;
  const bool at_end = ReadStored(c, reader, grant, page.response);
  const bool last = at_end && (!reader.follow || IsFinished(job.state()));
  if (last) {
    page.response.set_state(job.state());
  } else if (at_end && grant != nullptr && !grant->IsBatch()) {
    page.feeds = grant->worker()->connection().feeds;
    page.token = grant->token();
    if (page.feeds) page.feeds->Open(page.token, c.outputs.RecordOf(job.id()).end());
  }
  const bool has_news = last || page.feeds || page.response.restarted() ||
                        !page.response.output().empty() || !reader.greeted;
  reader.greeted = true;
  has_news ? c.out.Send(stream, std::move(page)) : c.readers.Wait(stream);
  if (last) c.readers.Remove(stream);
  return absl::OkStatus();
}

void EndReader(Context& c, CallId stream, absl::Status why) {
  c.out.Close(stream, std::move(why));
  c.readers.Remove(stream);
}

}  // namespace

void AskForOutput(Context& c, CallId from, const Caller& caller, const ReadOutput& request) {
  const absl::StatusOr<OutputCursor> cursor = OutputCursor::Parse(request.request.cursor());
  absl::Status status = cursor.status();
  if (status.ok() && request.first) status = AddReader(c, from, caller, request.request);
  if (!status.ok()) return EndReader(c, from, std::move(status));
  Reader* reader = c.readers.Find(from);
  if (reader == nullptr) return;
  reader->cursor = *cursor;
  c.readers.Wake(from);
}

void AnswerReaders(Context& c) {
  while (c.readers.woken() > 0 && c.budget.Step()) {
    const CallId stream = c.readers.TakeWoken();
    Reader* reader = c.readers.Find(stream);
    if (reader == nullptr) continue;
    c.budget.Visit(kVisitsForRow);
    if (absl::Status status = AnswerReader(c, stream, *reader); !status.ok())
      EndReader(c, stream, std::move(status));
  }
}

void DropOutput(Context& c) {
  while (c.outputs.IsDropping() && c.budget.Step()) {
    if (const uint64_t job_id = c.outputs.DropSome(); job_id != 0) c.readers.WakeOf(job_id);
  }
}

}  // namespace weir::core
