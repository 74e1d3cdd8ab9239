#include "tests/scenarios/render.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "absl/time/time.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/core/tables/records.h"
#include "weir/store/records.pb.h"

namespace weir::testing {
namespace {

std::string Name(v1::Job::State state) { return Prose(v1::Job::State_Name(state)); }
std::string Name(v1::Attempt::Ending ending) { return Prose(v1::Attempt::Ending_Name(ending)); }
std::string Name(v1::Answer::Outcome outcome) { return Prose(v1::Answer::Outcome_Name(outcome)); }

// Leaves out what is empty or zero.
std::string Option(std::string_view name, const std::string& value) {
  return value.empty() ? "" : fmt::format(" {}={}", name, value);
}
std::string Option(std::string_view name, int64_t value) {
  return Option(name, value == 0 ? "" : std::to_string(value));
}

std::string Counts(std::string_view name, const google::protobuf::Map<std::string, uint64_t>& map) {
  std::map<std::string, uint64_t> sorted;
  for (const auto& entry : map) sorted[Prose(entry.first)] = entry.second;
  std::vector<std::string> counts;
  counts.reserve(sorted.size());
  for (const auto& [what, count] : sorted) counts.push_back(fmt::format("{} {}", count, what));
  return counts.empty() ? "" : fmt::format(" {}=[{}]", name, fmt::join(counts, ", "));
}

std::string Clock(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%H:%M:%S", absl::FromUnixSeconds(time.seconds()), absl::UTCTimeZone());
}

std::string WhatIs(const v1::Grant& grant) {
  std::vector<uint64_t> ids;
  for (const v1::Grant& each : grant.batch()) ids.push_back(each.job_id());
  if (!ids.empty()) return "batch " + Ranges(ids);
  return grant.job_id() == 0 ? "permit" : fmt::format("grant {}", grant.job_id());
}

std::string Reference(const v1::Blob& blob) { return blob.id().empty() ? "" : "@" + blob.id(); }

// Of a Job or an Outcome.
std::string ResultIn(const auto& ended) {
  const size_t size = ended.result().size();
  const bool is_long = size > 100 && ended.result() == std::string(size, 'x');
  return Option("result", (is_long ? fmt::format("x*{}", size) : ended.result()) +
                              Reference(ended.result_blob())) +
         Option("revision", ended.revision());
}

std::string Ending(const v1::Job& job) {
  return fmt::format("job {} {}{}", job.id(), Name(job.state()), ResultIn(job));
}

std::string CheckpointOf(const v1::Grant& grant) {
  std::string checkpoint = grant.checkpoint();
  for (const v1::Blob& blob : grant.checkpoint_blobs()) checkpoint += Reference(blob);
  return checkpoint;
}

Events Render(const v1::WorkResponse& response, const std::string& name) {
  Events events;
  for (const v1::Grant& grant : response.grants()) {
    events.push_back(
        fmt::format("{} to {} token={}{}{}{}{}{}{}", WhatIs(grant), name, grant.token(),
                    Option("attempt", grant.attempt() > 1 ? grant.attempt() : 0),
                    Option("memo", grant.memo()), Option("state", grant.redirect().state()),
                    Option("at", grant.job().has_at() ? Clock(grant.job().at()) : ""),
                    Option("checkpoint", CheckpointOf(grant)),
                    grant.has_outcomes() ? " " + testing::Render(grant.outcomes()) : ""));
  }
  for (const v1::Stop& stop : response.stops()) {
    events.push_back(fmt::format("stop {} token={} ({})", name, stop.token(), Name(stop.reason())));
  }
  return events;
}

Events Render(const v1::WatchResponse& response, const std::string& name) {
  Events events;
  if (response.fell_behind()) events.push_back(name + " fell behind");
  for (const v1::Event& event : response.events()) {
    const bool other = event.has_job() && event.job().id() != event.id();
    events.push_back(fmt::format("{} sees {}{}", name,
                                 event.has_job() ? Ending(event.job()) : event.error(),
                                 Option("for", other ? static_cast<int64_t>(event.id()) : 0)));
  }
  return events;
}

}  // namespace

std::string Ranges(const std::vector<uint64_t>& numbers) {
  std::vector<std::string> parts;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    parts.push_back(first == last ? std::to_string(numbers[first])
                                  : fmt::format("{}..{}", numbers[first], numbers[last]));
  }
  return parts.empty() ? "nothing" : fmt::format("{}", fmt::join(parts, " "));
}

std::string Render(const absl::Status& status) {
  return fmt::format("{}: {}", Prose(absl::StatusCodeToString(status.code())), MessageOf(status));
}

