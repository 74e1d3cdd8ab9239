#include "worker/fetch/handler.h"

#include <filesystem>
#include <memory>

#include "absl/strings/numbers.h"
#include "common/canonical_json.h"
#include "common/clock.h"
#include "common/limits.h"
#include "common/proto_json.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/fetch/body.h"

namespace weir {
namespace {

// The headers that ask whether a result's body is still current.
Headers ConditionsOf(const v1::FetchResult& result) {
  Headers conditions;
  const auto& headers = result.headers();
  for (const auto& [from, to] :
       {std::pair("etag", "if-none-match"), {"last-modified", "if-modified-since"}}) {
    if (headers.contains(from) && CheckHeader(to, headers.at(from)).ok())
      conditions[to] = headers.at(from);
  }
  // A page that is sent in the second of its change may change again under the same date.
  if (headers.contains("date") && conditions.contains("if-modified-since") &&
      conditions["if-modified-since"] == headers.at("date")) {
    conditions.erase("if-modified-since");
  }
  return conditions;
}

v1::Ack AckOfError(const absl::Status& status) {
  const bool lasting = absl::IsInvalidArgument(status) || absl::IsPermissionDenied(status) ||
                       absl::IsOutOfRange(status);
  return lasting ? Reject(MessageOf(status)) : Fail(MessageOf(status));
}

v1::Ack AckOfRefusal(const HttpResponse& response, bool stale) {
  const int status = response.status;
  if (response.AsksToWait()) return Overloaded(response.Summary(), response.retry_after);
  return status >= 500 || status == 408 || stale ? Fail(response.Summary())
                                                 : Reject(response.Summary());
}

int64_t UnixNow() {
  return std::chrono::floor<std::chrono::seconds>(WallNow()).time_since_epoch().count();
}

// The next host has limits of its own, so the job goes back to wait for them.
v1::Ack AckOfRedirect(const HttpRequest& next, v1::FetchTrail trail) {
  trail.mutable_cookies()->Assign(next.cookies->begin(), next.cookies->end());
  trail.set_time(UnixNow());
  v1::Ack ack;
  ack.set_ending(v1::Attempt::REDIRECTED);
  ack.mutable_redirect()->set_host(*HostOf(next.url));
  ack.mutable_redirect()->set_state(trail.SerializeAsString());
  return ack;
}

class Fetcher {
 public:
  explicit Fetcher(FetchOptions options)
      : options_(std::move(options)),
        client_(options_.endpoint),
        http_({options_.ca_file, options_.allowed}) {}

  v1::Ack Handle(const v1::Grant& grant, const std::stop_token& stop) {
    v1::FetchPayload payload;
    const absl::Status parsed = FromJson(grant.job().json(), payload);
    absl::StatusOr<HttpRequest> request = parsed.ok() ? RequestOf(payload) : parsed;
    if (!request.ok()) return Reject(MessageOf(At("payload", request.status())));

    if (const std::string& trace = grant.job().traceparent(); !trace.empty()) {
      request->headers.emplace("traceparent", trace);
    }

    // The coordinator retries by itself after a timeout or a lost worker, and is then refused here.
    const bool once = !IsIdempotent(request->method) && grant.job().max_attempts() <= 1;
    if (once && grant.attempt() > 1 && !grant.has_redirect()) {
      return Reject(request->method + " is not sent twice unless the job sets max_attempts");
    }
    absl::StatusOr<v1::Ack> ack = Fetch(grant, payload.url(), *std::move(request), stop);
    if (!ack.ok()) ack = AckOfError(ack.status());
    ack->set_no_retry(once);
    return *std::move(ack);
  }

