#include "cli/filter.h"

#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

absl::StatusOr<google::protobuf::Timestamp> ReadTime(const char* flag, const std::string& text) {
  if (const absl::StatusOr<Duration> ago = ParseDuration(text); ago.ok()) {
    return ToProto(std::max(WallTime(), WallNow() - *ago));
  }
  for (const char* form : {absl::RFC3339_full, "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    absl::Time time;
    if (!absl::ParseTime(form, text, absl::LocalTimeZone(), &time, nullptr)) continue;
    google::protobuf::Timestamp stamp = ToProto(WallTime(Duration(absl::ToUnixMicros(time))));
    WEIR_RETURN_IF_ERROR(At(flag, CheckTime(stamp)));
    return stamp;
  }
  return Invalid(
      "{}: {} is not a time ago like 90m, a local time like \"2030-01-31 02:30\", or one like "
      "2030-01-31T02:30:00+01:00",
      flag, Quote(text));
}

}  // namespace

void FilterFlags::Declare(Flags& flags) {
  flags.Add("--type", type_, "Only jobs of this type")
      .Add("--state", state_, "Only jobs in this state, or \"unfinished\" ones")
      .Add("--key", key_, "Only jobs with this key")
      .Add("--tenant", tenant_, "Only this tenant's jobs; '' is for those with none")
      .Add("--sequence", sequence_, "Only jobs in this sequence")
      .Add("--text", text_, "Only jobs with this anywhere in their key or their payload")
      .Add("--parent", parent_, "Only the children of this job")
      .Add("--min-id", min_id_, "Only this job and later ones")
      .Add("--max-id", max_id_, "Only this job and earlier ones")
      .Add("--since", since_, "Only jobs submitted since then, like 90m or \"2030-01-31 02:30\"")
      .Add("--until", until_, "Only jobs submitted before then");
}

absl::StatusOr<v1::Filter> FilterFlags::Read() const {
  v1::Filter filter;
  filter.set_type(type_.value_or(""));
  filter.set_key(key_.value_or(""));
  if (!filter.type().empty()) {
    WEIR_RETURN_IF_ERROR(At("--type", CheckName(filter.type())));
  }
  WEIR_RETURN_IF_ERROR(At("--key", CheckText(filter.key(), kMaxKeyBytes)));
  WEIR_RETURN_IF_ERROR(At("--tenant", CheckText(tenant_.value_or(""), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(At("--text", CheckText(text_.value_or(""), kMaxKeyBytes)));
  filter.set_sequence(sequence_.value_or(""));
  WEIR_RETURN_IF_ERROR(At("--sequence", CheckText(filter.sequence(), kMaxSequenceBytes)));
  if (text_ == "") return Invalid("--text: is empty");
  const std::string named = state_.value_or("");
  if (parent_ == 0U) return Invalid("--parent: ids count from 1");
  v1::Job::State state = v1::Job::STATE_UNSPECIFIED;
  filter.set_unfinished(absl::AsciiStrToLower(named) == "unfinished");
  if (!named.empty() && !filter.unfinished() &&
      !v1::Job::State_Parse(absl::AsciiStrToUpper(named), &state)) {
    return Invalid(
        "--state: {} is not one of waiting, scheduled, queued, running, succeeded, failed, "
        "cancelled, superseded and unfinished",
        Quote(named));
  }
  filter.set_state(state);
  if (tenant_) filter.set_tenant(*tenant_);
  filter.set_text(text_.value_or(""));
  filter.set_parent(parent_.value_or(0));
  filter.set_min_id(min_id_.value_or(0));
  if (max_id_) filter.set_max_id(*max_id_);
  if (since_) {
    WEIR_ASSIGN_OR_RETURN(*filter.mutable_since(), ReadTime("--since", *since_));
  }
  if (until_) {
    WEIR_ASSIGN_OR_RETURN(*filter.mutable_until(), ReadTime("--until", *until_));
  }
  return filter;
}

absl::Status FilterFlags::CheckNoneEmpty() const {
  for (const auto& [flag, value] : {std::pair("--type", type_),
                                    {"--state", state_},
                                    {"--key", key_},
                                    {"--sequence", sequence_}}) {
    if (value == "") return Invalid("{}: is empty", flag);
  }
  return absl::OkStatus();
}

absl::Status CheckOneTarget(bool has_id, bool all, const v1::Filter& filter) {
  if (has_id != (all || filter.ByteSizeLong() > 0)) return absl::OkStatus();
  return Invalid("give either an id, or --all or a filter");
}

std::string CountText(const v1::CountResponse& count) {
  std::vector<std::string> parts;
  for (const auto& [state, jobs] :
       std::map<std::string, uint64_t>(count.by_state().begin(), count.by_state().end())) {
    parts.push_back(fmt::format("{} {}", jobs, Prose(state)));
  }
  return fmt::format("{} ({}){}", Count(count.count(), "job"), absl::StrJoin(parts, ", "),
                     count.by_state().contains("WAITING") ? " and any children" : "");
}

bool CanAsk() { return isatty(STDIN_FILENO) == 1; }

absl::Status Confirm(const std::string& question) {
  std::fputs((Escape(question) + " [y/N] ").c_str(), stderr);
  std::string answer;
  std::getline(std::cin, answer);
  answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  return answer == "y" || answer == "yes" ? absl::OkStatus()
                                          : absl::AbortedError("nothing was changed");
}

absl::Status ConfirmOrNeedYes(std::string verb, const std::string& what, bool yes) {
  if (yes) return absl::OkStatus();
  if (!CanAsk())
    return Error(Code::kFailedPrecondition, "this would {} {}; to go on, give --yes", verb, what);
  verb[0] = absl::ascii_toupper(verb[0]);
  return Confirm(fmt::format("{} {}?", verb, what));
}

}  // namespace weir::cli
