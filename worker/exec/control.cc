#include "worker/exec/control.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "common/config.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/exec/packet.h"

namespace weir {
namespace {

constexpr size_t kIdBytes = 32;  // Of what NewInstance returns.

// For bind or connect.
int AtAddress(decltype(connect) call, const Fd& socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("weir-job-" + name).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

bool SendAll(const Fd& socket, std::string bytes, const Fd& file) {
  const std::array files = {file.get()};
  for (size_t sent = 0; sent < bytes.size();) {
    const ssize_t size = Packet<1>(std::span(bytes).subspan(sent))
                             .Send(socket.get(), file && sent == 0 ? &files : nullptr);
    if (size < 0) return false;
    sent += size;
  }
  return true;
}

// Until the other end has finished, or `most` bytes have come. It is empty if a file was lost.
std::string ReceiveUpTo(const Fd& socket, size_t most, Spool& value) {
  std::string bytes;
  for (std::array<char, 16 * kKiB> piece; bytes.size() < most;) {
    Packet<1> packet({piece.data(), std::min(piece.size(), most - bytes.size())});
    std::array files = {-1};
    const ssize_t size = packet.Receive(socket.get(), files);
    if (size <= 0) break;
    if (files[0] >= 0) value = Spool(Fd(files[0]));
    if (packet.LostFiles()) return "";
    bytes.append(piece.data(), size);
  }
  return bytes;
}

}  // namespace

Control::Control(JobCalls& calls)
    : calls_(calls), listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  if (AtAddress(bind, listener_, name_) != 0 || listen(fd(), SOMAXCONN) != 0) listener_ = Fd();
}

void Control::Serve() {
  const Fd peer(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
  const timeval patience{.tv_sec = kLocalCallTimeout.count()};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(peer.get(), SOL_SOCKET, option, &patience, sizeof patience);
  }
  Spool value;
  if (ReceiveUpTo(peer, kIdBytes, value) != secret_) return;
  local::Request request;
  local::Response response;
  if (!request.ParseFromString(ReceiveUpTo(peer, 2 * kMaxChildrenBytes, value))) request.Clear();
  response.set_error(ToUtf8(MessageOf(calls_.Answer(request, response, value))));
  SendAll(peer, response.SerializeAsString(), value.file());
}

absl::StatusOr<local::Response> AskWorker(const local::Request& request, Spool& value) {
  const std::string variable = ProcessEnvironment("WEIR_JOB").value_or("");
  if (variable.size() != 2 * kIdBytes) {
    return Invalid(
        "this is for use inside a command that `weir worker` runs, where WEIR_JOB is set");
  }
  const Fd worker(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (AtAddress(connect, worker, variable.substr(0, kIdBytes)) != 0 ||
      !SendAll(worker, variable.substr(kIdBytes) + request.SerializeAsString(), value.file())) {
    return SystemError("cannot reach this job's worker");
  }
  shutdown(worker.get(), SHUT_WR);
  value = {};
  local::Response response;
  if (!response.ParseFromString(ReceiveUpTo(worker, SIZE_MAX, value)) || !response.has_error()) {
    return absl::AbortedError("this job's worker did not answer");
  }
  if (!response.error().empty()) return absl::AbortedError(response.error());
  return response;
}

}  // namespace weir