 private:
  absl::StatusOr<v1::Ack> Fetch(const v1::Grant& grant, const std::string& url, HttpRequest request,
                                const std::stop_token& stop) {
    v1::FetchResult result;
    result.set_url(url);
    const bool repeatable = request.method == "GET" && !request.headers.contains("if-none-match") &&
                            !request.headers.contains("if-modified-since");
    Body body(options_.output, grant, url);
    request.receive = [&](std::string_view bytes) { return body.Add(bytes); };
    std::optional<v1::FetchResult> earlier = repeatable ? EarlierResult(grant) : std::nullopt;
    if (earlier && !body.CanReuse(*earlier)) earlier.reset();

    v1::FetchTrail trail;
    if (!trail.ParseFromString(grant.redirect().state()))
      return absl::DataLossError("the redirect's state is not a FetchTrail");
    for (const auto& hop : trail.hops()) WEIR_RETURN_IF_ERROR(Follow(hop, request));
    request.cookies.emplace(trail.cookies().begin(), trail.cookies().end());
    const bool stale = grant.has_redirect() && UnixNow() - trail.time() > kRedirectFreshFor.count();

    for (const std::string host = *HostOf(request.url);;) {
      const bool conditional = earlier && earlier->final_url() == request.url;
      WEIR_ASSIGN_OR_RETURN(HttpResponse response,
                            Send(request, conditional ? ConditionsOf(*earlier) : Headers(), stop));
      if (response.status >= 400) return AckOfRefusal(response, stale);
      if (conditional && response.status == 304) {
        earlier->set_not_modified(true);
        return Success(grant, *earlier, repeatable);
      }
      if (response.status < 300 || response.redirect.empty()) {
        WEIR_RETURN_IF_ERROR(Fill(result, request, response, body));
        return Success(grant, result, repeatable);
      }
      if (trail.hops_size() >= kMaxRedirects)
        return Invalid("more than {} redirects", kMaxRedirects);
      v1::FetchTrail::Hop& hop = *trail.add_hops();
      hop.set_status(response.status);
      hop.set_location(response.redirect);
      WEIR_RETURN_IF_ERROR(Follow(hop, request));
      request.cookies = std::move(response.cookies);
      if (grant.redirectable() && *HostOf(request.url) != host)
        return AckOfRedirect(request, trail);
    }
  }

  absl::StatusOr<HttpResponse> Send(HttpRequest request, Headers conditions,
                                    const std::stop_token& stop) {
    request.headers.merge(conditions);
    for (const SecretHeader& secret : options_.secrets) {
      if (secret.IsFor(*OriginOf(request.url))) request.headers[secret.name] = secret.value;
    }
    return http_.Send(request, stop);
  }

  static absl::Status Fill(v1::FetchResult& result, const HttpRequest& request,
                           const HttpResponse& response, Body& body) {
    const bool ranged = request.headers.contains("range");
    if (response.status == 206 && !ranged)
      return absl::UnavailableError("HTTP 206: only part of the body was sent");
    const bool asked =
        request.headers.contains("if-none-match") || request.headers.contains("if-modified-since");
    if (response.status >= 300 && !(response.status == 304 && asked))
      return Invalid("{}", response.Summary());
    result.set_status(response.status);
    result.set_final_url(ToUtf8(request.url));
    result.mutable_headers()->insert(response.headers.begin(), response.headers.end());
    const bool bodiless = response.status >= 300 || request.method == "HEAD";
    return bodiless ? absl::OkStatus() : body.Finish(result);
  }

  // The memo is the id of a job whose result has an ETag or a Last-Modified, and the body that goes
  // with it. So there is no conditional request once that body has passed its retention.
  static absl::StatusOr<v1::Ack> Success(const v1::Grant& grant, const v1::FetchResult& result,
                                         bool repeatable) {
    v1::Ack ack = Succeed(ToJson(result));
    if (ack.result().size() > kMaxResultBytes) return TooBigError();
    if (repeatable && result.status() == 200 && !ConditionsOf(result).empty()) {
      ack.set_memo(std::to_string(grant.job_id()));
    }
    return ack;
  }

  std::optional<v1::FetchResult> EarlierResult(const v1::Grant& grant) const {
    uint64_t id = 0;
    if (!absl::SimpleAtoi(grant.memo(), &id)) return std::nullopt;
    const absl::StatusOr<v1::Job> job = client_.Get(id, std::chrono::seconds(1));
    v1::FetchResult result;
    // An explicit key may have stood for another request.
    const auto request_of = [](const v1::JobSpec& spec) {
      return WithNormalUrl(CanonicalJson(spec.json()).value_or(""));
    };
    if (!job.ok() || request_of(job->spec()) != request_of(grant.job()) ||
        !FromJson(job->result(), result).ok()) {
      return std::nullopt;
    }
    return result;
  }

  const FetchOptions options_;
  const Client client_;
  HttpClient http_;
};

}  // namespace

absl::StatusOr<Handler> FetchHandler(FetchOptions options) {
  if (!options.output.empty()) {
    std::error_code error;
    std::filesystem::create_directories(options.output, error);
    if (error)
      return SystemError("cannot create the output folder " + Quote(options.output), error.value());
    options.output = std::filesystem::canonical(options.output, error);
    WEIR_RETURN_IF_ERROR(At("the output folder", CheckText(options.output, kMaxKeyBytes)));
  }
  return [fetcher = std::make_shared<Fetcher>(std::move(options))](const v1::Grant& grant,
                                                                   const std::stop_token& stop) {
    return fetcher->Handle(grant, stop);
  };
}

}  // namespace weir
