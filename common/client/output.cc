// Reading a job's output.
#include <stop_token>
#include <string>
#include <thread>

#include "common/client/invoke.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "weir/client.h"

namespace weir {

std::string CursorAfter(const v1::Emitted& emitted, int index) {
  return fmt::format("{}-{}", emitted.token(), emitted.first() + index + 1);
}

absl::Status Client::ReadOutput(v1::ReadOutputRequest request,
                                const std::function<bool(const v1::ReadOutputResponse&)>& visit,
                                const std::stop_token& stop) const {
  WEIR_RETURN_IF_ERROR(At("cursor", CheckText(request.cursor(), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(connection_->Reach(Deadline::max()));
  for (; !stop.stop_requested(); std::this_thread::sleep_for(kWatchAgainAfter)) {
    if (absl::IsUnavailable(connection_->Connect(Deadline::max()))) continue;
    grpc::ClientContext context;
    AddApiKey(connection_->endpoint, context);
    const std::stop_callback on_stop(stop, [&] { context.TryCancel(); });
    const auto stream = connection_->stubs()->jobs->ReadOutput(&context, request);
    bool done = false;
    for (v1::ReadOutputResponse response; !done && stream->Read(&response);) {
      if (response.restarted()) request.clear_cursor();
      for (const v1::Emitted& emitted : response.output()) {
        if (!emitted.chunks().empty())
          request.set_cursor(CursorAfter(emitted, emitted.chunks_size() - 1));
      }
      done = !visit(response) || response.state() != v1::Job::STATE_UNSPECIFIED;
    }
    if (done) context.TryCancel();
    absl::Status status = Explained(connection_->endpoint, stream->Finish());
    if (done) return absl::OkStatus();
    if (!absl::IsUnavailable(status)) return status;
  }
  return absl::CancelledError("the read was stopped");
}

absl::StatusOr<v1::GetOutputUrlResponse> Client::GetOutputUrl(uint64_t id,
                                                              Timeout valid_for) const {
  v1::GetOutputUrlRequest request;
  request.set_id(id);
  if (valid_for) *request.mutable_valid_for() = ToProto(Duration(*valid_for));
  return Invoke(*connection_, &v1::Jobs::Stub::GetOutputUrl, request);
}

}  // namespace weir
