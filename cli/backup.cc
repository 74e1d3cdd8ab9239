#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "cli/command.h"
#include "cli/output.h"
#include "common/fd.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {
namespace {

void RemoveIfInterrupted(const std::string& path) {
  static std::string doomed;
  doomed = path;
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
    const auto before = std::signal(number, [](int caught) {
      unlink(doomed.c_str());
      std::signal(caught, SIG_DFL);
      std::raise(caught);
    });
    if (before == SIG_IGN) std::signal(number, SIG_IGN);
  }
}

class BackupCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Require("file", path_, "Where to save it; - is stdout")
        .Coordinator()
        .Notes(
            "Work goes on meanwhile. The file appears only once it is whole. To use it: weir "
            "restore");
  }

  Exit Run(const Globals& globals) override {
    const Client client(globals.endpoint);
    if (path_ != "-") return Save(client);
    if (isatty(STDOUT_FILENO) == 1)
      return Invalid("a backup is not text; give a file, or redirect it");
    WEIR_RETURN_IF_ERROR(Copy(client, STDOUT_FILENO));
    return 0;
  }

  // An earlier backup of that name stays until this one is safe.
  Exit Save(const Client& client) {
    if (std::error_code ignored; std::filesystem::exists(path_, ignored) &&
                                 !std::filesystem::is_regular_file(path_, ignored)) {
      return Invalid("{} is not a file; give a file's name, or - for stdout", Quote(path_));
    }
    std::string partial = path_ + ".partial-XXXXXX";
    const Fd file(mkostemp(partial.data(), O_CLOEXEC));
    if (!file) return WriteError();
    RemoveIfInterrupted(partial);
    const absl::Cleanup tidy = [&] { unlink(partial.c_str()); };
    const absl::Status copied = Copy(client, file.get());
    if (!lacks_values_) WEIR_RETURN_IF_ERROR(copied);
    // The earlier backup may have the only good copy of what this one lacks.
    if (lacks_values_ && access(path_.c_str(), F_OK) == 0) path_ += ".incomplete";
    if (fsync(file.get()) != 0 || std::rename(partial.c_str(), path_.c_str()) != 0)
      return WriteError();
    const Fd folder(
        open(std::filesystem::absolute(path_).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
    if (folder && fsync(folder.get()) != 0) return WriteError();
    PrintLine(fmt::format("saved {} to {}", SizeText(bytes_), path_));
    WEIR_RETURN_IF_ERROR(copied);
    return 0;
  }

  absl::Status Copy(const Client& client, int fd) {
    const auto save = [&](std::string_view piece) {
      bytes_ += piece.size();
      for (ssize_t written = 0; !piece.empty(); piece.remove_prefix(written)) {
        written = TEMP_FAILURE_RETRY(write(fd, piece.data(), piece.size()));
        if (written < 0) return WriteError();
      }
      return absl::OkStatus();
    };
    return client.Backup(save, &lacks_values_);
  }

  absl::Status WriteError() const { return SystemError("cannot write " + Quote(path_)); }

  std::string path_;
  uint64_t bytes_ = 0;
  bool lacks_values_ = false;
};

}  // namespace

std::unique_ptr<Command> NewBackup() { return std::make_unique<BackupCommand>(); }

}  // namespace weir::cli
