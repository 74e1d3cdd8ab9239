#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/lines.h"
#include "cli/output.h"
#include "cli/wait_notice.h"
#include "common/limits.h"
#include "common/refusal.h"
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

class SubmitCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("type", *model_.mutable_type(), "The job type")
        .Add("payload", json_, "The payload, as JSON")
        .Add("--raw", raw_, "The payload, as plain text")
        .Add("--jsonl", file_, "A file with one JSON payload a line; - is stdin")
        .Add("--key", *model_.mutable_key(),
             "What makes a job a duplicate; the default is a hash of the payload")
        .Add("--version", *model_.mutable_version(),
             "Skip the job if its key's newest job had this version")
        .Add("--cooldown-key,--cooldown_key", *model_.mutable_cooldown_key(),
             "What the type's cooldown applies to")
        .Add("--priority", priority_, "Higher runs first")
        .Add("--tenant", *model_.mutable_tenant(), "Within a priority, tenants take turns")
        .Add("--pool,--pools", pools_, "An extra claim, POOL[:KEY][=WEIGHT]; repeat it for more")
        .Add("--delay", delay_, "Start no sooner than this")
        .Add("--expires", expires_, "Give up unless it starts within this")
        .Add("--timeout", timeout_, "The longest that one attempt may run")
        .Add("--max-attempts,--max_attempts", max_attempts_, "How many attempts may fail")
        .Add("--wait", wait_, "Print the result, and exit non-zero unless the job succeeds")
        .Coordinator()
        .Json()
        .Notes(R"(For example: weir submit embed '{"doc": 7}' --priority 5 --wait)");
  }

  Exit Run(const Globals& globals) override {
    WEIR_RETURN_IF_ERROR(FillModel());
    client_ = Client(globals.endpoint);
    print_json_ = globals.json;
    absl::Status status = file_ ? ForEachLine(
                                      *file_, [this](Line line) { return Add(std::move(line)); },
                                      [this] { return Flush(); })
                                : Add({"", json_ ? *json_ : raw_.value_or("")});
    if (status.ok()) status = Flush();
    if (!status.ok() && counts_.empty()) return status;
    if (!status.ok()) Complain(MessageOf(status));  // What came before it is in.
    if (file_ && !wait_ && !print_json_) PrintSummary();
    WaitNotice notice;
    for (v1::Answer& answer : awaited_) {
      notice.ForJob(*client_, answer.id());
      WEIR_RETURN_IF_ERROR(Await(answer));
    }
    return failed_ ? 1 : 0;
  }

  absl::Status FillModel() {
    if (std::ranges::count(std::array{json_.has_value(), raw_.has_value(), file_.has_value()},
                           true) != 1) {
      return Invalid("give one payload: JSON, --raw TEXT or --jsonl FILE");
    }
    if (max_attempts_ == 0U) return Invalid("--max-attempts: must be at least 1");
    model_.set_priority(priority_);
    model_.set_max_attempts(max_attempts_.value_or(0));
    model_.mutable_pools()->Add(pools_.begin(), pools_.end());
    if (delay_) *model_.mutable_delay() = ToProto(*delay_);
    if (expires_) *model_.mutable_expires() = ToProto(*expires_);
    if (timeout_) *model_.mutable_timeout() = ToProto(*timeout_);
    return CheckSpec(model_);
  }

  absl::Status Add(Line line) {
    if (!line.text.ok()) {
      WEIR_RETURN_IF_ERROR(Flush());
      Take(line.where, RefusalOf(line.text.status()));
      return absl::OkStatus();
    }
    if (file_ && counts_.empty() && batch_.empty() && StartsLongerJson(*line.text)) {
      return Invalid(
          "{}: this is JSON over many lines, but --jsonl takes one payload a line, so nothing was "
          "submitted; for an array, use: jq -c '.[]' FILE | weir submit {} --jsonl -",
          line.where, model_.type());
    }
    bytes_ += line.text->size();
    v1::JobSpec& job = batch_.emplace_back(model_);
    raw_ ? job.set_raw(*std::move(line.text)) : job.set_json(*std::move(line.text));
    places_.push_back(std::move(line.where));
    return batch_.size() < kMaxJobsPerRequest && bytes_ < kMaxRequestBytes / 4 ? absl::OkStatus()
                                                                               : Flush();
  }

  absl::Status Flush() {
    const absl::StatusOr<v1::SubmitResponse> response = client_->Submit(std::exchange(batch_, {}));
    if (!response.ok())
      return counts_.empty() ? response.status()
                             : At(places_.at(0) + " and after", response.status());
    for (int i = 0; i < response->answers_size(); ++i) Take(places_[i], response->answers(i));
    if (!response->unserved_types().empty() && !std::exchange(said_unserved_, true)) {
      PrintError(fmt::format(
          "no worker serves type {0} yet; start one with `weir worker --type {0} -- CMD`",
          model_.type()));
    }
    places_.clear();
    bytes_ = 0;
    std::fflush(stdout);
    return absl::OkStatus();
  }

  void Take(const std::string& place, const v1::Answer& answer) {
    ++counts_[answer.outcome()];
    const bool refused = answer.outcome() == v1::Answer::REFUSED;
    if (refused) Complain(place.empty() ? answer.error() : place + ": " + answer.error());
    if (wait_) {
      awaited_.push_back(answer);
    } else if (print_json_ || (!file_ && !refused)) {
      PrintAs(print_json_, answer, SentenceOf(answer));
    }
  }

  absl::Status Await(v1::Answer& answer) {
    if (answer.outcome() != v1::Answer::REFUSED) {
      absl::StatusOr<v1::Job> job = client_->Wait(answer.id());
      // A version can be remembered for longer than its job's result.
      if (absl::IsNotFound(job.status()) && answer.state() == v1::Job::SUCCEEDED) {
        job.emplace().set_state(answer.state());
      }
      WEIR_RETURN_IF_ERROR(job.status());
      answer.set_state(job->state());
      if (job->state() == v1::Job::SUCCEEDED) {
        answer.set_result(job->result());
      } else {
        answer.set_error(EndingOf(*job));
        Complain(answer.error());
      }
    }
    if (print_json_) PrintJson(answer);
    if (!print_json_ && answer.has_result()) PrintResult(answer.result(), file_.has_value());
    answer = v1::Answer();
    return absl::OkStatus();
  }

  void Complain(const std::string& message) {
    PrintError(message);
    failed_ = true;
  }

  void PrintSummary() const {
    std::vector<std::string> parts;
    parts.reserve(counts_.size());
    for (const auto& [outcome, count] : counts_) {
      parts.push_back(fmt::format("{} {}", count, Prose(v1::Answer::Outcome_Name(outcome))));
    }
    PrintLine(parts.empty() ? "the file has no payloads" : absl::StrJoin(parts, ", "));
  }

  v1::JobSpec model_;
  std::optional<std::string> json_, raw_, file_;
  std::optional<Duration> delay_, expires_, timeout_;
  std::optional<uint32_t> max_attempts_;
  std::vector<std::string> pools_;
  int32_t priority_ = 0;
  bool wait_ = false;
  bool print_json_ = false;

  std::optional<Client> client_;
  std::vector<v1::JobSpec> batch_;
  std::vector<std::string> places_;
  size_t bytes_ = 0;
  std::map<v1::Answer::Outcome, size_t> counts_;
  std::vector<v1::Answer> awaited_;
  bool said_unserved_ = false;
  bool failed_ = false;
};

}  // namespace

std::unique_ptr<Command> NewSubmit() { return std::make_unique<SubmitCommand>(); }

}  // namespace weir::cli
