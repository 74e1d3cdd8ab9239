#include "worker/exec/control.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "common/client/values.h"
#include "common/config.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/exec/packet.h"
#include "worker/grant_values.h"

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

Control::Control(const Delivery& delivery)
    : delivery_(delivery),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  if (AtAddress(bind, listener_, name_) != 0 || listen(fd(), SOMAXCONN) != 0) listener_ = Fd();
  if (delivery.grant.has_checkpoint()) checkpoint_ = delivery.grant.checkpoint();
  if (HasLargeCheckpoint(delivery.grant)) large_checkpoint_ = {delivery.grant.checkpoint_blobs(0)};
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
  response.set_error(ToUtf8(MessageOf(Answer(request, response, value))));
  if (error_.empty()) error_ = response.error();
  SendAll(peer, response.SerializeAsString(), value.file());
}

absl::Status Control::Answer(local::Request& request, local::Response& response, Spool& value) {
  RunningJob& job = delivery_.job;
  Spool given = std::exchange(value, {});
  switch (request.kind_case()) {
    case local::Request::kProgress:
      job.Progress(request.progress().done(), request.progress().total(),
                   request.progress().message());
      break;
    case local::Request::kSaveCheckpoint:
      return SaveCheckpoint(request.save_checkpoint(), std::move(given));
    case local::Request::kReadCheckpoint:
      if (checkpoint_) response.set_checkpoint(*checkpoint_);
      if (large_checkpoint_.empty()) break;
      WEIR_RETURN_IF_ERROR(Download("checkpoint", large_checkpoint_[0], value));
      response.set_checkpoint(value.bytes());
      break;
    case local::Request::kUsed:
      job.Used(request.used().pool(), request.used().weight());
      break;
    case local::Request::kSpawn:
      if (given.file() && !request.spawn().jobs().empty()) {
        v1::JobSpec& child = *request.mutable_spawn()->mutable_jobs()->rbegin();
        WEIR_ASSIGN_OR_RETURN(v1::Blob blob, Upload("payload", std::move(given)));
        blob.set_json(child.has_json());
        *child.mutable_blob() = std::move(blob);
      }
      return AddToWait(request.spawn(), /*sleep=*/false);
    case local::Request::kSleep:
      return AddToWait(request.sleep(), /*sleep=*/true);
    case local::Request::kResults:
      return ReadOutcomes(request.results(), response, value);
    case local::Request::kError:
      return absl::AbortedError(request.error());
    default:
      return absl::AbortedError("a request was cut short");
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Blob> Control::Upload(const char* what, Spool value) {
  absl::StatusOr<v1::Blob> blob = value.Upload(delivery_.job.client(), delivery_.job.transfer());
  if (blob.ok()) return blob;
  absl::Status error = ErrorAt(what, blob.status());
  if (absl::IsOutOfRange(error)) too_large_ = MessageOf(error);
  return error;
}

absl::Status Control::Download(const char* what, const v1::Blob& blob, Spool& value) const {
  absl::StatusOr<Spool> read = Spool::Download(delivery_.job.client(), delivery_.grant.job_id(),
                                               blob, delivery_.job.transfer());
  WEIR_RETURN_IF_ERROR(At(what, read.status()));
  value = *std::move(read);
  return absl::OkStatus();
}

absl::Status Control::SaveCheckpoint(const std::string& bytes, Spool value) {
  std::vector<v1::Blob> large;
  if (value.file()) {
    WEIR_ASSIGN_OR_RETURN(large.emplace_back(), Upload("checkpoint", std::move(value)));
  }
  WEIR_RETURN_IF_ERROR(delivery_.save_checkpoint(bytes, large));
  checkpoint_ = bytes;
  large_checkpoint_ = std::move(large);
  return absl::OkStatus();
}

absl::Status Control::ReadOutcomes(const v1::ListOutcomesRequest& wanted, local::Response& response,
                                   Spool& value) const {
  const v1::Grant& grant = delivery_.grant;
  if (wanted.has_wait() && !grant.batch().empty()) {
    return Invalid("a job in a batch can't read outcomes");
  }
  if (wanted.has_wait() ? grant.job().after().empty() : !grant.has_outcomes())
    return absl::OkStatus();
  v1::Outcomes& outcomes = *response.mutable_outcomes();
  if (!wanted.has_wait() && std::cmp_less(wanted.position(), grant.outcomes().page_size())) {
    outcomes = grant.outcomes();
    outcomes.mutable_page()->DeleteSubrange(0, static_cast<int>(wanted.position()));
  } else {
    WEIR_ASSIGN_OR_RETURN(outcomes, delivery_.job.ListOutcomes(wanted));
  }
  auto& page = *outcomes.mutable_page();
  const auto large = std::find_if(page.begin(), page.end(),
                                  [](const v1::Outcome& each) { return each.has_result_blob(); });
  if (large == page.end()) return absl::OkStatus();
  WEIR_RETURN_IF_ERROR(Download("result", large->result_blob(), value));
  large->set_result(value.bytes());
  ShortenPage(outcomes, static_cast<int>(large - page.begin()) + 1);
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
  if (!too_large_.empty()) ack = Reject(too_large_);
  if (ack.ending() != v1::Attempt::SUCCEEDED) return;
  if (!error_.empty()) {
    ack = Fail("weir job: " + error_);
  } else if (wait_) {
    if (!sleeps_ && wait_->jobs().empty()) wait_->clear_timeout();  // That would be a sleep.
    ack.set_ending(v1::Attempt::WAITING);
    *ack.mutable_wait() = *std::move(wait_);
  }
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
