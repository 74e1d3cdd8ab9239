// Reading jobs, and acting on those that exist.
#include <algorithm>
#include <thread>

#include "common/client/invoke.h"
#include "common/client/values.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "weir/client.h"

namespace weir {
namespace {

using Jobs = v1::Jobs::Stub;

constexpr std::chrono::milliseconds kAskIfDeletedEvery{50};

template <typename Request>
Request ForJob(uint64_t id) {
  Request request;
  request.set_id(id);
  return request;
}

template <typename Request>
Request ForFilter(const v1::Filter& filter, const std::string& page_token = "") {
  Request request;
  *request.mutable_filter() = filter;
  request.set_page_token(page_token);
  return request;
}

template <typename Response>
absl::StatusOr<v1::Job> JobIn(absl::StatusOr<Response> response) {
  WEIR_RETURN_IF_ERROR(response.status());
  return std::move(*response->mutable_job());
}

absl::Status DeleteAll(const auto& connection, const v1::DeleteRequest& request,
                       const std::function<void(const v1::DeleteResponse&)>& done) {
  std::string last_token;
  return EachPage(connection, &Jobs::Delete, request, [&](const v1::DeleteResponse& page) {
    if (done) done(page);
    // Nothing is left but to wait for work to end.
    if (!page.next_page_token().empty() && page.next_page_token() == last_token)
      std::this_thread::sleep_for(kAskIfDeletedEvery);
    last_token = page.next_page_token();
    return true;
  });
}

}  // namespace

absl::StatusOr<v1::Job> Client::Get(uint64_t id, Timeout timeout) const {
  const Deadline deadline = DeadlineAfter(timeout);
  auto request = ForJob<v1::GetRequest>(id);
  request.set_reads_blobs(true);
  absl::StatusOr<v1::Job> job = JobIn(Invoke(*connection_, &Jobs::Get, request, deadline));
  if (!job.ok() || references_) return job;
  WEIR_RETURN_IF_ERROR(
      DownloadPayload(*this, id, *job->mutable_spec(), {.timeout = TimeLeft(deadline)}));
  WEIR_RETURN_IF_ERROR(DownloadResult(*this, *job, {.timeout = TimeLeft(deadline)}));
  return job;
}

absl::Status Client::List(const v1::Filter& filter,
                          const std::function<bool(const v1::Job&)>& visit) const {
  return EachPage(*connection_, &Jobs::List, ForFilter<v1::ListRequest>(filter),
                  [&](const auto& page) { return std::ranges::all_of(page.jobs(), visit); });
}

absl::StatusOr<v1::CountResponse> Client::Count(const v1::Filter& filter) const {
  v1::CountResponse all;
  const auto add = [&](const v1::CountResponse& page) {
    all.set_count(all.count() + page.count());
    all.set_start_token(page.start_token());
    for (const auto& state : page.by_state())
      (*all.mutable_by_state())[state.first] += state.second;
    return true;
  };
  WEIR_RETURN_IF_ERROR(
      EachPage(*connection_, &Jobs::Count, ForFilter<v1::CountRequest>(filter), add));
  return all;
}

absl::Status Client::ListKeys(const std::string& type, const std::string& prefix,
                              const std::function<void(const v1::ListKeysResponse::Key&)>& visit,
                              const std::string& tenant) const {
  v1::ListKeysRequest request;
  request.set_type(type);
  request.set_prefix(prefix);
  request.set_tenant(tenant);
  return EachPage(*connection_, &Jobs::ListKeys, request, [&](const auto& page) {
    std::ranges::for_each(page.keys(), visit);
    return true;
  });
}

absl::StatusOr<v1::Outcomes> Client::ListOutcomes(const v1::ListOutcomesRequest& request,
                                                  Timeout timeout) const {
  v1::ListOutcomesRequest sent = request;
  sent.set_reads_blobs(true);
  WEIR_ASSIGN_OR_RETURN(v1::ListOutcomesResponse response,
                        Invoke(*connection_, &Jobs::ListOutcomes, sent, DeadlineAfter(timeout)));
  if (!references_ && !request.summary()) {
    WEIR_RETURN_IF_ERROR(
        DownloadResults(*this, request.id(), *response.mutable_outcomes(), {.timeout = timeout}));
  }
  return std::move(*response.mutable_outcomes());
}

absl::StatusOr<v1::GetLogResponse> Client::GetLog(uint64_t id, uint64_t offset) const {
  auto request = ForJob<v1::GetLogRequest>(id);
  request.set_offset(offset);
  return Invoke(*connection_, &Jobs::GetLog, request);
}

absl::Status Client::Save(const v1::SaveRequest& request, Timeout timeout) const {
  return Invoke(*connection_, &v1::Workers::Stub::Save, request, DeadlineAfter(timeout)).status();
}

absl::StatusOr<v1::ExplainResponse> Client::Explain(uint64_t id) const {
  return Invoke(*connection_, &Jobs::Explain, ForJob<v1::ExplainRequest>(id));
}

absl::StatusOr<v1::ExplainHoldResponse> Client::ExplainHold(const std::string& instance,
                                                            Timeout timeout) const {
  WEIR_RETURN_IF_ERROR(At("instance", CheckText(instance, kMaxNameBytes)));
  v1::ExplainHoldRequest request;
  request.set_instance(instance);
  return Invoke(*connection_, &v1::Permits::Stub::ExplainHold, request, DeadlineAfter(timeout));
}

absl::StatusOr<v1::Job> Client::Cancel(uint64_t id, bool force) const {
  auto request = ForJob<v1::CancelRequest>(id);
  request.set_force(force);
  return JobIn(Invoke(*connection_, &Jobs::Cancel, request));
}

absl::StatusOr<v1::Answer> Client::Retry(uint64_t id, bool from_start) const {
  auto request = ForJob<v1::RetryRequest>(id);
  request.set_from_start(from_start);
  WEIR_ASSIGN_OR_RETURN(const v1::RetryResponse response,
                        Invoke(*connection_, &Jobs::Retry, request));
  return response.answers(0);
}

absl::StatusOr<std::vector<v1::Answer>> Client::Retry(const v1::Filter& filter,
                                                      bool from_start) const {
  std::vector<v1::Answer> answers;
  WEIR_RETURN_IF_ERROR(
      Retry(filter, "", [&](const v1::Answer& each) { answers.push_back(each); }, from_start));
  return answers;
}

absl::Status Client::Retry(const v1::Filter& filter, const std::string& start_token,
                           const std::function<void(const v1::Answer&)>& done,
                           bool from_start) const {
  auto request = ForFilter<v1::RetryRequest>(filter, start_token);
  request.set_from_start(from_start);
  return EachPage(*connection_, &Jobs::Retry, request, [&](const auto& page) {
    std::ranges::for_each(page.answers(), done);
    return true;
  });
}

absl::Status Client::Cancel(const v1::Filter& filter, const std::string& start_token,
                            const std::function<void(uint64_t)>& done) const {
  return EachPage(*connection_, &Jobs::Cancel, ForFilter<v1::CancelRequest>(filter, start_token),
                  [&](const auto& page) {
                    done(page.count());
                    return true;
                  });
}

absl::Status Client::Delete(uint64_t id,
                            const std::function<void(const v1::DeleteResponse&)>& done) const {
  return DeleteAll(*connection_, ForJob<v1::DeleteRequest>(id), done);
}

absl::Status Client::Delete(const v1::Filter& filter, const std::string& start_token,
                            const std::function<void(const v1::DeleteResponse&)>& done) const {
  return DeleteAll(*connection_, ForFilter<v1::DeleteRequest>(filter, start_token), done);
}

}  // namespace weir
