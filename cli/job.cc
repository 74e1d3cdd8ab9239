// `weir job ...`, which a job's command runs to talk to its own worker.
#include <cstdio>
#include <functional>
#include <utility>

#include "absl/strings/numbers.h"
#include "cli/job_command.h"
#include "cli/output.h"
#include "cli/spec_flags.h"
#include "common/canonical_json.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/exec/control.h"
#include "worker/exec/outcome_json.h"

namespace weir::cli {
namespace {

constexpr int kNothingYet = 1;

class ProgressCommand : public JobCommand {
  void Declare(Flags& flags) override {
    flags.Require("done", done_, "How much is done")
        .Add("total", total_, "Of how much, or 0 if that is not known")
        .Add("message", message_, "What it is doing");
  }

  Exit RunInJob(const Globals& /*globals*/) override {
    local::Request request;
    request.mutable_progress()->set_done(done_);
    request.mutable_progress()->set_total(total_);
    request.mutable_progress()->set_message(Shorten(message_, kMaxProgressBytes));
    return Tell(request);
  }

  uint64_t done_ = 0;
  uint64_t total_ = 0;
  std::string message_;
};

class CheckpointCommand : public JobCommand {
  void Declare(Flags& flags) override {
    flags.Add("text", text_, "What to save")
        .Add("--file", file_, "A file to save; - is stdin")
        .Notes(R"(It returns once that is on the coordinator's disk, and the job's next run has it.
With neither, it prints the last checkpoint, or exits with 1 if there is none.)");
  }

  Exit RunInJob(const Globals& /*globals*/) override {
    if (text_ && file_) return Invalid("give either a text or --file");
    Spool value;
    if (file_) {
      WEIR_ASSIGN_OR_RETURN(value, Spool::Read(*file_));
      text_ = value.bytes();
    }
    local::Request request;
    text_ ? request.set_save_checkpoint(*text_) : request.set_read_checkpoint(true);
    WEIR_ASSIGN_OR_RETURN(const local::Response response, AskWorker(request, value));
    if (!value.file()) value = Spool(response.checkpoint());
    WEIR_RETURN_IF_ERROR(PrintParts(std::bind_front(&Spool::ForEachPart, &value)));
    return text_ || response.has_checkpoint() ? 0 : kNothingYet;
  }

  std::optional<std::string> text_, file_;
};

class UsedCommand : public JobCommand {
  void Declare(Flags& flags) override {
    flags.Require("use", use_, "POOL=WEIGHT")
        .Notes(
            "The job's claim was the estimate. The difference is given back, or owed. For a "
            "batch,\n"
            "give the total.");
  }

  Exit RunInJob(const Globals& /*globals*/) override {
    const size_t equals = std::min(use_.rfind('='), use_.size());
    uint32_t weight = 0;
    if (equals == use_.size() || !absl::SimpleAtoi(use_.substr(equals + 1), &weight)) {
      return Invalid("{} is not a pool and a whole number, like tokens=1200", Quote(use_));
    }
    local::Request request;
    request.mutable_used()->set_pool(use_.substr(0, equals));
    request.mutable_used()->set_weight(weight);
    WEIR_RETURN_IF_ERROR(CheckName(request.used().pool()));
    return Tell(request);
  }

  std::string use_;
};

// The job waits only if the command goes on to exit with 0.
class WaitingCommand : public JobCommand {
 protected:
  void DeclareCheckpoint(Flags& flags) {
    flags.Add("--checkpoint", checkpoint_, "Saved together with the wait");
  }

  void SetTerms(v1::Children& wait, std::optional<Duration> timeout) const {
    if (timeout) *wait.mutable_timeout() = ToProto(*timeout);
    if (checkpoint_) wait.set_checkpoint(*checkpoint_);
  }

