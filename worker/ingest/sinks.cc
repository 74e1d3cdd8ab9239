#include "worker/ingest/sinks.h"

#include <curl/curl.h>

#include <memory>

#include "absl/strings/str_replace.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/url.h"
#include "worker/exec/command.h"
#include "worker/http/http.h"

namespace weir {
namespace {

std::string KindOf(const FileEvent& event) { return event.deleted ? "delete" : "upsert"; }

std::string PercentEncoded(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> encoded(curl_easy_escape(nullptr, path.c_str(), 0),
                                                       curl_free);
  return absl::StrReplaceAll(encoded.get(), {{"%2F", "/"}});
}

v1::Ack Post(HttpClient& http, const std::string& url, const Ingestion& ingestion,
             const std::stop_token& stop) {
  std::string result;
  HttpRequest request{.method = "POST",
                      .url = url,
                      .headers = {{"content-type", "application/octet-stream"},
                                  {"weir-root", PercentEncoded(ingestion.event.root)},
                                  {"weir-path", PercentEncoded(ingestion.event.path)},
                                  {"weir-event", KindOf(ingestion.event)},
                                  {"weir-job-id", std::to_string(ingestion.grant.job_id())},
                                  {"weir-fence", std::to_string(ingestion.grant.token())}},
                      .body = "",
                      .file = ingestion.file};
  // The service has the file, so an answer that is too long for a result is only cut.
  request.receive = [&](std::string_view bytes) {
    result.append(bytes.substr(0, kMaxResultBytes - result.size()));
    return absl::OkStatus();
  };
  const absl::StatusOr<HttpResponse> response = http.Send(request, stop);
  if (!response.ok()) {
    const std::string error = MessageOf(response.status());
    return absl::IsUnavailable(response.status()) ? Overloaded(error) : Fail(error);
  }
  const int status = response->status;
  if (status < 300) return Succeed(std::move(result));
  if (response->AsksToWait() || status >= 500)
    return Overloaded(response->Summary(), response->retry_after);
  return status == 408 ? Fail(response->Summary()) : Reject(response->Summary());
}

}  // namespace

Sink CommandSink(const Guardian& guardian) {
  return [&guardian](const Ingestion& ingestion, const std::stop_token& stop) {
    const FileEvent& event = ingestion.event;
    return RunCommand(guardian, ingestion.grant, stop,
                      {"WEIR_FILE=" + ingestion.local_path, "WEIR_ROOT=" + event.root,
                       "WEIR_PATH=" + event.path, "WEIR_EVENT=" + KindOf(event)});
  };
}

absl::StatusOr<Sink> PostSink(const std::string& url, const std::string& ca_file) {
  WEIR_RETURN_IF_ERROR(OriginOf(url).status());
  return [http = std::make_shared<HttpClient>(HttpClient::Options{ca_file}), url](
             const Ingestion& ingestion, const std::stop_token& stop) {
    return Post(*http, url, ingestion, stop);
  };
}

}  // namespace weir
