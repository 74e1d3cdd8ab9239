#include "worker/grant_values.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/client/values.h"
#include "common/status.h"

namespace weir {

bool HasBlobs(const v1::Grant& grant) {
  return grant.job().has_blob() || HasLargeCheckpoint(grant) ||
         std::ranges::any_of(grant.outcomes().page(), &v1::Outcome::has_result_blob) ||
         std::ranges::any_of(grant.batch(), HasBlobs);
}

bool HasLargeCheckpoint(const v1::Grant& grant) {
  return !grant.checkpoint_blobs().empty() && grant.checkpoint().empty();
}

absl::Status DownloadCheckpoint(const Client& client, v1::Grant& grant, const Transfer& transfer) {
  if (!HasLargeCheckpoint(grant)) return absl::OkStatus();
  absl::StatusOr<std::string> bytes =
      client.Download(grant.job_id(), grant.checkpoint_blobs(0), transfer);
  WEIR_RETURN_IF_ERROR(At("checkpoint", bytes.status()));
  grant.set_checkpoint(*std::move(bytes));
  grant.mutable_checkpoint_blobs()->DeleteSubrange(0, 1);
  return absl::OkStatus();
}

absl::Status DownloadValues(const Client& client, v1::Grant& grant, const Transfer& transfer) {
  for (v1::Grant& each : *grant.mutable_batch()) {
    WEIR_RETURN_IF_ERROR(DownloadValues(client, each, transfer));
  }
  if (grant.has_job()) {
    WEIR_RETURN_IF_ERROR(DownloadPayload(client, grant.job_id(), *grant.mutable_job(), transfer));
  }
  WEIR_RETURN_IF_ERROR(DownloadCheckpoint(client, grant, transfer));
  if (!grant.has_outcomes()) return absl::OkStatus();
  return DownloadResults(client, grant.job_id(), *grant.mutable_outcomes(), transfer);
}

v1::Ack AckOfUnstored(const absl::Status& status) {
  const bool lasting = absl::IsInvalidArgument(status) || absl::IsOutOfRange(status);
  return lasting ? Reject(MessageOf(status)) : Fail(MessageOf(status));
}

}  // namespace weir
