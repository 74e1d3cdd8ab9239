#include "coordinator/api/methods.h"

#include <algorithm>
#include <array>

#include "common/limits.h"
#include "common/spec.h"
#include "common/stall.h"
#include "common/status.h"
#include "common/text.h"
#include "coordinator/api/parse.h"
#include "coordinator/api/signals.h"
#include "coordinator/api/submissions.h"
#include "coordinator/core/jobs/answer.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/operating/bulk.h"
#include "coordinator/core/operating/cancel.h"
#include "coordinator/core/operating/control.h"
#include "coordinator/core/operating/declare.h"
#include "coordinator/core/operating/delete.h"
#include "coordinator/core/operating/purge.h"
#include "coordinator/core/pipelines/children.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/report/listings.h"
#include "coordinator/core/report/pipelines.h"
#include "coordinator/core/report/pool.h"
#include "coordinator/core/report/stats.h"
#include "coordinator/core/running/worker.h"
#include "coordinator/core/state/audit.h"
#include "coordinator/core/state/calls.h"
#include "coordinator/core/state/confinement.h"
#include "coordinator/core/submitting/schedule.h"
#include "coordinator/loop/conversation.h"

namespace weir::api {
namespace {

// A handler's request is its last parameter.
template <typename Response, typename... Parameters>
auto RequestOf(Response (*handler)(Parameters...)) -> std::remove_cvref_t<
    std::tuple_element_t<sizeof...(Parameters) - 1, std::tuple<Parameters...>>>;

// Passes the request on to a handler in the core, if `check` lets it through.
template <auto handler, auto... check>
absl::StatusOr<Prepared> To(const Context& context) {
  decltype(RequestOf(handler)) request;
  absl::Status status = ParseRequest(context.request, request);
  (status.Update(check(context, request)), ...);
  WEIR_RETURN_IF_ERROR(status);
  core::Caller caller;
  if constexpr (requires { request.reads_blobs(); }) caller.reads_blobs = request.reads_blobs();
  return Pending{{0, core::CallTo<handler>(std::move(request)), std::move(caller)},
                 context.request.size()};
}

absl::Status CheckCancel(const Context& context, const v1::CancelRequest& request) {
  if (!request.force() || (context.access.roles & kAdmin) != 0) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "force: needs the role admin, because it can take a pool over its limit");
}

absl::Status CheckDelete(const Context& context, const v1::DeleteRequest& request) {
  if ((context.access.roles & kAdmin) != 0) return absl::OkStatus();
  return core::CheckNarrow(context.confinement(), request);
}

absl::StatusOr<v1::GetResponse> ReadableJob(const core::Context& c, const core::Caller& caller,
                                            const v1::GetRequest& request) {
  WEIR_ASSIGN_OR_RETURN(v1::GetResponse response, core::GetJob(c, caller.confinement(), request));
  WEIR_RETURN_IF_ERROR(core::CheckReadable(caller, response.job()));
  return response;
}

absl::StatusOr<v1::ListOutcomesResponse> ReadableOutcomes(const core::Context& c,
                                                          const core::Caller& caller,
                                                          const v1::ListOutcomesRequest& request) {
  WEIR_ASSIGN_OR_RETURN(v1::ListOutcomesResponse response,
                        core::ListOutcomes(c, caller.confinement(), request));
  if (request.summary()) return response;
  for (const v1::Outcome& outcome : response.outcomes().page()) {
    WEIR_RETURN_IF_ERROR(core::CheckReadable(caller, outcome));
  }
  return response;
}

absl::StatusOr<Prepared> Declare(const Context& context) {
  if (context.request.size() > kMaxConfigBytes)
    return Invalid("a declaration takes up to {} bytes", kMaxConfigBytes);
  v1::DeclareRequest request;
  WEIR_RETURN_IF_ERROR(ParseRequest(context.request, request));
  request.DiscardUnknownFields();
  for (const auto& type : request.types()) {
    WEIR_RETURN_IF_ERROR(core::CheckAllows(context.confinement().types(), "types", type.first));
  }
  for (auto& schedule : *request.mutable_schedules()) {
    v1::JobSpec& job = *schedule.second.mutable_job();
    if (!request.types().contains(job.type())) {
      return Invalid("schedules.{}: its type must be declared with it",
                     Shorten(schedule.first, kMaxNameBytes));
    }
    job.clear_failure_of();
    job.clear_confinement();
    WEIR_RETURN_IF_ERROR(core::CheckClaimsWithin(context.confinement(), job.pools()));
  }
  const bool may_change = (context.access.roles & (kDeclare | kAdmin)) != 0;
  return Pending{{0, may_change ? core::CallTo<core::Declare>(std::move(request))
                                : core::CallTo<core::CheckDeclared>(std::move(request))},
                 context.request.size()};
}

absl::StatusOr<Prepared> GetCoordinator(const Context& context) {
  v1::GetCoordinatorResponse whole = context.host->Describe(*context.config);
  const auto response = std::make_shared<v1::GetCoordinatorResponse>();
  if (core::IsConfined(context.confinement())) {
    response->set_version(whole.version());
    *response->mutable_started_at() = whole.started_at();
    response->mutable_store()->set_stalled(whole.store().stalled());
    response->mutable_store()->set_low_on_disk(whole.store().low_on_disk());
    response->mutable_store()->set_grants_held(whole.store().grants_held());
  } else {
    *response = std::move(whole);
  }
  if (context.access.key) *response->mutable_key() = *context.access.key;
  return core::Response(response);
}

// Without etcd the core can't answer, and whatever else the job waits for, it waits for that.
absl::StatusOr<Prepared> Explain(const Context& context) {
  if (EtcdProblemOf(context.host->Describe(*context.config)) == nullptr)
    return To<core::Explain>(context);
  const auto response = std::make_shared<v1::ExplainResponse>();
  response->add_reasons(
      "No job starts or finishes, because the cluster's etcd takes no writes. "
      "`weir cluster status` says more.");
  return core::Response(response);
}

absl::StatusOr<Prepared> StepDown(const Context& context) {
  WEIR_RETURN_IF_ERROR(core::CheckNotConfined(context.confinement(), "a change of leader"));
  WEIR_RETURN_IF_ERROR(context.host->CheckCanStepDown());
  return To<core::StepDown>(context);
}

absl::StatusOr<Prepared> GetFeatures(const Context& context) {
  const auto response = std::make_shared<v1::GetFeaturesResponse>();
  response->mutable_features()->Add(loop::kFeatures.begin(), loop::kFeatures.end());
  response->set_in_cluster(context.host->Describe(*context.config).has_cluster());
  return core::Response(response);
}

using enum Method::Kind;

constexpr auto kMethods = std::to_array<Method>({
    {"/weir.v1.Jobs/Submit", kSubmit, kQuick, Submit},
    {"/weir.v1.Jobs/SubmitStream", kSubmit, kSubmitStream, SubmitStreamed},
    {"/weir.v1.Jobs/Call", kSubmit, kWaits, SubmitAndWait},
    {"/weir.v1.Jobs/Cancel", kSubmit, kQuick, To<core::CancelJobs, CheckCancel>},
    {"/weir.v1.Jobs/Retry", kSubmit, kQuick, To<core::RetryJobs>},
    {"/weir.v1.Jobs/Delete", kSubmit, kQuick, To<core::DeleteJobs, CheckDelete>},
    {"/weir.v1.Jobs/SendSignal", kSubmit, kQuick, SendSignal},
    {"/weir.v1.Jobs/GetOutputUrl", kSubmit | kRead, kQuick, GetOutputUrl},
    {"/weir.v1.Jobs/Wait", kSubmit | kRead, kWaits, To<core::WaitForJob>},
    {"/weir.v1.Jobs/Explain", kSubmit | kRead, kQuick, Explain},
    {"/weir.v1.Jobs/ListKeys", kSubmit | kRead, kQuick, To<core::ListKeys>},
    // A fetch worker reads the body that an earlier job got.
    {"/weir.v1.Jobs/Get", kSubmit | kWork | kRead, kQuick, To<ReadableJob>},
    {"/weir.v1.Jobs/ListOutcomes", kSubmit | kWork | kRead, kQuick, To<ReadableOutcomes>},
    {"/weir.v1.Jobs/GetLog", kSubmit | kRead, kQuick, To<core::GetLog>},
    {"/weir.v1.Jobs/GetFeatures", kSubmit | kWork | kRead, kQuick, GetFeatures},
    {"/weir.v1.Jobs/List", kRead, kQuick, To<core::ListJobs>},
    {"/weir.v1.Jobs/Count", kSubmit | kRead, kQuick, To<core::CountJobs>},
    // With a filter it needs what List does.
    {"/weir.v1.Jobs/Watch", kSubmit | kRead, kWatch},
    {"/weir.v1.Jobs/ReadOutput", kSubmit | kWork | kRead, kReadOutput},
    {"/weir.v1.Workers/Work", kWork, kWorkStream},
    {"/weir.v1.Workers/Leave", kWork, kQuick, To<core::Leave>},
    {"/weir.v1.Workers/Save", kWork, kQuick, To<core::SaveProgress>},
    {"/weir.v1.Permits/Hold", kWork, kWorkStream},
    {"/weir.v1.Permits/ExplainHold", kWork, kQuick, To<core::ExplainHold>},
    {"/weir.v1.Admin/Stats", kRead, kQuick, To<core::AskForStats>},
    {"/weir.v1.Admin/GetPool", kRead, kQuick, To<core::GetPool>},
    {"/weir.v1.Admin/GetHistory", kRead, kQuick, To<core::GetHistory>},
    {"/weir.v1.Admin/GetCoordinator", kRead, kQuick, GetCoordinator},
    {"/weir.v1.Admin/SetPool", kAdmin, kQuick, To<core::SetPool>},
    {"/weir.v1.Admin/ResetPool", kAdmin, kQuick, To<core::ResetPool>},
    {"/weir.v1.Admin/SetPaused", kAdmin, kQuick, To<core::SetPaused>},
    {"/weir.v1.Admin/Release", kAdmin, kQuick, To<core::ReleaseGrant>},
    {"/weir.v1.Admin/ListSchedules", kRead, kQuick, To<core::ListSchedules>},
    {"/weir.v1.Admin/SetSchedule", kAdmin, kQuick, To<core::SetSchedule>},
    {"/weir.v1.Admin/ControlSchedule", kAdmin, kQuick, To<core::ControlSchedule>},
    {"/weir.v1.Admin/Declare", kSubmit | kWork | kDeclare, kQuick, Declare},
    {"/weir.v1.Admin/StepDown", kAdmin, kQuick, StepDown},
    {"/weir.v1.Admin/ListAudit", kRead, kQuick, To<core::ListAudit>},
    {"/weir.v1.Admin/Backup", kAdmin, kBackup},
    {"/weir.v1.Admin/Purge", kAdmin, kPurge, To<core::PreparePurge>},
    {"/weir.v1.Blobs/Upload", kSubmit | kWork, kUpload},
    {"/weir.v1.Blobs/Download", kSubmit | kWork | kRead, kDownload},
});

}  // namespace

const google::protobuf::MethodDescriptor& Method::descriptor() const {
  std::string name(path + 1);
  std::ranges::replace(name, '/', '.');
  return *google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(name);
}

bool Method::Submits() const { return prepare == Submit || prepare == SubmitAndWait; }

std::span<const Method> Methods() { return kMethods; }

const Method* FindMethod(std::string_view path) {
  const auto* found = std::ranges::find(kMethods, path, &Method::path);
  return found == kMethods.end() ? nullptr : found;
}

}  // namespace weir::api
