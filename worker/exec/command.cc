#include "worker/exec/command.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <sysexits.h>

#include <cstring>

#include "absl/strings/ascii.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

// A file rather than a pipe, so that a command is free not to read it.
Fd FileOf(const std::string& bytes) {
  Fd file(memfd_create("payload", MFD_CLOEXEC));
  return pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes) ? std::move(file)
                                                                                : Fd();
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    in = Fd(ends[0]);
    out = Fd(ends[1]);
    fcntl(in.get(), F_SETFL, O_NONBLOCK);
  }

  // Returns whether it read anything.
  bool ReadSome() {
    std::array<char, 16 * kKiB> buffer;
    const ssize_t size = in ? read(in.get(), buffer.data(), buffer.size()) : -1;
    if (size == 0) in = Fd();
    if (size > 0) text.append(buffer.data(), size);
    return size > 0;
  }

  Fd in;
  Fd out;
  std::string text;
};

}  // namespace

v1::Ack AckOfStatus(int status, const std::string& detail) {
  if (status == 0) return Succeed();
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  std::string error = code >= 0 ? fmt::format("exit status {}", code)
                                : fmt::format("killed by signal {}", WTERMSIG(status));
  if (!detail.empty()) error += ": " + detail;
  if (code == EX_DATAERR) return Reject(error);
  return code == EX_TEMPFAIL ? Overloaded(error) : Fail(error);
}

std::string DoubtAbout(End::Output output) {
  if (output == End::kWhole) return "";
  return output == End::kCut
             ? "the command exited, but a process that filters its stdout was stopped before it "
               "had finished; have the command `wait` for it, or send its output elsewhere"
             : "the command left a process running with its stdout open, which was killed; have "
               "the command `wait` for it, or send its output elsewhere";
}

v1::Ack RunCommand(const Guardian& guardian, const v1::Grant& grant, const std::stop_token& stop,
                   std::vector<std::string> environment) {
  const v1::JobSpec& job = grant.job();
  environment.insert(environment.end(),
                     {fmt::format("WEIR_JOB_ID={}", grant.job_id()), "WEIR_TYPE=" + job.type(),
                      "WEIR_KEY=" + job.key(), fmt::format("WEIR_ATTEMPT={}", grant.attempt()),
                      fmt::format("WEIR_FENCE={}", grant.token())});
  const Fd input = FileOf(job.has_json() ? job.json() : job.raw());
  Pipe output;
  Pipe errors;
  if (!input || !output.in || !errors.in)
    return Fail(MessageOf(SystemError("cannot start the command")));
  const absl::StatusOr<Run> run =
      guardian.Spawn(environment, {input.get(), output.out.get(), errors.out.get()});
  if (!run.ok()) return Fail(MessageOf(run.status()));
  output.out = Fd();
  errors.out = Fd();

  const std::stop_callback on_stop(stop, [&] { run->Stop(); });
  bool oversized = false;
  for (bool ended = false, reading = true; !ended || reading;) {
    std::array<pollfd, 3> fds = {
        {{run->fd(), POLLIN, 0}, {output.in.get(), POLLIN, 0}, {errors.in.get(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), -1);
    ended = fds[0].revents != 0;
    reading = output.ReadSome();
    reading = errors.ReadSome() || reading;
    errors.text.erase(0, errors.text.size() - std::min(errors.text.size(), kStderrTailBytes));
    if (output.text.size() <= kMaxResultBytes) continue;
    output.text.clear();
    if (!std::exchange(oversized, true)) run->Stop();
  }
  const End end = run->Wait();
  v1::Ack ack = AckOfStatus(end.status, std::string(absl::StripAsciiWhitespace(errors.text)));
  if (oversized) {
    return Reject(
        fmt::format("result: the command wrote over the limit of {} bytes to stdout; have "
                    "it write large output to a file",
                    kMaxResultBytes));
  }
  if (end.output == End::kCut) return Fail(DoubtAbout(end.output));
  if (end.output == End::kLeftOpen) {
    Log(Level::kWarn, "the result may be short",
        {{"job", grant.job_id()}, {"cause", DoubtAbout(end.output)}});
  }
  ack.set_result(std::move(output.text));
  return ack;
}

}  // namespace weir
