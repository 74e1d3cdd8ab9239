#include <algorithm>
#include <set>
#include <thread>

#include "common/client/channel.h"
#include "common/spec.h"
#include "common/status.h"

namespace weir {

absl::Status Client::Watch(v1::WatchRequest request,
                           const std::function<bool(const v1::WatchResponse&)>& visit) const {
  WEIR_RETURN_IF_ERROR(connection_->Connect(std::chrono::system_clock::time_point::max()));
  std::set<uint64_t> unfinished(request.ids().begin(), request.ids().end());
  for (;; std::this_thread::sleep_for(kWatchAgainAfter)) {
    grpc::ClientContext context;
    context.set_wait_for_ready(true);
    AddApiKey(connection_->endpoint, context);
    const auto stream = connection_->jobs->Watch(&context);
    request.mutable_ids()->Assign(unfinished.begin(), unfinished.end());
    stream->WriteLast(request, {});
    bool wanted = true;
    for (v1::WatchResponse response; wanted && stream->Read(&response);) {
      request.set_cursor(response.cursor());
      for (const v1::Event& event : response.events()) {
        if (!event.has_job() || IsFinished(event.job().state())) unfinished.erase(event.id());
      }
      wanted = visit(response);
    }
    if (!wanted) context.TryCancel();
    absl::Status status = Explained(connection_->endpoint, stream->Finish());
    if (!wanted) return absl::OkStatus();
    if (!absl::IsUnavailable(status)) return status;
  }
}

}  // namespace weir
