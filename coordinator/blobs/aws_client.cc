#include "coordinator/blobs/aws_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <pugixml.hpp>
#include <random>
#include <thread>
#include <utility>

#include "absl/strings/escaping.h"
#include "common/clock.h"
#include "common/limits.h"
#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::blobs {
namespace {

constexpr int kMostTries = 5;
constexpr int kMostTimeouts = 2;
constexpr std::chrono::milliseconds kFirstRetryAfter{100};
constexpr size_t kMaxAwsMessageBytes = 300;

struct Exchange {
  const AwsRequest& request;
  const std::atomic<bool>& stopped;
  std::string body;
  curl_off_t moved = 0;
  Time moved_at = SteadyNow();
  int sent = 0;  // libcurl repeats a request by itself if a reused connection dies.
};

int OnRequest(void* exchange, char* /*server*/, char* /*local*/, int /*server_port*/,
              int /*local_port*/) {
  ++static_cast<Exchange*>(exchange)->sent;
  return CURL_PREREQFUNC_OK;
}

size_t OnBody(const char* bytes, size_t /*one*/, size_t size, Exchange* exchange) {
  if (exchange->body.size() + size > std::max(exchange->request.most_bytes, kMiB)) return 0;
  exchange->body.append(bytes, size);
  return size;
}

int OnProgress(Exchange* exchange, curl_off_t /*to_receive*/, curl_off_t received,
               curl_off_t /*to_send*/, curl_off_t sent) {
  const Time now = SteadyNow();
  if (std::exchange(exchange->moved, received + sent) != received + sent) exchange->moved_at = now;
  return exchange->stopped || now > exchange->moved_at + exchange->request.patience ? 1 : 0;
}

auto HeadersOf(const AwsRequest& request) {
  std::vector<std::string> headers = request.headers;
  if (request.signer) {
    // S3 requires it, and checks the body against it. libcurl signs it, but may not add it.
    headers.push_back("x-amz-content-sha256: " +
                      absl::BytesToHexString(Sha256().Add(request.body).Digest()));
    if (!request.signer->token.empty())
      headers.push_back("x-amz-security-token: " + request.signer->token);
  }
  curl_slist* list = nullptr;
  for (const std::string& header : headers) list = curl_slist_append(list, header.c_str());
  return std::unique_ptr<curl_slist, void (*)(curl_slist*)>(list, curl_slist_free_all);
}

int64_t NumberIn(CURL* curl, CURLINFO info) {
  long number = 0;  // NOLINT(google-runtime-int)
  curl_easy_getinfo(curl, info, &number);
  return number;
}

bool IsInDoubt(CURL* curl, CURLcode code, int sent) {
  if (code != CURLE_OK || sent > 1) return sent > 0;
  // These come from a gateway that has had no answer itself.
  const int64_t status = NumberIn(curl, CURLINFO_RESPONSE_CODE);
  return status == 502 || status == 504;
}

absl::StatusOr<AwsResponse> ResponseOf(CURL* curl, const AwsRequest& request, std::string body) {
  const int64_t status = NumberIn(curl, CURLINFO_RESPONSE_CODE);
  const bool success = status / 100 == 2;
  AwsResponse response{.body = std::move(body)};
  if (curl_header* etag = nullptr;
      curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK) {
    response.etag = etag->value;
  }
  // S3 answers some POSTs with 200 before it knows how they will end.
  if (success && request.method != "POST") return response;
  response.error = Shorten(XmlText(response.body, "//Error/Code"), kMaxAwsMessageBytes);
  response.message = Shorten(XmlText(response.body, "//Error/Message"), kMaxAwsMessageBytes);
  if (!success && response.ok()) response.error = fmt::format("HTTP {}", status);
  if (status >= 500 || status == 408 || status == 429 || (success && !response.ok()) ||
      response.error == "RequestTimeout" || response.error == "Throttling" ||
      response.error == "IDPCommunicationError") {
    return Error(Code::kUnavailable, "{} {}", response.error, response.message);
  }
  return response;
}

}  // namespace

AwsClient::AwsClient(std::string region, std::string ca_file)
    : region_(std::move(region)), ca_file_(std::move(ca_file)) {}

absl::StatusOr<AwsResponse> AwsClient::Send(const AwsRequest& request) {
  int timeouts = 0;
  for (int tries = 1;; ++tries) {
    if (stopped_) return absl::UnavailableError("the coordinator is stopping");
    absl::StatusOr<AwsResponse> response = SendOnce(request);
    if (absl::IsDeadlineExceeded(response.status())) {
      ++timeouts;
    } else if (!absl::IsUnavailable(response.status())) {
      return response;
    }
    if (tries == kMostTries || timeouts == kMostTimeouts)
      return absl::UnavailableError(response.status().message());
    std::random_device random;
    std::this_thread::sleep_for(kFirstRetryAfter * (1 << (tries - 1)) *
                                std::uniform_real_distribution(0.5, 1.0)(random));
  }
}

AwsClient::Handle AwsClient::TakeHandle() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) idle_.emplace_back(curl_easy_init(), curl_easy_cleanup);
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  WEIR_CHECK(handle != nullptr);
  return handle;
}

absl::StatusOr<AwsResponse> AwsClient::SendOnce(const AwsRequest& request) {
  const auto headers = HeadersOf(request);
  Exchange exchange{request, stopped_};
  exchange.body.reserve(request.most_bytes);
  Handle handle = TakeHandle();
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, OnProgress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, OnRequest);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &exchange);
  if (!ca_file_.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file_.c_str());
  if (request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : &request.body.front());
  }
  if (request.signer) {
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", region_).c_str());
    curl_easy_setopt(curl, CURLOPT_USERNAME, request.signer->key_id.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, request.signer->secret.c_str());
  }

  absl::StatusOr<AwsResponse> response;
  const CURLcode code = curl_easy_perform(curl);
  if (request.in_doubt != nullptr && IsInDoubt(curl, code, exchange.sent)) *request.in_doubt = true;
  switch (code) {
    case CURLE_OK:
      response = ResponseOf(curl, request, std::move(exchange.body));
      break;
    case CURLE_ABORTED_BY_CALLBACK:
      response = Error(Code::kDeadlineExceeded, "no answer for {}s", request.patience.count());
      break;
    case CURLE_WRITE_ERROR:
      response = absl::FailedPreconditionError("it sent more than was asked for");
      break;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      response = absl::FailedPreconditionError(curl_easy_strerror(code));
      break;
    default:
      response = absl::UnavailableError(curl_easy_strerror(code));
  }
  curl_easy_reset(curl);
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(handle));
  return response;
}

std::string UrlEncode(std::string_view text) {
  if (text.empty()) return "";
  const std::unique_ptr<char, void (*)(void*)> encoded(
      curl_easy_escape(nullptr, &text.front(), static_cast<int>(text.size())), curl_free);
  return encoded.get();
}

std::vector<std::string> XmlTexts(std::string_view xml, const std::string& path) {
  pugi::xml_document document;
  std::vector<std::string> texts;
  if (!document.load_buffer(xml.data(), xml.size())) return texts;
  for (const pugi::xpath_node& each : document.select_nodes(path.c_str())) {
    texts.emplace_back(each.node().child_value());
  }
  return texts;
}

std::string XmlText(std::string_view xml, const std::string& path) {
  const std::vector<std::string> texts = XmlTexts(xml, path);
  return texts.empty() ? "" : texts.front();
}

}  // namespace weir::blobs
