#include "cli/spec_flags.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "common/config.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

int OpenBrackets(std::string_view json) {
  int open = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '\\') {
      ++i;
    } else if (json[i] == '"') {
      quoted = !quoted;
    } else if (!quoted) {
      open +=
          (json[i] == '[' || json[i] == '{' ? 1 : 0) - (json[i] == ']' || json[i] == '}' ? 1 : 0);
    }
  }
  return open;
}

// Some later lines of such a file would pass for payloads.
bool StartsLongerJson(const std::string& line) {
  const std::string text(absl::StripAsciiWhitespace(line));
  const bool opens = text.starts_with('[') ||
                     (text.starts_with('{') && text.find_last_of("[{,") == text.size() - 1);
  // A whole line with some other fault, such as a repeated key, is refused by itself.
  return opens && OpenBrackets(text) > 0;
}

}  // namespace

void SpecFlags::Declare(Flags& flags) {
  flags.Require("type", *model_.mutable_type(), "The job type")
      .Add("payload", json_, "The payload, as JSON")
      .Add("--raw", raw_, "The payload, as plain text")
      .Add("--key", *model_.mutable_key(),
           "What makes a job a duplicate; the default is a hash of the payload")
      .Add("--version", *model_.mutable_version(),
           "Skip the job if its key's newest job had this version")
      .Add("--cooldown-key", *model_.mutable_cooldown_key(), "What the type's cooldown applies to")
      .Add("--priority", priority_, "Higher runs first")
      .Add("--tenant", *model_.mutable_tenant(),
           "Whose job it is; within a priority, tenants take turns")
      .Add("--sequence", sequence_, "Run after the earlier jobs of this sequence, one at a time")
      .Add("--skip-failed", skip_failed_, "Don't wait for those of them that have failed")
      .Add("--pool,--pools", pools_, "An extra claim, POOL[:KEY][=WEIGHT]; repeat it for more")
      .Add("--resource", resources_,
           "What its worker must have loaded, NAME[:KEY]=SIZE; repeat it for more")
      .Add("--delay", delay_, "Start no sooner than this")
      .Add("--expires", expires_, "Give up unless it starts within this")
      .Add("--deadline", deadline_, "Give up unless it has finished within this")
      .Add("--timeout", timeout_, "The longest that one attempt may run")
      .Add("--max-attempts", max_attempts_, "How many attempts may fail");
}

void SpecFlags::DeclareTimesAndFile(Flags& flags) {
  flags.Add("--jsonl", file_, "A file with one JSON payload a line; - is stdin")
      .Add("--file", payload_file_, "A file whose bytes are the payload; - is stdin")
      .Add("--revision", *model_.mutable_revision(),
           "The revision that it wants; the default is the type's newest")
      .Add("--fresh", fresh_, "Ignore what is cached so far, as its descendants then do")
      .Add("--at", at_, "Start no sooner than this time, like 2030-01-31T02:30:00+01:00")
      .Add("--after", after_, "Start once these jobs have succeeded, like 7,8; repeat it for more")
      .Add("--even-if-failed", even_if_failed_, "Start once they have finished in any way")
      .Add("--traceparent", *model_.mutable_traceparent(), "A W3C trace context; also TRACEPARENT");
}

absl::StatusOr<v1::JobSpec> SpecFlags::Read(bool needs_payload) const {
  const auto payloads = std::ranges::count(
      std::array{json_.has_value(), raw_.has_value(), file_.has_value(), payload_file_.has_value()},
      true);
  if (payloads > 1 || (payloads == 0 && needs_payload)) {
    return Invalid("give one payload: JSON, --raw TEXT{}",
                   needs_payload ? ", --file FILE or --jsonl FILE" : "");
  }
  if (max_attempts_ == 0U) return Invalid("--max-attempts: must be at least 1");
  // A shell variable that is not set must not lose the order.
  if (sequence_ == "") return Invalid("--sequence: is empty");
  v1::JobSpec spec = model_;
  spec.set_sequence(sequence_.value_or(""));
  spec.set_skip_failed(skip_failed_);
  spec.set_priority(priority_);
  spec.set_max_attempts(max_attempts_.value_or(0));
  spec.mutable_pools()->Add(pools_.begin(), pools_.end());
  spec.mutable_resources()->Add(resources_.begin(), resources_.end());
  if (delay_) *spec.mutable_delay() = ToProto(*delay_);
  if (expires_) *spec.mutable_expires() = ToProto(*expires_);
  if (deadline_) *spec.mutable_deadline() = ToProto(*deadline_);
  if (timeout_) *spec.mutable_timeout() = ToProto(*timeout_);
  if (absl::Time at; at_) {
    if (!absl::ParseTime(absl::RFC3339_full, *at_, &at, nullptr)) {
      return Invalid("--at: {} is not a time like 2030-01-31T02:30:00+01:00, as `date -Is` prints",
                     Quote(*at_));
    }
    spec.mutable_at()->set_seconds(absl::ToUnixSeconds(at));
    spec.mutable_at()->set_nanos(static_cast<int32_t>(absl::ToUnixNanos(at) % 1'000'000'000));
  }
  for (const std::string& list : after_) {
    for (const auto text : absl::StrSplit(list, ',')) {
      uint64_t id = 0;
      if (!absl::SimpleAtoi(text, &id))
        return Invalid("--after: {} is not a job's id", Quote(std::string(text)));
      spec.add_after(id);
    }
  }
  spec.set_fresh(fresh_);
  spec.set_even_if_failed(even_if_failed_);
  WEIR_RETURN_IF_ERROR(CheckSpec(spec));
  if (json_) spec.set_json(*json_);
  if (raw_) spec.set_raw(*raw_);
  return spec;
}

absl::StatusOr<Spool> SpecFlags::ReadPayloadFile(v1::JobSpec& spec) const {
  if (!payload_file_) return Spool();
  absl::StatusOr<Spool> payload = Spool::Read(*payload_file_);
  if (payload.ok()) spec.set_raw(payload->bytes());
  return payload;
}

void JoinAmbientTrace(v1::JobSpec& spec) {
  const std::string trace = ProcessEnvironment("TRACEPARENT").value_or("");
  if (spec.traceparent().empty() && CheckTraceparent(trace).ok()) spec.set_traceparent(trace);
}

absl::Status CheckFirstLine(const Line& line) {
  if (!line.text.ok() || !StartsLongerJson(*line.text)) return absl::OkStatus();
  return Invalid(
      "{}: this is JSON over many lines, but --jsonl takes one payload a line, so nothing was "
      "submitted; for an array, use --jsonl - after: jq -c '.[]' FILE |",
      line.where);
}

}  // namespace weir::cli
