#include "coordinator/http/routes.h"

#include <arpa/inet.h>

#include <array>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "common/limits.h"
#include "common/proto_json.h"
#include "common/spec.h"
#include "common/stall.h"
#include "common/status.h"
#include "common/text.h"
#include "common/url.h"
#include "coordinator/cluster/replica.h"
#include "coordinator/core/state/confinement.h"
#include "coordinator/http/assets.h"
#include "coordinator/http/callbacks.h"
#include "coordinator/http/download.h"
#include "coordinator/http/output_streams.h"
#include "coordinator/http/public.h"
#include "coordinator/http/reports.h"
#include "coordinator/http/standby.h"

namespace weir::http {
namespace {

using std::chrono::system_clock;

constexpr api::Roles kAnyone = ~0U;

WebResponse JsonResponse(const absl::StatusOr<std::string>& json) {
  static const std::map<Code, unsigned> statuses = {
      {Code::kInvalidArgument, 400},   {Code::kUnauthenticated, 401},
      {Code::kPermissionDenied, 403},  {Code::kNotFound, 404},
      {Code::kUnimplemented, 405},     {Code::kFailedPrecondition, 409},
      {Code::kResourceExhausted, 429}, {Code::kUnavailable, 503}};
  if (json.ok()) return {200, *json + "\n", "application/json"};
  const Code code = json.status().code();
  const nlohmann::ordered_json error = {{"code", absl::StatusCodeToString(code)},
                                        {"message", ToUtf8(MessageOf(json.status()))}};
  WebResponse response{statuses.contains(code) ? statuses.at(code) : 500, error.dump() + "\n",
                       "application/json"};
  if (code == Code::kUnauthenticated) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  return response;
}

std::string KeyOf(const WebRequest& request) {
  return api::KeyIn(request.Header("Authorization"), request.Header("X-API-Key"));
}

v1::GetCoordinatorResponse Describe(const api::Api& api) {
  return api.vitals.Describe(*api.inbox.config());
}

Snapshot Snap(api::Api& api) {
  Snapshot snapshot{Describe(api), v1::StatsResponse()};
  if (const absl::Status stall = CheckNotStalled(snapshot.coordinator); !stall.ok())
    return {snapshot.coordinator, stall};
  const auto stats = api.Ask(*api::FindMethod("/weir.v1.Admin/Stats"),
                             {.deadline = system_clock::now() + kStatsTimeout});
  if (!stats.ok()) return {Describe(api), stats.status()};  // It may have stalled meanwhile.
  snapshot.stats = static_cast<const v1::StatsResponse&>(**stats);
  return snapshot;
}

WebResponse Healthz(api::CurrentTerm& /*current*/, const WebRequest& /*request*/) {
  return {.body = "ok\n"};
}

WebResponse Readyz(api::CurrentTerm& current, const WebRequest& /*request*/) {
  const absl::Status trouble =
      current.replica != nullptr ? current.replica->Trouble() : absl::OkStatus();
  if (!trouble.ok()) return {503, MessageOf(trouble) + "\n"};
  const bool stalled = current.With(
      [](api::Api* api) { return api != nullptr && Describe(*api).store().stalled(); });
  return stalled ? WebResponse{503, "the disk is not answering\n"} : WebResponse{.body = "ok\n"};
}

WebResponse Scrape(api::CurrentTerm& current, const WebRequest& /*request*/) {
  return current.With([&](api::Api* api) {
    if (api != nullptr) return MetricsOf(Snap(*api));
    return current.replica != nullptr ? MetricsOfStandby(current.replica->Describe())
                                      : JsonResponse(loop::StoppingError());
  });
}

absl::StatusOr<Snapshot> SnapOfLeader(api::CurrentTerm& current, const WebRequest& request) {
  return current.With([&](api::Api* api) {
    return api != nullptr ? Snap(*api) : SnapThroughLeader(current, KeyOf(request));
  });
}

WebResponse DescribePool(api::CurrentTerm& current, const WebRequest& request) {
  const absl::StatusOr<Snapshot> snapshot = SnapOfLeader(current, request);
  return JsonResponse(snapshot.ok() ? PoolReport(*snapshot, request.Parameter("pool"))
                                    : snapshot.status());
}

// For an autoscaler. An error is never reported as zero, which would take the workers away.
absl::StatusOr<std::string> UsableSlotsOf(api::CurrentTerm& current, const WebRequest& request) {
  const std::string name = request.Parameter("type");
  WEIR_RETURN_IF_ERROR(At("type", CheckName(name)));
  const std::string app = request.Parameter("app");
  if (!app.empty() && app != "true") return Invalid("app: give true, or leave it out");
  WEIR_ASSIGN_OR_RETURN(const Snapshot snapshot, SnapOfLeader(current, request));
  WEIR_RETURN_IF_ERROR(snapshot.stats.status());
  const uint64_t slots = current.demand.UsableSlots(*snapshot.stats, name, app == "true");
  return nlohmann::json({{"usable_slots", slots}}).dump();
}

WebResponse UsableSlots(api::CurrentTerm& current, const WebRequest& request) {
  return JsonResponse(UsableSlotsOf(current, request));
}

WebResponse Health(api::CurrentTerm& current, const WebRequest& request) {
  const absl::StatusOr<Snapshot> snapshot = SnapOfLeader(current, request);
  return snapshot.ok() ? JsonResponse(HealthReport(*snapshot)) : JsonResponse(snapshot.status());
}

WebResponse Dashboard(api::CurrentTerm& /*current*/, const WebRequest& request) {
  const std::string name =
      request.path == "/" ? "index.html" : request.path.substr(std::strlen("/assets/"));
  return Asset(name).value_or(WebResponse{404, "there is no such file\n"});
}

absl::StatusOr<std::string> CallWithJson(api::CurrentTerm& current, const WebRequest& request) {
  const api::Method& method = *api::FindMethod(request.path);
  WEIR_ASSIGN_OR_RETURN(const api::Access access,
                        current.keys.Authorize(KeyOf(request), method.roles));
  const std::string json(WithoutBom(request.body));
  WEIR_ASSIGN_OR_RETURN(const std::string bytes,
                        JsonToBytes(json.empty() ? "{}" : json, *method.descriptor().input_type()));
  const auto ask = [&](api::Api* api) {
    if (api == nullptr) return AskLeader(current, method, bytes, KeyOf(request), request.Address());
    const api::Call call{bytes, access, system_clock::now() + kHttpCallTimeout, request.Address()};
    return method.kind == api::Method::Kind::kPurge ? api->Purge(call) : api->Ask(method, call);
  };
  WEIR_ASSIGN_OR_RETURN(const core::Response response, current.With(ask));
  return ToJson(*response);
}

WebResponse Rpc(api::CurrentTerm& current, const WebRequest& request) {
  return JsonResponse(CallWithJson(current, request));
}

WebResponse Blob(api::CurrentTerm& current, const WebRequest& request) {
  absl::StatusOr<WebResponse> response = DownloadBlob(current, request.path, KeyOf(request));
  return response.ok() ? *std::move(response) : JsonResponse(response.status());
}

constexpr std::string_view kBlobRoute = "/blobs/JOB_ID/BLOB_ID";
constexpr std::string_view kOutputRoute = "/jobs/ID/output";

struct Route {
  std::string_view method;
  std::string_view path;
  api::Roles roles;
  WebResponse (*handle)(api::CurrentTerm&, const WebRequest&);
};

constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/healthz", kAnyone, Healthz},
    {"GET", "/readyz", kAnyone, Readyz},
    {"GET", "/", kAnyone, Dashboard},  // Its files hold no data.
    {"GET", "/metrics", api::kRead, Scrape},
    {"GET", "/usable-slots", api::kRead, UsableSlots},
    {"GET", "/admin/source-pool-stats", api::kRead, DescribePool},
    {"GET", "/api/v1/admin/source-pool-stats", api::kRead, DescribePool},
    {"GET", "/admin/health-detailed", api::kRead, Health},
    {"GET", "/api/v1/admin/health-detailed", api::kRead, Health},
    {"GET", kBlobRoute, api::kSubmit | api::kWork | api::kRead, Blob},
    {"GET", kOutputRoute, OutputStreams::kRoles, nullptr},
});

