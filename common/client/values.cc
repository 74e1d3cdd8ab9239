#include "common/client/values.h"

#include <string>
#include <utility>

#include "common/canonical_json.h"
#include "common/spec.h"
#include "common/status.h"

namespace weir {
namespace {

constexpr uint64_t kPageBlobBytes = 32 * kMiB;

template <typename Message>
absl::Status DownloadResultOf(const Client& client, uint64_t job_id, Message& message,
                              const Transfer& transfer) {
  if (!message.has_result_blob()) return absl::OkStatus();
  absl::StatusOr<std::string> bytes = client.Download(job_id, message.result_blob(), transfer);
  WEIR_RETURN_IF_ERROR(At("result", bytes.status()));
  message.set_result(*std::move(bytes));
  message.clear_result_blob();
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckAndUpload(const Client& client, v1::JobSpec& job, const Transfer& transfer) {
  if (!HasLargePayload(job)) return CheckSpec(job);
  const bool json = job.has_json();
  const std::string bytes = std::exchange(json ? *job.mutable_json() : *job.mutable_raw(), {});
  WEIR_RETURN_IF_ERROR(CheckSpec(job));
  // The coordinator does not look into it.
  if (json) {
    WEIR_RETURN_IF_ERROR(At("payload", CanonicalJson(bytes).status()));
  }
  absl::StatusOr<v1::Blob> blob = client.Upload(bytes, transfer);
  WEIR_RETURN_IF_ERROR(At("payload", blob.status()));
  blob->set_json(json);
  *job.mutable_blob() = *std::move(blob);
  return absl::OkStatus();
}

absl::Status DownloadPayload(const Client& client, uint64_t job_id, v1::JobSpec& job,
                             const Transfer& transfer) {
  if (!job.has_blob()) return absl::OkStatus();
  absl::StatusOr<std::string> bytes = client.Download(job_id, job.blob(), transfer);
  WEIR_RETURN_IF_ERROR(At("payload", bytes.status()));
  job.blob().json() ? job.set_json(*std::move(bytes)) : job.set_raw(*std::move(bytes));
  return absl::OkStatus();
}

absl::Status DownloadResult(const Client& client, v1::Job& job, const Transfer& transfer) {
  return DownloadResultOf(client, job.id(), job, transfer);
}

absl::Status DownloadResults(const Client& client, uint64_t job_id, v1::Outcomes& outcomes,
                             const Transfer& transfer) {
  uint64_t bytes = 0;
  for (int i = 0; i < outcomes.page_size(); ++i) {
    bytes += outcomes.page(i).result_blob().size();
    WEIR_RETURN_IF_ERROR(DownloadResultOf(client, job_id, *outcomes.mutable_page(i), transfer));
    if (bytes >= kPageBlobBytes) ShortenPage(outcomes, i + 1);
  }
  return absl::OkStatus();
}

void ShortenPage(v1::Outcomes& outcomes, int count) {
  const int rest = outcomes.page_size() - count;
  outcomes.mutable_page()->DeleteSubrange(count, rest);
  outcomes.set_next_position(outcomes.next_position() - rest);
}

}  // namespace weir
