#include "worker/exec/control.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>

#include "common/config.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

constexpr size_t kIdBytes = 32;  // Of what NewInstance returns.

// For bind or connect.
int AtAddress(decltype(connect) call, const Fd& socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("weir-job-" + name).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

bool SendAll(const Fd& socket, std::string_view bytes) {
  for (ssize_t sent = 0; !bytes.empty(); bytes.remove_prefix(sent)) {
    sent = TEMP_FAILURE_RETRY(send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
  }
  return true;
}

// Until the other end has finished, or `most` bytes have come.
std::string ReceiveUpTo(const Fd& socket, size_t most) {
  std::string bytes;
  for (std::array<char, 16 * kKiB> piece; bytes.size() < most;) {
    const size_t wanted = std::min(piece.size(), most - bytes.size());
    const ssize_t size = TEMP_FAILURE_RETRY(recv(socket.get(), piece.data(), wanted, 0));
    if (size <= 0) break;
    bytes.append(piece.data(), size);
  }
  return bytes;
}

}  // namespace

Control::Control(const Delivery& delivery)
    : delivery_(delivery),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  if (AtAddress(bind, listener_, name_) != 0 || listen(fd(), SOMAXCONN) != 0) listener_ = Fd();
  if (delivery.grant.has_checkpoint()) checkpoint_ = delivery.grant.checkpoint();
}

void Control::Serve() {
  const Fd peer(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
  const timeval patience{.tv_sec = kLocalCallTimeout.count()};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(peer.get(), SOL_SOCKET, option, &patience, sizeof patience);
  }
  if (ReceiveUpTo(peer, kIdBytes) != secret_) return;
  local::Request request;
  local::Response response;
  if (!request.ParseFromString(ReceiveUpTo(peer, 2 * kMaxChildrenBytes))) request.Clear();
  response.set_error(ToUtf8(MessageOf(Answer(request, response))));
  if (error_.empty()) error_ = response.error();
  SendAll(peer, response.SerializeAsString());
}

absl::Status Control::Answer(const local::Request& request, local::Response& response) {
  RunningJob& job = delivery_.job;
  const v1::Grant& grant = delivery_.grant;
  switch (request.kind_case()) {
    case local::Request::kProgress:
      job.Progress(request.progress().done(), request.progress().total(),
                   request.progress().message());
      break;
    case local::Request::kSaveCheckpoint:
      WEIR_RETURN_IF_ERROR(delivery_.save_checkpoint(request.save_checkpoint()));
      checkpoint_ = request.save_checkpoint();
      break;
    case local::Request::kReadCheckpoint:
      if (checkpoint_) response.set_checkpoint(*checkpoint_);
      break;
    case local::Request::kUsed:
      job.Used(request.used().pool(), request.used().weight());
      break;
    case local::Request::kSpawn:
      return AddToWait(request.spawn(), /*sleep=*/false);
    case local::Request::kSleep:
      return AddToWait(request.sleep(), /*sleep=*/true);
    case local::Request::kResults: {
      const v1::ListOutcomesRequest& wanted = request.results();
      if (wanted.has_wait() && !grant.batch().empty()) {
        return Invalid("a job in a batch can't read outcomes");
      }
      if (wanted.has_wait() ? grant.job().after().empty() : !grant.has_outcomes()) break;
      if (!wanted.has_wait() && wanted.position() < grant.outcomes().next_position()) {
        *response.mutable_outcomes() = grant.outcomes();
        break;
      }
      WEIR_ASSIGN_OR_RETURN(*response.mutable_outcomes(), job.ListOutcomes(wanted));
      break;
    }
    case local::Request::kError:
      return absl::AbortedError(request.error());
    default:
      return absl::AbortedError("a request was cut short");
  }
  return absl::OkStatus();
}

absl::Status Control::AddToWait(const v1::Children& more, bool sleep) {
  if (!delivery_.grant.batch().empty()) return Invalid("a job in a batch can't wait");
  if (wait_ && sleep != sleeps_) {
    return Invalid("one run can't both sleep and spawn; to limit a wait, use spawn --within");
  }
  sleeps_ = sleep;
  if (!wait_) wait_.emplace();
  wait_bytes_ += more.ByteSizeLong();
  if (std::cmp_greater(wait_->jobs_size() + more.jobs_size(), kMaxChildren) ||
      wait_bytes_ > kMaxChildrenBytes) {
    return Invalid("a wait takes at most {} children and {} bytes", kMaxChildren,
                   kMaxChildrenBytes);
  }
  wait_->MergeFrom(more);
  if (more.has_timeout()) *wait_->mutable_timeout() = more.timeout();
  return absl::OkStatus();
}

void Control::Amend(v1::Ack& ack) {
  if (ack.ending() != v1::Attempt::SUCCEEDED) return;
  if (!error_.empty()) {
    ack = Fail("weir job: " + error_);
  } else if (wait_) {
    if (!sleeps_ && wait_->jobs().empty()) wait_->clear_timeout();  // That would be a sleep.
    ack.set_ending(v1::Attempt::WAITING);
    *ack.mutable_wait() = *std::move(wait_);
  }
}

absl::StatusOr<local::Response> AskWorker(const local::Request& request) {
  const std::string variable = ProcessEnvironment("WEIR_JOB").value_or("");
  if (variable.size() != 2 * kIdBytes) {
    return Invalid(
        "this is for use inside a command that `weir worker` runs, where WEIR_JOB is set");
  }
  const Fd worker(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (AtAddress(connect, worker, variable.substr(0, kIdBytes)) != 0 ||
      !SendAll(worker, variable.substr(kIdBytes) + request.SerializeAsString())) {
    return SystemError("cannot reach this job's worker");
  }
  shutdown(worker.get(), SHUT_WR);
  local::Response response;
  if (!response.ParseFromString(ReceiveUpTo(worker, SIZE_MAX)) || !response.has_error()) {
    return absl::AbortedError("this job's worker did not answer");
  }
  if (!response.error().empty()) return absl::AbortedError(response.error());
  return response;
}

}  // namespace weir
