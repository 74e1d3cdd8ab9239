#include "tests/sim/trace.h"

#include <string>
#include <variant>

namespace weir::sim {
namespace {

std::string Text(const google::protobuf::Message& message) {
  return std::string(message.GetDescriptor()->name()) + " { " + message.ShortDebugString() + " }";
}
std::string Text(const core::Submit& /*request*/) { return "Submit"; }
std::string Text(const core::Connect& request) {
  return Text(request.hello) + (request.permit ? " " + Text(*request.permit) : "");
}
std::string Text(const core::Acknowledge& request) {
  std::string text = request.draining ? "Acknowledge draining" : "Acknowledge";
  if (request.loaded) text += " " + Text(*request.loaded);
  for (const v1::Ack& ack : request.acks) text += " " + Text(ack);
  return text;
}
std::string Text(const core::Renew& request) {
  return "Renew " + FormatDuration(request.length) + " after " +
         FormatDuration(request.heard_length);
}
std::string Text(const core::Reports& /*request*/) { return "Reports"; }
std::string Text(const core::Emitting& /*request*/) { return "Emitting"; }
std::string Text(const core::ReadOutput& read) { return Text(read.request); }
std::string Text(const core::Watch& request) { return Text(request.message); }
std::string Text(const core::Call& call) { return Text(*call.request); }
std::string Text(const core::Written& /*request*/) { return "Written"; }
std::string Text(const core::AuditEvent& request) { return request.action; }
std::string Text(const core::Hangup& /*request*/) { return "Hangup"; }
std::string Text(const core::Reload& request) { return Text(*request.config); }
std::string Text(const core::PrepareStop& /*request*/) { return "PrepareStop"; }
std::string Text(const core::AllowLease& allowed) {
  return "AllowLease " + FormatDuration(allowed.length);
}
std::string Text(const core::Response& response) { return Text(*response); }
std::string Text(const absl::Status& status) { return status.ToString(); }

template <typename... Choices>
std::string TextOfAny(const std::variant<Choices...>& any) {
  return std::visit([](const auto& one) { return Text(one); }, any);
}

}  // namespace

void TraceCommand(const World& world, const Round& round, const core::Command& command) {
  std::string text = TextOfAny(command.request);
  if (const auto jobs = round.submitted.find(command.from); jobs != round.submitted.end()) {
    for (const v1::JobSpec& job : jobs->second) text += " " + Text(job);
  }
  if (command.caller.key) text += " as " + command.caller.key->name();
  world.Trace("#{} > {}", command.from, text);
}

void TraceWorkers(const World& world, const v1::StatsResponse& stats) {
  for (const v1::WorkerStats& worker : stats.workers()) {
    std::string text;
    for (const auto& each : worker.resources())
      text += " " + each.name() + "/" + v1::WorkerStats::Resource::State_Name(each.state());
    for (const std::string& name : worker.swapping_to()) text += " " + name + "/NEXT";
    if (!text.empty()) world.Trace("the round before left {} with{}", worker.name(), text);
  }
}

void TraceReader(const World& world, uint64_t job_id, const v1::ReadOutputResponse& response) {
  std::string text = response.restarted() ? " a restart" : "";
  for (const v1::Emitted& each : response.output())
    text += fmt::format(" {}-{}+{}", each.token(), each.first(), each.chunks_size());
  if (response.state() != v1::Job::STATE_UNSPECIFIED)
    text += " " + v1::Job::State_Name(response.state());
  world.Trace("a reader of job {} gets{}", job_id, text.empty() ? " nothing" : text);
}

void TraceMessages(const World& world, const Round& round) {
  for (const auto& [to, said] : round.said) world.Trace("#{} < {}", to, TextOfAny(said));
}

}  // namespace weir::sim
