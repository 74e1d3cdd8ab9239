#include "coordinator/core/operating/watch.h"

#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/text.h"
#include "coordinator/core/jobs/demand.h"
#include "coordinator/core/jobs/selection.h"
#include "coordinator/core/jobs/view.h"

namespace weir::core {
namespace {

Cursor CursorOfNow(const Context& c) { return {c.changes.series(), c.changes.end(), c.now()}; }

std::string TextOf(const Cursor& cursor) {
  return fmt::format("{}.{}.{}", cursor.series, cursor.next, ToMicros(cursor.since));
}

absl::StatusOr<Cursor> ParseCursor(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits('.', 2));
  Cursor cursor;
  if (int64_t since = 0; parts.size() == 3 && absl::SimpleAtoi(parts[0], &cursor.series) &&
                         absl::SimpleAtoi(parts[1], &cursor.next) &&
                         absl::SimpleAtoi(parts[2], &since)) {
    cursor.since = TimeFromMicros(since);
    return cursor;
  }
  return Invalid("cursor: {} is not from an earlier response", Quote(text));
}

absl::Status Open(Context& c, CallId stream, const Caller& caller,
                  const v1::WatchRequest& request) {
  if (c.watchers.size() >= kMaxWatchers ||
      (request.has_filter() && c.watchers.filters() >= kMaxFilterWatchers)) {
    return Error(Code::kResourceExhausted,
                 "the limit is {} Watch streams, {} of them with filters; retry later",
                 kMaxWatchers, kMaxFilterWatchers);
  }
  WEIR_RETURN_IF_ERROR(c.CheckMemory("Watch streams", c.watchers.size(), c.memory.floors.others));
  if (!request.has_filter()) {
    if (!request.cursor().empty()) return Invalid("cursor: needs a filter");
    c.watchers.Add(stream, caller, std::nullopt).only_endings = request.only_endings();
    return absl::OkStatus();
  }
  if (request.only_endings()) return Invalid("only_endings: is for ids; give the filter a state");
  WEIR_RETURN_IF_ERROR(CheckFilter(request.filter()));
  c.changes.KeepUntil(c.now() + kKeepChangesFor, c.random() ^ ToMicros(c.now()));
  WEIR_ASSIGN_OR_RETURN(const Cursor cursor,
                        request.cursor().empty() ? CursorOfNow(c) : ParseCursor(request.cursor()));
  Watcher& watcher = c.watchers.Add(stream, caller, request.filter());
  watcher.cursor = cursor;
  c.watchers.Wake(watcher);
  return absl::OkStatus();
}

absl::Status ChangeIds(Context& c, Watcher& watcher, const v1::WatchRequest& request) {
  if (watcher.filter && !request.ids().empty()) return Invalid("ids: the stream has a filter");
  c.budget.Visit(2 * (size_t{0} + request.ids_size() + request.forget_size()));
  for (const uint64_t id : request.forget()) CancelIfUnwanted(c, c.watchers.Forget(watcher, id));
  if (watcher.ids() + request.ids_size() > kMaxWatchedIds ||
      c.watchers.ids() + request.ids_size() > kMaxAllWatchedIds) {
    return Error(Code::kResourceExhausted,
                 "ids: the limit is {} at a time in a stream, and {} in all; retry later",
                 kMaxWatchedIds, kMaxAllWatchedIds);
  }
  if (request.ids().empty()) return absl::OkStatus();
  WEIR_RETURN_IF_ERROR(
      c.CheckMemory("ids to watch", c.watchers.ids(), c.memory.floors.watched_ids));
  c.memory.used += Memory::kLinkBytes * request.ids_size();
  for (const uint64_t id : request.ids()) {
    // Whatever takes the disk is left for TellWatchers.
    const Job* job = c.jobs.Find(id);
    const bool known = job != nullptr && Owns(watcher.caller.confinement(), *job);
    c.watchers.Follow(watcher, id, known ? id : 0, !known || !watcher.only_endings);
  }
  return absl::OkStatus();
}

// Of a stream that has closed. It goes with the last of them.
void ForgetIds(Context& c, Watcher& watcher) {
  while (watcher.ids() > 0 && c.budget.Step())
    CancelIfUnwanted(c, c.watchers.Forget(watcher, watcher.FirstId()));
  watcher.ids() > 0 ? c.watchers.Wake(watcher) : c.watchers.Remove(watcher);
}

// Makes one response for a watcher.
class EventWriter {
 public:
  EventWriter(Context& context, Watcher& watcher)
      : c_(context), watcher_(watcher), key_(watcher.caller.confinement()) {}

