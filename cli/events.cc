#include <cstdio>
#include <filesystem>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "cli/command.h"
#include "cli/filter.h"
#include "cli/output.h"
#include "common/config.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

std::string LineOf(const v1::Event& event) {
  const v1::Job& job = event.job();
  std::string line = fmt::format("{}  job {}  {}  {}", TimeText(event.at()), job.id(),
                                 job.spec().type(), v1::Job::State_Name(job.state()));
  if (!job.spec().tenant().empty()) line += "  tenant " + job.spec().tenant();
  if (job.id() != event.id()) line += fmt::format("  in place of job {}", event.id());
  const bool troubled = job.state() == v1::Job::FAILED || job.state() == v1::Job::SCHEDULED;
  if (troubled && !job.errors().empty())
    line += "  " + Shorten(job.errors().rbegin()->error(), 200);
  return line;
}

class EventsCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("ids", ids_, "Only these jobs, until they have finished");
    filter_.Declare(flags);
    flags
        .Add("--cursor", file_,
             "A file to keep its place in, so that the next run goes on from there")
        .Coordinator()
        .Json()
        .Notes(R"(For example: weir events --state failed --cursor failures.cursor --json

It goes on through restarts of the coordinator. If it has missed changes it says so on stderr, and prints
the matching jobs that are unfinished or have finished meanwhile. Some may then be printed twice.)");
  }

  Exit Run(const Globals& globals) override {
    WEIR_ASSIGN_OR_RETURN(const v1::WatchRequest request, Request());
    int code = 0;
    absl::Status saved;
    const auto print = [&](const v1::WatchResponse& response) {
      if (response.fell_behind())
        PrintError("changes were missed; catching up from the stored jobs");
      for (const v1::Event& event : response.events()) {
        if (!event.has_job()) code = 1;
        event.has_job() || globals.json ? PrintAs(globals.json, event, LineOf(event))
                                        : PrintError(event.error());
      }
      if (std::fflush(stdout) != 0) return false;
      if (file_) saved = Save(response.cursor());
      return saved.ok();
    };
    WEIR_RETURN_IF_ERROR(Client(globals.endpoint).Watch(request, print));
    WEIR_RETURN_IF_ERROR(saved);
    return code;
  }

  absl::StatusOr<v1::WatchRequest> Request() const {
    v1::WatchRequest request;
    request.set_reads_blobs(true);
    WEIR_ASSIGN_OR_RETURN(const v1::Filter filter, filter_.Read());
    for (const std::string& text : ids_) {
      uint64_t id = 0;
      if (!absl::SimpleAtoi(text, &id)) return Invalid("{} is not a job's id", Quote(text));
      request.add_ids(id);
    }
    if (!ids_.empty()) {
      if (filter.ByteSizeLong() > 0 || file_)
        return Invalid("ids go with no filter, and no --cursor");
      return request;
    }
    *request.mutable_filter() = filter;
    if (std::error_code ignored; file_ && std::filesystem::exists(*file_, ignored)) {
      WEIR_ASSIGN_OR_RETURN(const std::string text, ReadConfigFile(*file_));
      request.set_cursor(
          ToUtf8(std::string(absl::StripAsciiWhitespace(std::string(WithoutBom(text))))));
    }
    return request;
  }

  // In one step, so that a run which is killed leaves the old place or the new.
  absl::Status Save(const std::string& cursor) const {
    const std::string draft = *file_ + ".new";
    std::ofstream out(draft);
    out << cursor << '\n';
    out.close();
    if (out && std::rename(draft.c_str(), file_->c_str()) == 0) return absl::OkStatus();
    return SystemError("--cursor: cannot write " + Quote(*file_));
  }

  std::vector<std::string> ids_;
  FilterFlags filter_;
  std::optional<std::string> file_;
};

}  // namespace

std::unique_ptr<Command> NewEvents() { return std::make_unique<EventsCommand>(); }

}  // namespace weir::cli