absl::StatusOr<Route> Find(const std::string& path) {
  std::string_view listed = path;
  if (path.starts_with("/assets/")) listed = "/";
  if (path.starts_with("/blobs/")) listed = kBlobRoute;
  if (path.starts_with("/jobs/") && path.ends_with("/output")) listed = kOutputRoute;
  const auto* route = std::ranges::find(kRoutes, listed, &Route::path);
  if (route != kRoutes.end()) return *route;
  const api::Method* method = api::FindMethod(path);
  if (method == nullptr) {
    std::string known;
    for (const Route& each : kRoutes) known += fmt::format("{}, ", each.path);
    return Error(Code::kNotFound,
                 "there is no route {}; GET {}or POST to an RPC, such as /weir.v1.Jobs/Submit",
                 Quote(path), known);
  }
  if (method->kind == api::Method::Kind::kQuick || method->kind == api::Method::Kind::kPurge)
    return Route{"POST", method->path, method->roles, Rpc};
  return Error(Code::kNotFound, "{} waits or streams, so it is served only over gRPC", path);
}

// Browsers send these headers with whatever a page of another site asks for. Other programs don't.
bool IsFromOtherSite(const WebRequest& request) {
  if (const std::string site = request.Header("Sec-Fetch-Site"); !site.empty())
    return site != "same-origin";
  const std::string origin = request.Header("Origin");
  return !origin.empty() && !origin.ends_with("://" + request.Header("Host"));
}

