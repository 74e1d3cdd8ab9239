#include <unistd.h>

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_join.h"
#include "cli/job_command.h"
#include "cli/lines.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

class EmitCommand : public JobCommand {
  void Declare(Flags& flags) override {
    flags.Add("text", text_, "The chunk; put -- before one that may start with a dash")
        .Add("--json", json_, "It is a JSON value; on stdin, there is one a line")
        .Add("--raw", raw_, "It is bytes, which need not be UTF-8")
        .Notes(R"(With no text, it passes on its stdin as that arrives:
  llm "$prompt" | weir job emit
`weir output ID --follow` reads it. A retry drops what came after the last checkpoint or wait.)");
  }

  bool TakesCommandLine() const override { return true; }

  Exit RunInJob(const Globals& globals) override {
    json_ |= globals.json;
    if (json_ && raw_) return Invalid("give either --json or --raw");
    if (!globals.command_line.empty()) {
      if (text_) return Invalid("give the text either before or after --");
      text_ = absl::StrJoin(globals.command_line, " ");
    }
    WEIR_RETURN_IF_ERROR(text_ ? Emit(*text_) : json_ ? EmitLines() : EmitAsItArrives());
    return 0;
  }

  absl::Status Emit(std::string_view data) const {
    if (!raw_ && !IsUtf8(data)) return Invalid("output: is not UTF-8; for bytes, give --raw");
    local::Request request;
    request.mutable_emit()->set_data(std::string(data));
    request.mutable_emit()->set_kind(json_  ? v1::Chunk::JSON
                                     : raw_ ? v1::Chunk::BYTES
                                            : v1::Chunk::TEXT);
    return Tell(request).status();
  }

  absl::Status EmitLines() const {
    return ForEachLine("-", [this](const Line& line) {
      return At(line.where, line.text.ok() ? Emit(*line.text) : line.text.status());
    });
  }

  absl::Status EmitAsItArrives() const {
    std::string unsent;
    for (std::array<char, 64 * kKiB> buffer;;) {
      const ssize_t size = TEMP_FAILURE_RETRY(read(STDIN_FILENO, buffer.data(), buffer.size()));
      if (size < 0) return SystemError("cannot read stdin");
      unsent.append(buffer.data(), size);
      const size_t whole = raw_ || size == 0 ? unsent.size() : WholeCharacterBytes(unsent);
      if (whole > 0) WEIR_RETURN_IF_ERROR(Emit(std::string_view(unsent).substr(0, whole)));
      if (size == 0) return absl::OkStatus();
      unsent.erase(0, whole);
    }
  }

  std::optional<std::string> text_;
  bool json_ = false;
  bool raw_ = false;
};

}  // namespace

std::unique_ptr<Command> NewJobEmit() { return std::make_unique<EmitCommand>(); }

}  // namespace weir::cli
