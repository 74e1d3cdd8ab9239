#include "coordinator/http/download.h"

#include <chrono>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/client/channel.h"
#include "common/limits.h"
#include "common/status.h"
#include "coordinator/cluster/replica.h"
#include "weir/v1/blobs.grpc.pb.h"

namespace weir::http {
namespace {

// A standby's call to the leader.
class Relay {
 public:
  Relay(const Endpoint& leader, const v1::DownloadRequest& request)
      : stub_(NewChannel(leader, /*large=*/true)) {
    AddApiKey(leader, context_);
    context_.set_deadline(std::chrono::system_clock::now() + std::chrono::hours(1));
    reader_ = stub_.Download(&context_, request);
  }
  ~Relay() { context_.TryCancel(); }

  absl::StatusOr<std::string> Next() {
    v1::DownloadResponse part;
    if (reader_->Read(&part)) return std::move(*part.mutable_data());
    WEIR_RETURN_IF_ERROR(FromGrpc(reader_->Finish()));
    return "";
  }

 private:
  v1::Blobs::Stub stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<v1::DownloadResponse>> reader_;
};

// Its size is not known.
absl::StatusOr<api::Download> ThroughLeader(const api::CurrentTerm& current,
                                            const v1::DownloadRequest& request,
                                            const std::string& key) {
  if (current.replica == nullptr) return loop::StoppingError();
  WEIR_ASSIGN_OR_RETURN(Endpoint leader, current.replica->LeaderEndpoint());
  leader.api_key = key;
  WEIR_RETURN_IF_ERROR(CheckEndpoint(leader));
  return api::Download{.next =
                           std::bind_front(&Relay::Next, std::make_shared<Relay>(leader, request))};
}

}  // namespace

absl::StatusOr<WebResponse> DownloadBlob(api::CurrentTerm& current, const std::string& path,
                                         const std::string& key) {
  WEIR_ASSIGN_OR_RETURN(
      const api::Access access,
      current.keys.Authorize(key, api::FindMethod("/weir.v1.Blobs/Download")->roles));
  const std::vector<std::string> parts = absl::StrSplit(path, '/', absl::SkipEmpty());
  uint64_t job_id = 0;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &job_id) ||
      parts[2].find_first_not_of("0123456789abcdef") != std::string::npos) {
    return Invalid("the path must be /blobs/JOB_ID/BLOB_ID");
  }
  v1::DownloadRequest request;
  request.set_job_id(job_id);
  request.set_id(parts[2]);
  const auto start = [&](api::Api* api) {
    return api != nullptr ? api->transfers.StartDownload({access.key}, request)
                          : ThroughLeader(current, request, key);
  };
  WEIR_ASSIGN_OR_RETURN(const api::Download download, current.With(start));

  WebResponse response{.type = "application/octet-stream"};
  response.headers.emplace_back(
      "Content-Disposition", fmt::format("attachment; filename=\"job-{}-{}\"", job_id, parts[2]));
  WEIR_ASSIGN_OR_RETURN(response.body, download.next());
  if (response.body.empty()) return response;
  if (download.size > 0) response.length = download.size;
  response.more = [download, given_at = SteadyNow()]() mutable -> absl::StatusOr<std::string> {
    if (SteadyNow() > given_at + kPatiencePerMiB) return absl::CancelledError();
    absl::StatusOr<std::string> piece = download.next();
    given_at = SteadyNow();
    return piece;
  };
  return response;
}

}  // namespace weir::http