 private:
  std::optional<std::string> checkpoint_;
};

class SpawnCommand : public WaitingCommand {
  void Declare(Flags& flags) override {
    spec_.Declare(flags);
    spec_.DeclareTimesAndFile(flags);
    DeclareCheckpoint(flags);
    flags.Add("--within", within_, "Go on after this long, and cancel those that have not finished")
        .Notes(
            R"(If the command then exits with 0, its job waits for all that it has spawned, holding no slot
or permit. The command is then run again, and `weir job results` has their outcomes:
  set -o pipefail
  if weir job results >vectors.jsonl; then ./index vectors.jsonl
  else ./split "$WEIR_FILE" | weir job spawn embed --jsonl -; fi)");
  }

  Exit RunInJob(const Globals& /*globals*/) override {
    WEIR_ASSIGN_OR_RETURN(v1::JobSpec model, spec_.Read());
    WEIR_ASSIGN_OR_RETURN(Spool payload, spec_.ReadPayloadFile(model));
    JoinAmbientTrace(model);
    local::Request request;
    auto& children = *request.mutable_spawn()->mutable_jobs();
    size_t bytes = 0;
    bool first = true;
    const auto add = [&](const Line& line) {
      WEIR_RETURN_IF_ERROR(std::exchange(first, false) ? CheckFirstLine(line) : absl::OkStatus());
      WEIR_RETURN_IF_ERROR(At(line.where, line.text.status()));
      if (line.text->size() > kMaxPayloadBytes)
        return At(line.where, SendLarge(request, model, *line.text));
      WEIR_RETURN_IF_ERROR(At(line.where, CheckText(*line.text, kMaxPayloadBytes)));
      (*children.Add() = model).set_json(*line.text);
      bytes += children.rbegin()->ByteSizeLong();
      if (std::cmp_less_equal(children.size(), kMaxChildren) && bytes <= kMaxChildrenBytes) {
        return absl::OkStatus();
      }
      return Invalid("a wait takes at most {} children and {} bytes", kMaxChildren,
                     kMaxChildrenBytes);
    };
    if (!spec_.file()) *children.Add() = model;
    WEIR_RETURN_IF_ERROR(spec_.file() ? ForEachLine(*spec_.file(), add) : CheckSpec(model));
    SetTerms(*request.mutable_spawn(), within_);
    return Tell(request, std::move(payload));
  }

  // Sends the children so far, and one with this payload.
  static absl::Status SendLarge(local::Request& request, const v1::JobSpec& model,
                                const std::string& json) {
    WEIR_RETURN_IF_ERROR(At("payload", CanonicalJson(json).status()));
    Spool payload;
    WEIR_RETURN_IF_ERROR(payload.Append(json));
    (*request.mutable_spawn()->add_jobs() = model).set_json("");
    WEIR_RETURN_IF_ERROR(Tell(request, std::move(payload)).status());
    request.mutable_spawn()->clear_jobs();
    return absl::OkStatus();
  }

  SpecFlags spec_;
  std::optional<Duration> within_;
};

class SleepCommand : public WaitingCommand {
  void Declare(Flags& flags) override {
    flags.Require("time", time_, "How long, with no slot or permit");
    DeclareCheckpoint(flags);
  }

  Exit RunInJob(const Globals& /*globals*/) override {
    local::Request request;
    SetTerms(*request.mutable_sleep(), time_);
    return Tell(request);
  }

  Duration time_{};
};

class WaitForSignalCommand : public WaitingCommand {
  void Declare(Flags& flags) override {
    flags.Require("name", name_, "The signal's name")
        .Add("--timeout", timeout_, "Go on without it after this long");
    DeclareCheckpoint(flags);
    flags.Notes(
        R"(If the command then exits with 0, its job waits, holding no slot or permit. The command is then
run again, and `weir job results` has the signal's value:
  if signal=$(weir job results); then jq -e '.timed_out | not' <<<"$signal" && ./publish
  else weir job wait-for-signal approved --timeout 3d; fi)");
  }

  Exit RunInJob(const Globals& /*globals*/) override {
    WEIR_RETURN_IF_ERROR(At("name", CheckName(name_)));
    local::Request request;
    request.mutable_sleep()->set_signal(name_);
    SetTerms(*request.mutable_sleep(), timeout_);
    return Tell(request);
  }