  void Run() {
    const bool done = watcher_.filter ? TellOfFilter() : TellOfIds();
    if (!response_.events().empty() || response_.fell_behind() ||
        (watcher_.filter && !std::exchange(watcher_.greeted, true))) {
      watcher_.greeted = true;
      watcher_.unwritten += response_.ByteSizeLong();
      c_.out.Reply(watcher_.stream, std::move(response_));
    }
    if (!refusal_.ok()) {
      c_.out.Close(watcher_.stream, refusal_);
      return StopWatching(c_, watcher_.stream);
    }
    if (!done) return c_.watchers.Wake(watcher_);
    if (watcher_.filter || !watcher_.has_all_ids || watcher_.ids() > 0) return;
    c_.out.Close(watcher_.stream, absl::OkStatus());
    c_.watchers.Remove(watcher_);
  }

 private:
  bool HasRoom() const { return bytes_ < kWatchWindowBytes && c_.budget.Step(); }

  void Add(uint64_t id, Time at, absl::StatusOr<v1::Job> job) {
    v1::Event& event = *response_.add_events();
    event.set_id(id);
    *event.mutable_at() = ToProto(c_.meta.ToWall(at));
    job.ok() ? event.mutable_job()->Swap(&*job) : event.set_error(MessageOf(job.status()));
    bytes_ += event.ByteSizeLong();
  }

  Time LastChangeOf(const v1::Job& job) const {
    return job.has_finished_at() ? c_.meta.FromWall(FromProto(job.finished_at())) : c_.now();
  }

  // Each of these returns whether there is nothing more to tell.
  bool TellOfIds() {
    while (HasRoom()) {
      const std::optional<Watchers::Due> due = c_.watchers.TakeDue(watcher_);
      if (!due) return true;
      const bool hidden = due->job_id == 0 && IsConfined(key_) && !Sees(c_, key_, due->id);
      absl::StatusOr<v1::Job> job =
          hidden ? NoSuchJob(due->id)
                 : Describe(c_, due->job_id == 0 ? due->id : due->job_id, Detail::kResult);
      if (job.ok() && job->superseded_by() != 0) {
        c_.watchers.Follow(watcher_, due->id, job->superseded_by(), /*due=*/true);
        continue;
      }
      if (!job.ok() || IsFinished(job->state())) {
        c_.watchers.Forget(watcher_, due->id);
      } else {
        c_.watchers.Follow(watcher_, due->id, job->id(), /*due=*/false);
        if (watcher_.only_endings) continue;
      }
      if (job.ok()) refusal_ = CheckReadable(watcher_.caller, *job);
      if (!refusal_.ok()) return true;
      if (job.ok()) HideIfOthers(key_, *job);
      if (job.ok()) HideOthersTurn(c_, key_, *job);
      const Time at = job.ok() ? LastChangeOf(*job) : c_.now();
      Add(due->id, at, std::move(job));
    }
    return false;
  }

  bool TellOfFilter() {
    const Selection selection(c_, key_, *watcher_.filter);
    Cursor& cursor = watcher_.cursor;
    if (watcher_.catch_up_below == 0 &&
        (cursor.series != c_.changes.series() || cursor.next < c_.changes.first() ||
         cursor.next > c_.changes.end())) {
      response_.set_fell_behind(true);
      watcher_.catch_up_below = UINT64_MAX;
      watcher_.caught_up = CursorOfNow(c_);
    }
    const bool done = watcher_.catch_up_below == 0 ? TellOfChanges(selection) : CatchUp(selection);
    response_.set_cursor(TextOf(cursor));
    return done;
  }

