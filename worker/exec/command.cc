#include "worker/exec/command.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <sysexits.h>

#include <cstring>

#include "absl/strings/ascii.h"
#include "common/ack.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/exec/control.h"
#include "worker/exec/result_buffer.h"
#include "worker/grant_values.h"

namespace weir {
namespace {

// A file rather than a pipe, so that a command is free not to read it.
Fd FileOf(const Spool& input) {
  if (input.file()) return Fd(fcntl(input.file().get(), F_DUPFD_CLOEXEC, 0));
  const std::string& bytes = input.bytes();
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
    std::array<char, 64 * kKiB> buffer;
    const ssize_t size = in ? read(in.get(), buffer.data(), buffer.size()) : -1;
    if (size == 0) in = Fd();
    if (size > 0) text.append(buffer.data(), size);
    return size > 0;
  }

  Fd in;
  Fd out;
  std::string text;
};

// Passes on a command's stderr in whole lines, and keeps its end for the error.
class Stderr {
 public:
  explicit Stderr(RunningJob& job) : job_(job) {}

  void Add(const std::string& text) {
    tail_ += text;
    tail_.erase(0, tail_.size() - std::min(tail_.size(), kStderrTailBytes));
    line_ += text;
    const size_t whole = line_.rfind('\n') + 1;
    if (whole > 0) job_.Log(std::string_view(line_).substr(0, whole));
    line_.erase(0, whole);
    if (line_.size() > kMaxErrorBytes) Flush();
  }
  void Flush() {
    if (!line_.empty()) job_.Log(std::exchange(line_, ""));
  }
  std::string tail() const { return std::string(absl::StripAsciiWhitespace(tail_)); }

 private:
  RunningJob& job_;
  std::string line_;
  std::string tail_;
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

v1::Ack RunCommand(const Guardian& guardian, const Delivery& delivery,
                   std::vector<std::string> environment) {
  JobCalls calls(delivery);
  Control control(calls);
  environment.push_back(control.Variable());
  const Fd input = FileOf(delivery.input);
  Pipe output;
  Pipe errors;
  if (control.fd() < 0 || !input || !output.in || !errors.in)
    return Fail(MessageOf(SystemError("cannot start the command")));
  const absl::StatusOr<Run> run =
      guardian.Spawn(environment, {input.get(), output.out.get(), errors.out.get()});
  if (!run.ok()) return Fail(MessageOf(run.status()));
  output.out = Fd();
  errors.out = Fd();

  const std::stop_callback on_stop(delivery.job.stop(), [&] { run->Stop(); });
  Stderr log(delivery.job);
  ResultBuffer result(delivery);
  for (bool ended = false, reading = true; !ended || reading;) {
    std::array<pollfd, 4> fds = {{{run->fd(), POLLIN, 0},
                                  {output.in.get(), POLLIN, 0},
                                  {errors.in.get(), POLLIN, 0},
                                  {control.fd(), POLLIN, 0}}};
    poll(fds.data(), fds.size(), -1);
    ended = fds[0].revents != 0;
    if (fds[3].revents != 0 && !ended) control.Serve();
    reading = output.ReadSome();
    reading = errors.ReadSome() || reading;
    log.Add(std::exchange(errors.text, ""));
    if (result.status().ok() && !result.Add(output.text).ok()) run->Stop();
    output.text.clear();
  }
  const End end = run->Wait();
  log.Flush();
  v1::Ack ack = AckOfStatus(end.status, log.tail());
  if (!result.status().ok()) return AckOfUnstored(result.status());
  if (end.output == End::kCut) return Fail(DoubtAbout(end.output));
  if (end.output == End::kLeftOpen) {
    Log(Level::kWarn, "the result may be short",
        {{"job", FirstJobOf(delivery.grant).job_id()}, {"cause", DoubtAbout(end.output)}});
  }
  calls.Amend(ack);
  if (ack.ending() != v1::Attempt::SUCCEEDED) return ack;
  const absl::Status stored = result.MoveTo(ack);
  return stored.ok() ? std::move(ack) : AckOfUnstored(stored);
}

}  // namespace weir
