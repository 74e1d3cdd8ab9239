#include "worker/ingest/sinks.h"

#include <memory>

#include "common/limits.h"
#include "common/status.h"
#include "common/url.h"
#include "worker/exec/command.h"
#include "worker/exec/result_buffer.h"
#include "worker/grant_values.h"
#include "worker/http/http.h"
#include "worker/ingest/job_labels.h"

namespace weir {
namespace {

HttpRequest PostOf(const std::string& url, const Delivery& delivery, const Ingestion* ingestion) {
  HttpRequest request{.method = "POST",
                      .url = url,
                      .headers = HeadersFor(delivery.grant, ingestion),
                      .body = ingestion == nullptr ? delivery.input.bytes() : "",
                      .file = ingestion == nullptr ? delivery.input.file().get() : ingestion->file,
                      .repeatable = ingestion != nullptr && ingestion->file >= 0};
  request.headers["content-type"] = delivery.content_type;
  return request;
}

v1::Ack Post(HttpClient& http, const std::string& url, const Delivery& delivery,
             const Ingestion* ingestion) {
  if (delivery.grant.has_checkpoint() || delivery.grant.has_outcomes()) {
    return Fail(
        "a job that has waited or saved a checkpoint can't be posted; run it with a command");
  }
  HttpRequest request = PostOf(url, delivery, ingestion);
  ResultBuffer result(delivery);
  // The service has a file whatever it answers, so an answer that can't be stored is only cut.
  std::string start;
  request.receive = [&](std::string_view bytes) {
    if (ingestion == nullptr) return result.Add(bytes);
    start.append(bytes.substr(0, kMaxResultBytes - start.size()));
    result.Add(bytes).IgnoreError();
    return absl::OkStatus();
  };
  const absl::StatusOr<HttpResponse> response = http.Send(request, delivery.job.stop());
  if (ingestion == nullptr && !result.status().ok()) return AckOfUnstored(result.status());
  if (!response.ok()) {
    const std::string error = MessageOf(response.status());
    return absl::IsUnavailable(response.status()) ? Overloaded(error) : Fail(error);
  }
  const int status = response->status;
  if (status < 300) {
    v1::Ack ack = Succeed();
    const absl::Status stored = result.MoveTo(ack);
    if (stored.ok()) return ack;
    return ingestion == nullptr ? AckOfUnstored(stored) : Succeed(std::move(start));
  }
  if (response->AsksToWait() || status >= 500)
    return Overloaded(response->Summary(), response->retry_after);
  return status == 408 ? Fail(response->Summary()) : Reject(response->Summary());
}

}  // namespace

Sink CommandSink(const Guardian& guardian) {
  return [&guardian](const Delivery& delivery, const Ingestion* ingestion) {
    return RunCommand(guardian, delivery, VariablesFor(delivery.grant, ingestion));
  };
}

absl::StatusOr<Sink> PostSink(const std::string& url, const std::string& ca_file) {
  WEIR_RETURN_IF_ERROR(OriginOf(url).status());
  return [http = std::make_shared<HttpClient>(HttpClient::Options{ca_file}), url](
             const Delivery& delivery, const Ingestion* ingestion) {
    return Post(*http, url, delivery, ingestion);
  };
}

}  // namespace weir