  bool CatchUp(const Selection& selection) {
    watcher_.catch_up_below =
        selection.Walk(watcher_.catch_up_below, [&](uint64_t id, v1::Job::State state) {
          if (IsFinished(state) && c_.jobs.Finished(id)->finished_at < watcher_.cursor.since)
            return true;
          v1::Job job = Show(c_, key_, id, Detail::kSummary).value();
          const Time at = LastChangeOf(job);
          Add(id, at, std::move(job));
          return bytes_ < kWatchWindowBytes;
        });
    if (watcher_.catch_up_below != 0) return false;
    watcher_.cursor = watcher_.caught_up;
    watcher_.greeted = false;  // So that it gets the new cursor.
    return false;
  }

  bool TellOfChanges(const Selection& selection) {
    Cursor& cursor = watcher_.cursor;
    for (; cursor.next < c_.changes.end() && HasRoom(); ++cursor.next) {
      const StateChange& change = c_.changes[cursor.next];
      if (!selection.MayMatch(change) || !selection.MatchesRest(change.job_id)) continue;
      absl::StatusOr<v1::Job> job = Show(c_, key_, change.job_id, Detail::kSummary);
      Add(change.job_id, change.at, AsItWas(std::move(job).value_or(v1::Job()), change));
    }
    const bool done = cursor.next == c_.changes.end();
    cursor.since = done ? c_.now() : c_.changes[cursor.next].at;
    return done;
  }

  static v1::Job AsItWas(v1::Job job, const StateChange& change) {
    if (job.state() != change.state || job.attempts() != change.attempts) {
      job.clear_start_at();
      job.clear_finished_at();
      job.clear_worker();
      job.clear_superseded_by();
      job.clear_cancelled_by();
      if (!job.errors().empty() && FromLater(job.errors(0), change)) job.clear_errors();
    }
    job.set_id(change.job_id);
    job.set_state(change.state);
    job.set_attempts(change.attempts);
    job.mutable_spec()->set_type(change.type->name());
    if (change.tenant) job.mutable_spec()->set_tenant(change.tenant->name());
    return job;
  }

  static bool FromLater(const v1::Attempt& attempt, const StateChange& change) {
    if (attempt.number() == 0) return change.state != v1::Job::FAILED;
    return attempt.number() + (change.state == v1::Job::RUNNING ? 1 : 0) > change.attempts;
  }

  Context& c_;
  Watcher& watcher_;
  const v1::Confinement& key_;
  v1::WatchResponse response_;
  absl::Status refusal_;
  size_t bytes_ = 0;
};

}  // namespace

void WatchJobs(Context& c, CallId from, const Caller& caller, const Watch& request) {
  absl::Status status = request.first ? Open(c, from, caller, request.message) : absl::OkStatus();
  Watcher* watcher = c.watchers.Find(from);
  if (watcher != nullptr && watcher->closed) return;
  if (watcher != nullptr) status = ChangeIds(c, *watcher, request.message);
  if (watcher != nullptr && request.last) {
    watcher->has_all_ids = true;
    c.watchers.Wake(*watcher);
  }
  if (status.ok()) return;
  c.out.Close(from, std::move(status));
  StopWatching(c, from);
}

void NoteWritten(Context& c, CallId from, const Written& request) {
  Watcher* watcher = c.watchers.Find(from);
  if (watcher == nullptr || watcher->closed) return;
  const bool was_full = watcher->unwritten >= kWatchWindowBytes;
  watcher->unwritten -= request.bytes;
  if (was_full) c.watchers.Wake(*watcher);
}

void StopWatching(Context& c, CallId stream) {
  Watcher* watcher = c.watchers.Find(stream);
  if (watcher == nullptr) return;
  watcher->closed = true;
  watcher->unwritten = 0;
  ForgetIds(c, *watcher);
}

void WakeWatchers(Context& c) {
  if (c.watchers.filters() > 0) c.changes.KeepUntil(c.now() + kKeepChangesFor, /*series=*/0);
  c.changes.DropIfUnwanted();
  if (c.changes.TakeNews()) c.watchers.WakeFilters();
}

void TellWatchers(Context& c) {
  for (size_t turns = c.watchers.woken(); turns > 0 && !c.budget.IsSpent(); --turns) {
    Watcher* watcher = c.watchers.TakeWoken();
    if (watcher != nullptr)
      watcher->closed ? ForgetIds(c, *watcher) : EventWriter(c, *watcher).Run();
  }
}

}  // namespace weir::core
