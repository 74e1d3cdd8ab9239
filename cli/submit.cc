#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "cli/command.h"
#include "cli/lines.h"
#include "cli/output.h"
#include "cli/spec_flags.h"
#include "cli/wait_notice.h"
#include "common/limits.h"
#include "common/refusal.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

class SubmitCommand : public Command {
  void Declare(Flags& flags) override {
    spec_.Declare(flags);
    spec_.DeclareTimesAndFile(flags);
    flags.Add("--wait", wait_, "Print the result, and exit non-zero unless the job succeeds")
        .Add("--request-id", request_id_, "Makes it safe to run this again within 10 minutes")
        .Coordinator()
        .Json()
        .Notes(R"(For example: weir submit embed '{"doc": 7}' --priority 5 --wait)");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(model_, spec_.Read());
    if (spec_.file() && !request_id_.empty()) return Invalid("--request-id: is for one job");
    client_ = Client(globals.endpoint);
    if (!globals.json) client_ = client_->WithReferences();
    WEIR_RETURN_IF_ERROR(ReadPayloadFile());
    JoinAmbientTrace(model_);
    print_json_ = globals.json;
    absl::Status status =
        spec_.file() ? ForEachLine(
                           *spec_.file(), [this](Line line) { return Add(std::move(line)); },
                           [this] { return Flush(); })
                     : Add("", model_);
    if (status.ok()) status = Flush();
    if (!status.ok() && counts_.empty()) return status;
    if (without_room_ > 1) {
      Complain(fmt::format("there was no room for {} in all, the last at {}; --json lists each",
                           Count(without_room_, "job"), last_without_room_));
    }
    if (!status.ok()) Complain(MessageOf(status));  // What came before it is in.
    if (spec_.file() && !wait_ && !print_json_) PrintSummary();
    WaitNotice notice;
    for (v1::Answer& answer : awaited_) {
      notice.ForJob(*client_, answer.id());
      WEIR_RETURN_IF_ERROR(Await(answer));
    }
    return failed_ ? 1 : 0;
  }

  absl::Status ReadPayloadFile() {
    WEIR_ASSIGN_OR_RETURN(const Spool payload, spec_.ReadPayloadFile(model_));
    if (!payload.file()) return absl::OkStatus();
    const absl::StatusOr<v1::Blob> blob = payload.Upload(*client_, {});
    if (blob.ok()) *model_.mutable_blob() = *blob;
    return At("payload", blob.status());
  }

  absl::Status Add(Line line) {
    if (!line.text.ok()) {
      WEIR_RETURN_IF_ERROR(Flush());
      Take(line.where, RefusalOf(line.text.status()));
      return absl::OkStatus();
    }
    WEIR_RETURN_IF_ERROR(counts_.empty() && batch_.empty() ? CheckFirstLine(line)
                                                           : absl::OkStatus());
    v1::JobSpec job = model_;
    job.set_json(*std::move(line.text));
    return Add(std::move(line.where), std::move(job));
  }

  absl::Status Add(std::string place, v1::JobSpec job) {
    bytes_ += job.ByteSizeLong();
    batch_.push_back(std::move(job));
    places_.push_back(std::move(place));
    return batch_.size() < kMaxJobsPerRequest && bytes_ < kMaxRequestBytes / 4 ? absl::OkStatus()
                                                                               : Flush();
  }

  absl::Status Flush() {
    const absl::StatusOr<v1::SubmitResponse> response =
        client_->WithReferences().Submit(std::exchange(batch_, {}), kSubmitPatience, request_id_);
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
    if (absl::IsResourceExhausted(StatusOf(answer)) && without_room_++ > 0) {
      last_without_room_ = place;
    } else if (refused) {
      Complain(place.empty() ? answer.error() : place + ": " + answer.error());
    }
    if (wait_) {
      awaited_.push_back(answer);
    } else if (print_json_ || (!spec_.file() && !refused)) {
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
      if (job->state() != v1::Job::SUCCEEDED) {
        answer.set_error(EndingOf(*job));
        Complain(answer.error());
      } else if (print_json_) {
        answer.set_result(job->result());
      } else {
        WEIR_RETURN_IF_ERROR(PrintResultOf(*client_, *job, spec_.file().has_value()));
      }
    }
    if (print_json_) PrintJson(answer);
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
  SpecFlags spec_;
  std::string request_id_;
  bool wait_ = false;
  bool print_json_ = false;

  std::optional<Client> client_;
  std::vector<v1::JobSpec> batch_;
  std::vector<std::string> places_;
  size_t bytes_ = 0;
  std::map<v1::Answer::Outcome, size_t> counts_;
  std::vector<v1::Answer> awaited_;
  size_t without_room_ = 0;  // Only the first of these jobs gets a line of its own.
  std::string last_without_room_;
  bool said_unserved_ = false;
  bool failed_ = false;
};

}  // namespace

std::unique_ptr<Command> NewSubmit() { return std::make_unique<SubmitCommand>(); }

}  // namespace weir::cli
