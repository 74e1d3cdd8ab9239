#include "coordinator/core/report/listings.h"

#include "absl/strings/numbers.h"
#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/lifecycle/describe.h"

namespace weir::core {
namespace {

// Collects one page of a listing, from the candidates that it is shown.
class Listing {
 public:
  Listing(const Context& context, const v1::ListRequest& request)
      : c_(context),
        filter_(request.filter()),
        size_(request.page_size() == 0 ? kDefaultPageSize : request.page_size()) {}

  // Returns whether to go on. `possible` is false if the caller already knows that it won't match.
  bool Consider(uint64_t id, bool possible) {
    work_ += possible ? kReadCost : 1;
    if (std::cmp_equal(response_.jobs_size(), size_) || work_ > kReadCost * kMaxScanRows ||
        read_ > kMaxScanBytes || written_ > kResponseBytes) {
      response_.set_next_page_token(std::to_string(id + 1));
      return false;
    }
    if (!possible) return true;
    v1::Job job = *Describe(c_, id, Detail::kPayload);
    read_ += job.ByteSizeLong();
    if ((filter_.type().empty() || filter_.type() == job.spec().type()) &&
        (filter_.key().empty() || filter_.key() == job.spec().key()) &&
        (filter_.state() == v1::Job::STATE_UNSPECIFIED || filter_.state() == job.state())) {
      Summarize(job);
      written_ += job.ByteSizeLong();
      *response_.add_jobs() = std::move(job);
    }
    return true;
  }

  v1::ListResponse Take() { return std::move(response_); }

 private:
  // How many jobs can be skipped in memory in the time that it takes to read one.
  static constexpr size_t kReadCost = 100;

  const Context& c_;
  const v1::Filter& filter_;
  const uint32_t size_;
  v1::ListResponse response_;
  size_t work_ = 0;
  size_t read_ = 0;
  size_t written_ = 0;
};

}  // namespace

absl::StatusOr<v1::GetResponse> Read(const Context& c, const v1::GetRequest& request) {
  v1::GetResponse response;
  WEIR_ASSIGN_OR_RETURN(*response.mutable_job(), Describe(c, request.id(), Detail::kPayload));
  auto& above = *response.mutable_job()->mutable_awaited_by();
  size_t edges = 0;
  c.waits.VisitWaiting(request.id(), [&](uint64_t id) {
    if (std::ranges::count(above, id) == 0) above.Add(id);
    return ++edges < kMaxShown;
  });
  return response;
}

absl::StatusOr<v1::ListResponse> Read(const Context& c, const v1::ListRequest& request) {
  if (request.page_size() > kMaxPageSize) {
    return Invalid("page_size: {} is over the limit of {}", request.page_size(), kMaxPageSize);
  }
  uint64_t below = UINT64_MAX;
  if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &below)) {
    return Invalid("page_token: {} is not from a previous page", Quote(request.page_token()));
  }
  const v1::Filter& filter = request.filter();
  const v1::Job::State state = filter.state();
  Listing page(c, request);
  if (state == v1::Job::STATE_UNSPECIFIED || IsFinished(state)) {
    c.jobs.VisitStoredBelow(below, IsFinished(state) ? std::optional(state) : std::nullopt,
                            [&](uint64_t id) { return page.Consider(id, true); });
    return page.Take();
  }
  for (auto next = c.jobs.all().lower_bound(below); next != c.jobs.all().begin();) {
    const Job& job = *(--next)->second;
    const bool of_type = filter.type().empty() || filter.type() == job.type().name();
    if (!page.Consider(job.id(), of_type && job.State() == state)) break;
  }
  return page.Take();
}

absl::StatusOr<v1::ListKeysResponse> Read(const Context& c, const v1::ListKeysRequest& request) {
  WEIR_RETURN_IF_ERROR(At("type", CheckName(request.type())));
  v1::ListKeysResponse response;
  size_t bytes = 0;
  const auto add = [&](std::string name, KeyMemory memory) {
    if (bytes > kResponseBytes / 2) {
      response.set_next_page_token(std::move(name));
      return false;
    }
    constexpr size_t kOtherBytes = 40;  // About what else there is to read and to send.
    bytes += name.size() + memory.version.size() + memory.memo.size() + kOtherBytes;
    if (memory.job_id == 0) return true;
    v1::ListKeysResponse::Key& key = *response.add_keys();
    key.set_key(std::move(name));
    key.set_version(std::move(memory.version));
    key.set_job_id(memory.job_id);
    const Job* unfinished = c.jobs.Find(memory.job_id);
    key.set_state(unfinished == nullptr ? memory.state : unfinished->State());
    return true;
  };
  c.key_records.Visit(request.type(), SettingsOfType(*c.config, request.type()), request.prefix(),
                      request.page_token(), add);
  return response;
}

}  // namespace weir::core