// A site can point its own name at loopback, and so pass for the same origin.
bool NamesThisMachine(const WebRequest& request, const ListenAddress& address) {
  const std::string header = request.Header("Host");
  const std::string host = OriginOf("http://" + header).value_or(Origin()).host;
  in_addr ignored{};
  return header.empty() || host == "localhost" || host.ends_with(".localhost") ||
         host == absl::AsciiStrToLower(address.host) || host.starts_with('[') ||
         inet_pton(AF_INET, host.c_str(), &ignored) == 1;
}

absl::Status Screen(const api::CurrentTerm& current, const ListenAddress& address,
                    const WebRequest& request) {
  WEIR_ASSIGN_OR_RETURN(const Route route, Find(request.path));
  if (request.method != route.method)
    return Error(Code::kUnimplemented, "{} takes {}", Quote(request.path), route.method);
  if (route.roles == kAnyone) return absl::OkStatus();
  if (route.method == "POST" && IsFromOtherSite(request)) {
    return absl::PermissionDeniedError("pages of other sites may not call the coordinator");
  }
  if (address.loopback && !current.keys.HasKeys() && !NamesThisMachine(request, address)) {
    return absl::PermissionDeniedError(
        "without API keys, the Host header must be localhost or an IP address");
  }
  WEIR_ASSIGN_OR_RETURN(const api::Access access,
                        current.keys.Authorize(KeyOf(request), route.roles));
  if (route.handle == Rpc || route.path == kBlobRoute || route.path == kOutputRoute)
    return absl::OkStatus();
  return core::CheckNotConfined(core::Caller{access.key}.confinement(), route.path);
}

}  // namespace

absl::StatusOr<std::unique_ptr<WebServer>> Serve(const ListenAddress& address, const TlsFiles& tls,
                                                 api::CurrentTerm& current) {
  const auto screen = [&current, address](const WebRequest& request) -> std::optional<WebResponse> {
    if (request.path.starts_with(kCallbackPrefix)) return ScreenCallback(current, request);
    if (request.path.starts_with(kOutputPrefix)) return ScreenMethod(request, "GET");
    const absl::Status status = Screen(current, address, request);
    if (status.ok()) return std::nullopt;
    return JsonResponse(status);
  };
  const auto streams = std::make_shared<OutputStreams>(current);
  const auto handle = [&current, streams](const WebRequest& request) {
    if (request.path.starts_with(kCallbackPrefix)) return TakeCallback(current, request);
    if (request.path.starts_with(kOutputPrefix)) return streams->OfLink(request);
    const Route route = *Find(request.path);
    if (route.path != kOutputRoute) return route.handle(current, request);
    absl::StatusOr<WebResponse> response = streams->OfJob(request, KeyOf(request));
    return response.ok() ? *std::move(response) : JsonResponse(response.status());
  };
  return WebServer::Start({address, tls, screen, handle});
}

}  // namespace weir::http
