// `weir output`.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cli/command.h"
#include "cli/output.h"
#include "common/status.h"
#include "common/text.h"
#include "weir/local/command.pb.h"

namespace weir::cli {
namespace {

// Of the control characters, only line ends and tabs pass. A lone CR could overwrite a line, so CRs
// are dropped.
std::string SafeForTerminal(std::string_view bytes) {
  std::string text;
  while (true) {
    const size_t end = bytes.find_first_of("\n\r\t");
    text += Escape(bytes.substr(0, end));
    if (end == std::string_view::npos) return text;
    if (bytes[end] != '\r') text += bytes[end];
    bytes.remove_prefix(end + 1);
  }
}

local::OutputLine OutputLineOf(const v1::Emitted& emitted, int index) {
  const v1::Chunk& chunk = emitted.chunks(index);
  local::OutputLine line;
  line.set_cursor(CursorAfter(emitted, index));
  if (chunk.kind() == v1::Chunk::BYTES) {
    line.set_raw(chunk.data());
  } else if (chunk.kind() == v1::Chunk::JSON) {
    line.set_json(ToUtf8(chunk.data()));
  } else {
    line.set_text(ToUtf8(chunk.data()));
  }
  return line;
}

class OutputCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("id", id_, "The job")
        .Add("--follow,-f", follow_, "Go on until the job has finished")
        .Add("--cursor", cursor_, "Start after this chunk; --json shows each one's cursor")
        .Add("--url", url_, "Print a link at which a browser can read it, with no API key")
        .Add("--valid-for", valid_for_, "How long that link works; the default is 1h")
        .Coordinator()
        .Json()
        .Notes(R"(Text and bytes are printed as they are, and each JSON chunk on a line of its own.
With --follow, the exit code is non-zero unless the job succeeded.)");
  }

  Exit Run(const Globals& globals) override {
    const Client client = Client(globals.endpoint).WithReferences();
    if (url_) return PrintUrl(client, globals.json);
    if (valid_for_) return Invalid("--valid-for: is for --url");
    v1::ReadOutputRequest request;
    request.set_id(id_);
    request.set_cursor(cursor_);
    request.set_follow(follow_);
    v1::Job::State state = v1::Job::STATE_UNSPECIFIED;
    const absl::Status status = client.ReadOutput(request, [&](const auto& response) {
      Print(response, globals.json);
      state = response.state();
      return std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    });
    if (on_terminal_) EndLine();
    WEIR_RETURN_IF_ERROR(status);
    if (!follow_ || state == v1::Job::SUCCEEDED || std::ferror(stdout) != 0) return 0;
    return absl::AbortedError(Ending(client, state));
  }

  Exit PrintUrl(const Client& client, bool json) const {
    if (follow_ || !cursor_.empty()) return Invalid("--url: takes neither --follow nor --cursor");
    Client::Timeout valid_for;
    if (valid_for_) valid_for = std::chrono::ceil<std::chrono::milliseconds>(*valid_for_);
    WEIR_ASSIGN_OR_RETURN(const v1::GetOutputUrlResponse link, client.GetOutputUrl(id_, valid_for));
    PrintAs(json, link, link.url());
    return 0;
  }

  void Print(const v1::ReadOutputResponse& response, bool json) {
    if (response.restarted() && json) {
      local::OutputLine line;
      line.set_restarted(true);
      PrintJson(line);
    } else if (response.restarted()) {
      if (on_terminal_) EndLine();
      PrintError(fmt::format("job {} was retried, so its output starts again", id_));
    }
    for (const v1::Emitted& emitted : response.output()) {
      for (int i = 0; i < emitted.chunks_size(); ++i)
        json ? PrintJson(OutputLineOf(emitted, i)) : PrintChunk(emitted.chunks(i));
    }
  }

  void PrintChunk(const v1::Chunk& chunk) {
    if (chunk.kind() != v1::Chunk::JSON) return Put(chunk.data());
    std::string line = chunk.data();
    std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    EndLine();
    Put(line + "\n");
  }

  // main reports a failed write.
  void Put(std::string bytes) {
    if (on_terminal_) bytes = SafeForTerminal(bytes);
    std::fwrite(bytes.data(), 1, bytes.size(), stdout);
    if (!bytes.empty()) in_line_ = !bytes.ends_with('\n');
  }

  void EndLine() {
    if (in_line_) Put("\n");
  }

  // The job may since have been retried or deleted.
  std::string Ending(const Client& client, v1::Job::State state) const {
    absl::StatusOr<v1::Job> job = client.Get(id_);
    while (job.ok() && job->state() == v1::Job::SUPERSEDED) job = client.Get(job->superseded_by());
    v1::Job ended = job.value_or(v1::Job());
    if (!job.ok()) ended.set_id(id_);
    ended.set_state(state);
    return EndingOf(ended);
  }

  uint64_t id_ = 0;
  bool follow_ = false;
  std::string cursor_;
  bool url_ = false;
  std::optional<Duration> valid_for_;

  const bool on_terminal_ = isatty(STDOUT_FILENO) == 1;
  bool in_line_ = false;
};

}  // namespace

std::unique_ptr<Command> NewOutput() { return std::make_unique<OutputCommand>(); }

}  // namespace weir::cli