std::string Render(const v1::Job& job) {
  std::vector<std::string> errors;
  for (const v1::Attempt& attempt : job.errors()) {
    errors.push_back(fmt::format("{} {}{}{}", attempt.number(), Name(attempt.ending()),
                                 attempt.error().empty() ? "" : ": ", attempt.error()));
  }
  return Name(job.state()) +
         Option("payload", job.spec().json() + job.spec().raw() + Reference(job.spec().blob())) +
         Option("priority", job.spec().priority()) + Option("attempts", job.attempts()) +
         Option("worker", job.worker()) + ResultIn(job) + (job.run_alone() ? " alone" : "") +
         Option("signal", job.awaited_signal()) +
         Option("behind", static_cast<int64_t>(job.behind())) +
         (job.blocks_sequence() ? " blocks" : "") +
         Option("by", static_cast<int64_t>(job.superseded_by())) +
         (errors.empty() ? "" : fmt::format(" errors=[{}]", fmt::join(errors, ", ")));
}

std::string Render(const v1::Outcomes& outcomes) {
  if (!outcomes.counts().empty()) return Counts("counts", outcomes.counts()).substr(1);
  std::vector<std::string> each;
  for (const v1::Outcome& outcome : outcomes.page()) {
    each.push_back(fmt::format("{} {}{}{}", outcome.job_id(), Name(outcome.state()),
                               ResultIn(outcome), Option("error", outcome.error())));
  }
  return fmt::format("{}=[{}]{}", outcomes.signal().empty() ? "outcomes" : outcomes.signal(),
                     fmt::join(each, ", "), outcomes.timed_out() ? " timed out" : "");
}

std::string Render(const v1::Schedule& schedule) {
  const v1::Answer& last = schedule.last();
  return schedule.name() + (schedule.paused() ? " paused" : " next=" + Clock(schedule.next(0))) +
         (schedule.has_last() ? fmt::format(" last={} ({} {})", Clock(schedule.last_at()),
                                            Name(last.outcome()), last.id())
                              : "") +
         Option("error", schedule.error());
}

std::string Render(const v1::PoolStats& pool) {
  return fmt::format("{} {}/{}{}{}{}{}{}{}", pool.name(), pool.used(), pool.limit(),
                     Option("queued", static_cast<int64_t>(pool.queued())),
                     Option("keys", static_cast<int64_t>(pool.keys())),
                     Option("working", pool.working_limit()), pool.has_open_until() ? " open" : "",
                     pool.paused() ? " paused" : "", pool.overridden() ? " overridden" : "");
}

std::string Render(const v1::TypeStats& type) {
  return type.name() + Option("scheduled", static_cast<int64_t>(type.scheduled())) +
         Option("waiting", static_cast<int64_t>(type.waiting())) +
         Option("in_sequence", static_cast<int64_t>(type.waiting_in_sequence())) +
         Option("blocks", static_cast<int64_t>(type.blocked_sequences())) +
         Option("for_signal", static_cast<int64_t>(type.waiting_for_signal())) +
         Option("signals", static_cast<int64_t>(type.signals())) +
         Option("queued", static_cast<int64_t>(type.queued())) +
         Option("running", static_cast<int64_t>(type.running())) +
         Option("oversized", static_cast<int64_t>(type.oversized())) +
         Option("workers", type.workers()) + (type.paused() ? " paused" : "") +
         Counts("submissions", type.submissions()) + Counts("attempts", type.attempts()) +
         Counts("finished", type.finished());
}

std::string Render(const v1::TenantStats& tenant) {
  return fmt::format("{} {}/{}{}", tenant.name(), tenant.unfinished(), tenant.max_queued(),
                     Option("running", static_cast<int64_t>(tenant.running())));
}

std::string Render(const v1::BlobStats& blobs) {
  return Count(blobs.count(), "blob") + Option("dead", static_cast<int64_t>(blobs.to_delete()));
}

std::string Render(const v1::CountResponse& count) {
  return std::to_string(count.count()) + Counts("by_state", count.by_state());
}

std::string Render(const v1::AuditEntry& entry) {
  return fmt::format("{} {}: {} {}{}{}", Clock(entry.at()), entry.who(), entry.action(),
                     entry.what(), Option("jobs", static_cast<int64_t>(entry.jobs())),
                     Option("tenant", entry.tenant()));
}

std::string Render(const v1::WorkerStats& worker) {
  std::vector<std::string> resources;
  for (const v1::WorkerStats::Resource& each : worker.resources()) {
    resources.push_back(each.name() + " " +
                        Prose(v1::WorkerStats::Resource::State_Name(each.state())));
  }
  return fmt::format(
      "{} {}/{}{}{}{}{}{}", worker.name(), worker.running(), worker.slots(),
      worker.connected() ? "" : " disconnected", worker.draining() ? " draining" : "",
      Option("benched", fmt::format("{}", fmt::join(worker.benched_types(), ","))),
      resources.empty() ? "" : fmt::format(" [{}]", fmt::join(resources, ", ")),
      Option("swapping_to", fmt::format("{}", fmt::join(worker.swapping_to(), ","))));
}

std::string Render(const v1::ResourceStats& resource) {
  return fmt::format("{} loaded={} loads={} in {}{}{}", resource.name(), resource.loaded(),
                     resource.loads(), FormatDuration(FromProto(resource.load_time())),
                     Option("failed", static_cast<int64_t>(resource.failed_loads())),
                     Option("failing_workers", resource.failing_workers()));
}

