// Swapping the large values in a message for references, and back. What is small is left alone.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "common/limits.h"
#include "weir/client.h"

namespace weir {

inline bool HasLargePayload(const v1::JobSpec& job) {
  return job.json().size() + job.raw().size() > kMaxPayloadBytes;
}

// Checks the job as CheckSpec does, and then uploads its payload. A job that fails loses that.
absl::Status CheckAndUpload(const Client& client, v1::JobSpec& job, const Transfer& transfer);

absl::Status DownloadPayload(const Client& client, uint64_t job_id, v1::JobSpec& job,
                             const Transfer& transfer);
absl::Status DownloadResult(const Client& client, v1::Job& job, const Transfer& transfer);
// Of the job that waited. It shortens a page whose results would take too much memory.
absl::Status DownloadResults(const Client& client, uint64_t job_id, v1::Outcomes& outcomes,
                             const Transfer& transfer);

// Leaves all but the first `count` for the next page.
void ShortenPage(v1::Outcomes& outcomes, int count);

}  // namespace weir
