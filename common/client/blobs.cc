// The calls of the service Blobs.
#include <grpc/grpc.h>

#include <algorithm>
#include <mutex>
#include <thread>

#include "absl/functional/function_ref.h"
#include "common/client/invoke.h"
#include "common/client/values.h"
#include "common/limits.h"
#include "common/status.h"
#include "weir/client.h"
#include "weir/v1/blobs.grpc.pb.h"

namespace weir {
namespace {

constexpr std::chrono::milliseconds kRepeatTransferAfter{200};

// Makes the call, and repeats it as `transfer` says.
absl::Status RunTransfer(const auto& connection, const Transfer& transfer,
                         absl::FunctionRef<absl::Status(grpc::ClientContext&)> call) {
  const Deadline deadline = DeadlineAfter(transfer.timeout);
  Deadline leader_due = Deadline::max();
  for (int tries = 0; !transfer.stop.stop_requested();) {
    // Connecting can't be stopped, so it is short if it will be repeated anyway.
    absl::Status status = connection.Connect(transfer.waits ? Deadline() : deadline);
    if (status.ok()) {
      ++tries;
      grpc::ClientContext context;
      context.set_deadline(deadline);
      AddApiKey(connection.endpoint, context);
      const std::stop_callback on_stop(transfer.stop, [&] { context.TryCancel(); });
      status = call(context);
    }
    if (!absl::IsUnavailable(status)) return status;
    const bool fails_over = connection.FailsOver();
    leader_due = std::min(leader_due, DeadlineAfter(kFailoverPatience));
    const Deadline now = std::chrono::system_clock::now();
    const bool again =
        (fails_over && now < leader_due) || (transfer.waits && tries < kMaxTransferTries);
    if (!again || now >= deadline) return status;
    std::this_thread::sleep_for(fails_over ? kTryReplicasEvery : kRepeatTransferAfter);
  }
  return absl::CancelledError("the transfer was stopped");
}

}  // namespace

absl::StatusOr<v1::Blob> Client::Upload(uint64_t size, const ReadPart& read,
                                        const Transfer& transfer) const {
  // After a write that had to wait, gRPC takes up to 10 s to shut down, so it is kept from that.
  static std::once_flag kept;
  std::call_once(kept, grpc_init);
  const Connection& connection = connection_->Large();
  v1::UploadResponse response;
  WEIR_RETURN_IF_ERROR(RunTransfer(connection, transfer, [&](grpc::ClientContext& context) {
    const auto writer =
        v1::Blobs::NewStub(connection.stubs()->channel)->Upload(&context, &response);
    v1::UploadRequest request;
    request.set_size(size);
    absl::Status status;
    uint64_t offset = 0;
    do {
      std::string& part = *request.mutable_data();
      part.resize(std::min<uint64_t>(size - offset, kMaxBlobPartBytes));
      status = read(offset, part);
      if (!status.ok() || !writer->Write(request)) break;
      request.clear_size();
      offset += part.size();
    } while (offset < size);
    status.ok() ? static_cast<void>(writer->WritesDone()) : context.TryCancel();
    status.Update(Explained(connection.endpoint, writer->Finish()));
    return status;
  }));
  return response.blob();
}

absl::StatusOr<v1::Blob> Client::Upload(std::string_view bytes, const Transfer& transfer) const {
  const auto read = [bytes](uint64_t offset, std::span<char> part) {
    bytes.copy(part.data(), part.size(), offset);
    return absl::OkStatus();
  };
  return Upload(bytes.size(), read, transfer);
}

absl::Status Client::CheckValueSize(uint64_t size, const Transfer& transfer) const {
  const Connection& connection = connection_->Large();
  // An upload with no bytes, which fails in any case and leaves nothing.
  absl::Status status = RunTransfer(connection, transfer, [&](grpc::ClientContext& context) {
    v1::UploadRequest request;
    request.set_size(size);
    v1::UploadResponse response;
    const auto writer =
        v1::Blobs::NewStub(connection.stubs()->channel)->Upload(&context, &response);
    writer->WriteLast(request, {});
    return Explained(connection.endpoint, writer->Finish());
  });
  const bool takes_none = absl::IsFailedPrecondition(status) || absl::IsUnimplemented(status);
  return takes_none || absl::IsOutOfRange(status) ? status : absl::OkStatus();
}

absl::Status Client::Download(uint64_t job_id, const v1::Blob& blob, const WritePart& write,
                              const Transfer& transfer) const {
  const Connection& connection = connection_->Large();
  v1::DownloadRequest request;
  request.set_job_id(job_id);
  request.set_id(blob.id());
  uint64_t written = 0;
  absl::Status taken;
  absl::Status status = RunTransfer(connection, transfer, [&](grpc::ClientContext& context) {
    const auto reader =
        v1::Blobs::NewStub(connection.stubs()->channel)->Download(&context, request);
    uint64_t known = written;  // A repeat starts from the beginning.
    for (v1::DownloadResponse next; taken.ok() && reader->Read(&next);) {
      const size_t skipped = std::min<uint64_t>(known, next.data().size());
      const std::string_view part = std::string_view(next.data()).substr(skipped);
      known -= skipped;
      written += part.size();
      if (!part.empty()) taken = write(part);
    }
    if (!taken.ok()) context.TryCancel();
    absl::Status ending = Explained(connection.endpoint, reader->Finish());
    return taken.ok() ? ending : absl::OkStatus();
  });
  WEIR_RETURN_IF_ERROR(taken);
  if (!status.ok() || written == blob.size()) return status;
  return Error(Code::kDataLoss, "the coordinator sent {} bytes of a value of {}", written,
               blob.size());
}

absl::StatusOr<std::string> Client::Download(uint64_t job_id, const v1::Blob& blob,
                                             const Transfer& transfer) const {
  std::string bytes;
  bytes.reserve(blob.size());
  const auto append = [&](std::string_view part) {
    bytes += part;
    return absl::OkStatus();
  };
  WEIR_RETURN_IF_ERROR(Download(job_id, blob, append, transfer));
  return bytes;
}

Client Client::WithReferences() const {
  Client copy = *this;
  copy.references_ = true;
  return copy;
}

}  // namespace weir