std::string Render(const v1::Suggestion& suggestion) {
  return fmt::format(
      "{} pools={} types={} waiting={}{}{}", v1::Suggestion::Cause_Name(suggestion.cause()),
      fmt::join(suggestion.pools(), ","), fmt::join(suggestion.types(), ","), suggestion.waiting(),
      Option("job", static_cast<int64_t>(suggestion.job_id())),
      suggestion.has_backlog_time() ? " for " + FormatDuration(FromProto(suggestion.backlog_time()))
                                    : "");
}

std::string Render(const v1::GetHistoryResponse::Step& step) {
  return fmt::format("{}/{} wait={} limit={}", step.succeeded(), step.ended(),
                     step.has_mean_wait() ? FormatDuration(FromProto(step.mean_wait())) : "-",
                     step.working_limit());
}

std::string Render(const v1::StuckGrant& stuck) {
  return fmt::format("job {} on {} for {}", stuck.job_id(), stuck.worker(),
                     FormatDuration(FromProto(stuck.stopping_for())));
}

Events Render(const google::protobuf::RepeatedPtrField<v1::Answer>& answers) {
  Events events;
  std::vector<uint64_t> ids;
  std::string last;
  for (const v1::Answer& answer : answers) {
    if (answer.outcome() == v1::Answer::REFUSED) {
      events.push_back(
          Render(absl::Status(static_cast<absl::StatusCode>(answer.code()), answer.error())));
      last.clear();
      continue;
    }
    const std::string outcome = Name(answer.outcome());
    const std::string details =
        Option("result", answer.result()) +
        Option("parent_to_retry", static_cast<int64_t>(answer.parent_to_retry())) +
        Option("left",
               answer.has_time_left() ? FormatDuration(FromProto(answer.time_left())) : "") +
        (answer.outcome() == v1::Answer::UNCHANGED ? " (" + Name(answer.state()) + ")" : "");
    if (std::exchange(last, outcome + details) != outcome + details) {
      ids.clear();
      events.emplace_back();
    }
    ids.push_back(answer.id());
    events.back() = fmt::format("{} {}{}", outcome, Ranges(ids), details);
  }
  return events;
}

Events Render(const core::LogLine& line) {
  std::map<std::string, std::string> fields;
  for (const Field& field : line.fields) {
    fields[field.name] =
        std::visit([](auto& value) { return fmt::format("{}", value); }, field.value);
  }
  const std::string_view said = line.message;
  if (said == "attempt ended") return {Prose(fields["ending"]) + " " + fields["job"]};
  if (said == "job finished") return {"job " + fields["job"] + " " + Prose(fields["state"])};
  if (said == "batch failed") return {"batch " + Prose(fields["ending"])};
  if (said == "stale ack") return {"stale"};
  if (said == "breaker opened") return {fields["pool"] + " opens for " + fields["for"]};
  if (said == "breaker closed") return {fields["pool"] + " closes"};
  if (said.starts_with("grant is stuck")) return {"stuck " + fields["job"]};
  if (said.starts_with("config refused")) return {"refused: " + fields["error"]};
  return {};
}

Events Render(const core::Message& message, const std::string& name) {
  if (const auto* status = std::get_if<absl::Status>(&message.body)) {
    return {name + " hears " + Render(*status)};
  }
  if (const auto* work = std::get_if<core::Outgoing>(&message.body)) {
    return Render(core::Parse<v1::WorkResponse>(work->bytes()), name);
  }
  const auto* response = std::get_if<core::Response>(&message.body);
  if (response == nullptr) return {};
  if (const auto* watched = dynamic_cast<const v1::WatchResponse*>(response->get())) {
    return Render(*watched, name);
  }
  if (const auto* page = dynamic_cast<const v1::DeleteResponse*>(response->get())) {
    return {fmt::format("deleted {}{}{}{}", page->count(),
                        Option("keys", static_cast<int64_t>(page->keys())),
                        Option("stopping", static_cast<int64_t>(page->stopping())),
                        page->next_page_token().empty() ? "" : " (ask again)")};
  }
  if (const auto* purged = dynamic_cast<const v1::PurgeResponse*>(response->get())) {
    // The last two are always there.
    Events events = {"purged"};
    events.insert(events.end(), purged->remains().begin(), purged->remains().end() - 2);
    return events;
  }
  if (const auto* dead = dynamic_cast<const store::BlobRecords*>(response->get())) {
    Events events;
    for (const store::BlobRecord& each : dead->records())
      events.push_back(Reference(each.blob()) + " is dead");
    return events;
  }
  if (const auto* call = dynamic_cast<const v1::CallResponse*>(response->get())) {
    return {fmt::format("{} hears {} ({})", name, Ending(call->job()), Name(call->outcome()))};
  }
  return {name + " hears " + Ending(dynamic_cast<const v1::WaitResponse&>(**response).job())};
}

}  // namespace weir::testing
