// The commands for pipelines and schedules.
#include <fmt/format.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "tests/scenarios/story.h"

namespace weir::testing {

bool Story::RunPipeline(const std::string& verb, Words& words) {
  const auto add_jobs = [&](auto& jobs) {
    if (!words.HasNext()) return;
    for (v1::JobSpec& job : ReadJobs(words)) jobs.Add(std::move(job));
  };
  const auto add_blobs = [&](auto& blobs) {
    for (const std::string& name : words.List("blobs")) blobs.Add(BlobNamed(name));
  };
  if (verb == "spawn") {
    const auto [sender, token] = Sender(words.Next());
    v1::Ack ack;
    ack.set_token(token);
    ack.set_ending(v1::Attempt::WAITING);
    v1::Children& wait = *ack.mutable_wait();
    wait.set_signal(words.Text("signal"));
    wait.set_staged(words.Number("staged"));
    if (const auto checkpoint = words.Take("checkpoint")) wait.set_checkpoint(*checkpoint);
    if (const auto within = words.Length("within")) *wait.mutable_timeout() = ToProto(*within);
    add_blobs(*wait.mutable_checkpoint_blobs());
    add_jobs(*wait.mutable_jobs());
    rig().Acknowledge(*sender, std::move(ack));
  } else if (verb == "save") {
    const auto [sender, token] = Sender(words.Next());
    v1::SaveRequest request;
    request.set_instance(sender->name());
    request.set_token(words.Number("token", static_cast<int64_t>(token)));
    request.set_number(words.Number("number", 1));
    if (const auto checkpoint = words.Take("checkpoint")) request.set_checkpoint(*checkpoint);
    add_blobs(*request.mutable_checkpoint_blobs());
    add_jobs(*request.mutable_children());
    Ask<v1::SaveResponse>(request, [](const auto&) {});
  } else if (verb == "report") {
    const auto [sender, token] = Sender(words.Next());
    core::Reports reports;
    v1::Report& report = *reports.reports.Add();
    report.set_token(token);
    if (const auto done = words.Number("done"))
      report.mutable_log()->mutable_progress()->set_done(done);
    if (words.HasNext()) report.mutable_log()->set_text(words.Next() + "\n");
    rig().Send(std::move(reports), sender->stream);
  } else if (verb == "logs") {
    v1::GetLogRequest request;
    request.set_id(words.NextNumber());
    request.set_offset(words.Number("offset"));
    Ask<v1::GetLogResponse>(request, [&](const auto& response) {
      const v1::JobLog& log = response.log();
      Say({fmt::format("{}done={}", absl::StrReplaceAll(log.text(), {{"\n", " | "}}),
                       log.progress().done())});
    });
  } else if (verb == "outcomes") {
    v1::ListOutcomesRequest request;
    request.set_id(words.NextNumber());
    request.set_summary(words.Flag("--summary"));
    if (const auto wait = words.Take("wait")) request.set_wait(Words::ToNumber(*wait));
    Ask<v1::ListOutcomesResponse>(request,
                                  [&](const auto& page) { Say({Render(page.outcomes())}); });
  } else {
    return false;
  }
  return true;
}

bool Story::RunSchedule(const std::string& verb, Words& words) {
  if (verb == "schedules") {
    Ask<v1::ListSchedulesResponse>(v1::ListSchedulesRequest(), [&](const auto& page) {
      for (const v1::Schedule& schedule : page.schedules()) Say({Render(schedule)});
    });
  } else if (verb == "set-schedule") {
    v1::SetScheduleRequest request;
    request.set_name(words.Next());
    v1::ScheduleConfig& config = *request.mutable_config();
    config.set_cron(words.Text("cron"));
    if (const auto every = words.Length("every")) *config.mutable_every() = ToProto(*every);
    *config.mutable_job() = ReadJobs(words).at(0);
    Ask<v1::SetScheduleResponse>(request, [&](const auto& set) { Say({Render(set.schedule())}); });
  } else if (verb == "control") {
    v1::ControlScheduleRequest request;
    request.set_name(words.Next());
    v1::ControlScheduleRequest::Action action{};
    v1::ControlScheduleRequest::Action_Parse(absl::AsciiStrToUpper(words.Next()), &action);
    request.set_action(action);
    Ask<v1::ControlScheduleResponse>(request, [](const auto&) {});
  } else {
    return false;
  }
  return true;
}

}  // namespace weir::testing
