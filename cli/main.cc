#include <grpcpp/version_info.h>
#include <poll.h>
#include <unistd.h>

#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "absl/synchronization/mutex.h"
#include "cli/command.h"
#include "cli/output.h"
#include "common/host_memory.h"
#include "common/log.h"
#include "common/open_files.h"

#if GRPC_CPP_VERSION_MINOR >= 65
#include "absl/log/globals.h"
#else
#include <grpc/support/log.h>
#endif

// For jemalloc. By default it has four arenas for each core and one more for large blocks, and what
// is freed in one serves no other. Buffers pass between threads, so each would grow to the peak.
// It would also keep freed pages for ten seconds.
// NOLINTNEXTLINE(misc-use-internal-linkage)
const char* malloc_conf = "narenas:1,oversize_threshold:0,dirty_decay_ms:1000";

namespace {

// Any process can read another's arguments, a job's command included.
void WipeApiKey(std::span<char*> arguments) {
  constexpr std::string_view kJoined = "--api-key=";
  for (std::string_view before; char* argument : arguments) {
    const std::string_view text = argument;
    if (text == "--") return;
    if (before == "--api-key") std::memset(argument, '*', text.size());
    if (text.starts_with(kJoined))
      std::memset(argument + kJoined.size(), '*', text.size() - kJoined.size());
    before = text;
  }
}

}  // namespace

int main(int argc, char** argv) {
  weir::RaiseOpenFiles();
  weir::ShrinkStacksIfLimited();
  std::setlocale(LC_CTYPE, "C.UTF-8");  // For international host names, and for globs.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // What gRPC logs also comes back as a status, which is then put in better words. Only an
  // abort does not.
#if GRPC_CPP_VERSION_MINOR >= 65
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
#else
  gpr_set_log_function([](gpr_log_func_args* line) {
    const bool fatal = std::string_view(line->message).starts_with("assertion failed");
    weir::Log(fatal ? weir::Level::kError : weir::Level::kDebug, "grpc", {{"text", line->message}});
  });
#endif

  std::vector<std::string> arguments(argv + 1, argv + argc);
  WipeApiKey({argv + 1, argv + argc});
  int code = weir::cli::Dispatch(std::move(arguments));
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    // Not by errno, because the write that failed may have been long ago.
    pollfd out = {.fd = STDOUT_FILENO};
    const bool reader_left = poll(&out, 1, 0) == 1 && (out.revents & (POLLERR | POLLHUP)) != 0;
    if (!reader_left) weir::cli::PrintError("cannot write to stdout");
    code = EXIT_FAILURE;
  }
  std::_Exit(code);  // gRPC's threads outlive main, and must not see static objects destroyed.
}
