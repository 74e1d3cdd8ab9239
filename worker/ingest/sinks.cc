#include "worker/ingest/sinks.h"

#include <memory>
#include <optional>

#include "absl/strings/ascii.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/url.h"
#include "worker/exec/command.h"
#include "worker/exec/result_buffer.h"
#include "worker/grant_values.h"
#include "worker/http/http.h"
#include "worker/ingest/job_labels.h"
#include "worker/ingest/service_replies.h"
#include "worker/ingest/service_request.h"

namespace weir {
namespace {

// `resumed` takes the place of the payload or the file.
HttpRequest PostOf(const std::string& url, const Delivery& delivery, const Ingestion* ingestion,
                   const std::optional<Spool>& resumed) {
  const bool sends_file = ingestion != nullptr && !resumed;
  const Spool& body = resumed ? *resumed : delivery.input;
  HttpRequest request{.method = "POST",
                      .url = url,
                      .headers = HeadersFor(delivery.grant, ingestion),
                      .body = sends_file ? "" : body.bytes(),
                      .file = sends_file ? ingestion->file : body.file().get(),
                      .repeatable = sends_file && ingestion->file >= 0};
  request.headers["content-type"] = resumed ? kServiceJson : delivery.content_type;
  if (const auto callback = delivery.job.CallbackUrl("callback"); callback.ok())
    request.headers["weir-callback-url"] = *callback;
  return request;
}

std::string MediaTypeIn(const Headers& headers) {
  const std::string type = headers.contains("content-type") ? headers.at("content-type") : "";
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(type.substr(0, type.find(';'))));
}

v1::Ack Post(HttpClient& http, const std::string& url, const Delivery& delivery,
             const Ingestion* ingestion) {
  JobCalls calls(delivery);
  std::optional<Spool> resumed;
  if (delivery.grant.has_checkpoint() || delivery.grant.has_outcomes()) {
    absl::StatusOr<Spool> body = ResumedRequest(delivery, calls);
    if (!body.ok()) return Fail(MessageOf(body.status()));
    resumed = *std::move(body);
  }
  HttpRequest request = PostOf(url, delivery, ingestion, resumed);
  std::optional<ServiceReplies> replies;
  request.begin = [&](const Headers& headers) {
    const std::string type = MediaTypeIn(headers);
    if (type == kServiceJson || type == kServiceLines)
      replies.emplace(delivery, calls, type == kServiceLines);
  };
  ResultBuffer result(delivery);
  // The service has a file whatever it answers, so an answer that can't be stored is only cut.
  std::string start;
  request.receive = [&](std::string_view bytes) {
    if (replies) return replies->Add(bytes);
    if (ingestion == nullptr) return result.Add(bytes);
    start.append(bytes.substr(0, kMaxResultBytes - start.size()));
    result.Add(bytes).IgnoreError();
    return absl::OkStatus();
  };
  const absl::StatusOr<HttpResponse> response = http.Send(request, delivery.job.stop());
  if (replies && !replies->status().ok()) return replies->Finish();
  if (ingestion == nullptr && !result.status().ok()) return AckOfUnstored(result.status());
  if (!response.ok()) {
    const std::string error = MessageOf(response.status());
    return absl::IsUnavailable(response.status()) ? Overloaded(error) : Fail(error);
  }
  const int status = response->status;
  if (status < 300) {
    if (!replies) request.begin(response->headers);  // The body may have been empty.
    if (replies) return replies->Finish();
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