  std::string name_;
  std::optional<Duration> timeout_;
};

class CallbackUrlCommand : public JobCommand {
  void Declare(Flags& flags) override {
    flags.Require("name", name_, "The signal that the POST's body becomes")
        .Notes("The URL takes one POST, with no API key, until the job ends.");
  }

  Exit RunInJob(const Globals& /*globals*/) override {
    WEIR_RETURN_IF_ERROR(At("name", CheckName(name_)));
    local::Request request;
    request.set_callback_url(name_);
    Spool none;
    WEIR_ASSIGN_OR_RETURN(const local::Response response, AskWorker(request, none));
    PrintLine(response.url());
    return 0;
  }

  std::string name_;
};

class ResultsCommand : public JobCommand {
  void Declare(Flags& flags) override {
    flags.Add("--after", after_, "Those of the jobs that it was submitted to run after")
        .Notes(
            R"(It prints one a line, in the order of spawning, or exits with 1 if the job has not waited:
  {"id":"7","state":"SUCCEEDED","result":"...","revision":"2"}
  {"id":"8","state":"FAILED","error":"..."}
After `weir job wait-for-signal`, it prints one of these:
  {"signal":"approved","timed_out":false,"result":"..."}
  {"signal":"approved","timed_out":true})");
  }

  Exit RunInJob(const Globals& /*globals*/) override {
    WEIR_ASSIGN_OR_RETURN(const bool waited, ForEachOutcomePage(AskWorker, after_, PrintPage));
    return waited ? 0 : kNothingYet;
  }

  // PrintPage looks for a failed write.
  static absl::Status Put(std::string_view bytes) {
    std::fwrite(bytes.data(), 1, bytes.size(), stdout);
    return absl::OkStatus();
  }

  static absl::Status PrintSignal(const v1::Outcomes& wait) {
    WEIR_RETURN_IF_ERROR(
        Put(fmt::format(R"({{"signal":"{}","timed_out":{})", wait.signal(), wait.timed_out())));
    if (!wait.timed_out() && !wait.page().empty())
      WEIR_RETURN_IF_ERROR(WriteJsonField("result", Spool(wait.page(0).result()), Put));
    return Put("}\n");
  }

  static absl::Status PrintPage(const v1::Outcomes& page, const Spool& large) {
    if (!page.signal().empty()) return PrintSignal(page);
    for (const v1::Outcome& outcome : page.page()) {
      WEIR_RETURN_IF_ERROR(WriteOutcome(outcome, large, Put));
      WEIR_RETURN_IF_ERROR(Put("\n"));
    }
    if (std::fflush(stdout) == 0 || errno == EPIPE) return absl::OkStatus();
    return SystemError("cannot write to stdout");
  }

  bool after_ = false;
};

}  // namespace

void FailAttempt(const std::string& error) {
  local::Request request;
  request.set_error(Shorten(error, kMaxErrorBytes));
  Spool none;
  AskWorker(request, none).IgnoreError();
}

std::unique_ptr<Command> NewJobCallbackUrl() { return std::make_unique<CallbackUrlCommand>(); }
std::unique_ptr<Command> NewJobCheckpoint() { return std::make_unique<CheckpointCommand>(); }
std::unique_ptr<Command> NewJobProgress() { return std::make_unique<ProgressCommand>(); }
std::unique_ptr<Command> NewJobResults() { return std::make_unique<ResultsCommand>(); }
std::unique_ptr<Command> NewJobSleep() { return std::make_unique<SleepCommand>(); }
std::unique_ptr<Command> NewJobSpawn() { return std::make_unique<SpawnCommand>(); }
std::unique_ptr<Command> NewJobUsed() { return std::make_unique<UsedCommand>(); }
std::unique_ptr<Command> NewJobWaitForSignal() { return std::make_unique<WaitForSignalCommand>(); }

}  // namespace weir::cli
