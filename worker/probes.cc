#include "worker/probes.h"

#include "absl/strings/ascii.h"
#include "common/log.h"
#include "common/net/metrics.h"
#include "common/status.h"

namespace weir {
namespace {

WebResponse MetricsOf(const Engine::Snapshot& worker) {
  Metrics metrics;
  metrics.Gauge("weir_worker_connected", "1 while it has a stream to the coordinator.")
      .Add(worker.connected);
  metrics.Gauge("weir_worker_slots", "How many jobs it can run at once.").Add(worker.slots);
  metrics.Gauge("weir_worker_running", "How many jobs it is running.").Add(worker.running);
  metrics.Counter("weir_worker_attempts_total", "Attempts that it has run, by their ending.");
  for (int ending = v1::Attempt::SUCCEEDED; ending <= v1::Attempt::Ending_MAX; ++ending) {
    if (ending == v1::Attempt::EXPIRED || ending == v1::Attempt::BLOCKED)
      continue;  // Not a worker's.
    metrics.Add(worker.attempts[ending],
                {{"ending", absl::AsciiStrToLower(v1::Attempt::Ending_Name(ending))}});
  }
  return metrics.Response();
}

WebResponse Answer(const std::string& path, const Engine::Snapshot& worker) {
  if (path == "/healthz") return {.body = "ok\n"};
  if (path == "/metrics") return MetricsOf(worker);
  if (path != "/readyz") return {404, "a worker serves /healthz, /readyz and /metrics\n"};
  if (worker.draining) return {503, "draining\n"};
  return worker.connected ? WebResponse{.body = "ok\n"}
                          : WebResponse{503, "not connected to the coordinator\n"};
}

}  // namespace

absl::StatusOr<std::unique_ptr<WebServer>> ServeProbes(const std::string& address, Engine& engine) {
  WEIR_ASSIGN_OR_RETURN(const ListenAddress listen, ListenAddress::Resolve(address));
  const auto screen = [](const WebRequest& request) -> std::optional<WebResponse> {
    if (request.method == "GET") return std::nullopt;
    return WebResponse{.status = 405, .body = "use GET\n", .headers = {{"Allow", "GET, HEAD"}}};
  };
  const auto handle = [&engine](const WebRequest& request) {
    return Answer(request.path, engine.Snap());
  };
  WEIR_ASSIGN_OR_RETURN(auto server,
                        WebServer::Start({.address = listen, .screen = screen, .handle = handle}));
  Log(Level::kInfo, "serving probes and metrics", {{"http", server->url()}});
  return server;
}

}  // namespace weir
