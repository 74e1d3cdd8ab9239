#include "worker/http/http.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "common/clock.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "common/url.h"
#include "worker/http/decoder.h"
#include "worker/http/echo.h"
#include "worker/http/proxy.h"

namespace weir {
namespace {

// A little more of an unwanted body is read, to keep the connection, but not a lot.
constexpr size_t kMostDiscardedBytes = 64 * kKiB;
// More than is shown, so that no credential is cut before it is found.
constexpr size_t kSearchedBodyBytes = kMaxErrorBodyBytes + 16 * kKiB;
constexpr int64_t kConnectionsKept = 4;

std::string ValueOf(const Headers& headers, const std::string& name) {
  return headers.contains(name) ? headers.at(name) : "";
}

std::optional<double> NumberIn(const Headers& headers, const std::string& name) {
  double number = 0;
  const bool valid = absl::SimpleAtod(ValueOf(headers, name), &number) && std::isfinite(number);
  return valid ? std::optional(number) : std::nullopt;
}

bool IsRateUsedUp(int status, const Headers& headers) {
  const std::optional<double> left = NumberIn(headers, "x-ratelimit-remaining");
  return left ? *left < 1 : status == 429;
}

// X-RateLimit-Reset is seconds left, Unix seconds or Unix milliseconds. Only its size says which.
double SecondsUntilReset(const Headers& headers) {
  const double reset = NumberIn(headers, "x-ratelimit-reset").value_or(0);
  const double now = std::chrono::duration<double>(WallNow().time_since_epoch()).count();
  return reset < 1e9 ? reset : (reset < 1e12 ? reset : reset / 1000) - now;
}

class Transfer {
 public:
  Transfer(const HttpRequest& request, Origin origin, const HttpClient::Options& options,
           std::stop_token stop)
      : request_(request), origin_(std::move(origin)), options_(options), stop_(std::move(stop)) {
    Set(CURLOPT_URL, request.url.c_str());
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    // In HTTP/2, giving up on a request would not close its socket.
    Set(CURLOPT_HTTP_VERSION, int64_t{CURL_HTTP_VERSION_1_1});
    // libcurl sends a request again by itself if a reused connection turns out to be dead.
    const int64_t once{!request.repeatable && !IsIdempotent(request.method)};
    Set(CURLOPT_FRESH_CONNECT, once);
    // Left open, such connections would pile up, and take all of a small server's threads.
    Set(CURLOPT_FORBID_REUSE, once);

    Set(CURLOPT_USERAGENT, "weir");
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_QUICK_EXIT, 1L);  // Or a transfer that is stopped waits for its DNS lookup.
    Set(CURLOPT_BUFFERSIZE, int64_t{256 * kKiB});
    Set(CURLOPT_ERRORBUFFER, detail_.data());
    Set(CURLOPT_WRITEFUNCTION, OnBody);
    Set(CURLOPT_WRITEDATA, this);
    Set(CURLOPT_HEADERFUNCTION, OnHeader);
    Set(CURLOPT_HEADERDATA, this);
    if (!options.ca_file.empty()) Set(CURLOPT_CAINFO, options.ca_file.c_str());
    if (options.allowed) {
      Set(CURLOPT_OPENSOCKETFUNCTION, OnOpenSocket);
      Set(CURLOPT_OPENSOCKETDATA, this);
    }
    SetMethodAndBody();
    if (request.cookies) {
      Set(CURLOPT_COOKIEFILE, "");
      for (const std::string& cookie : *request.cookies) Set(CURLOPT_COOKIELIST, cookie.c_str());
    }
    for (const auto& [name, value] : request.headers) {
      if (name == "cookie" && request.cookies && !request.cookies->empty()) {
        Set(CURLOPT_COOKIE, value.c_str());  // So that they all go in one header.
      } else {
        AddHeader(fmt::format("{}{}{}", name, value.empty() ? ";" : ": ", value));
      }
    }
    if (!request.headers.contains("range") && !request.headers.contains("accept-encoding"))
      AddHeader("Accept-Encoding: gzip");
    AddHeader("Expect:");
    if (!request.headers.contains("content-type")) AddHeader("Content-Type:");
    Set(CURLOPT_HTTPHEADER, headers_.get());
  }

  // Through a multi handle, because only that can be woken at once.
  absl::StatusOr<HttpResponse> Perform(CURLM* multi) {
    const std::stop_callback on_stop(stop_, [&] { curl_multi_wakeup(multi); });
    curl_multi_add_handle(multi, easy_.get());
    int count = 1;
    while (!stop_.stop_requested() && curl_multi_perform(multi, &count) == CURLM_OK && count > 0) {
      curl_multi_poll(multi, nullptr, 0, 10'000, nullptr);
    }
    const CURLMsg* done = curl_multi_info_read(multi, &count);
    const CURLcode code = done == nullptr ? CURLE_ABORTED_BY_CALLBACK : done->data.result;
    curl_multi_remove_handle(multi, easy_.get());

    // A refusal counts even if it was cut short, as it often is while a body is still being sent.
    if (Status() >= 400) return Response();
    WEIR_RETURN_IF_ERROR(error_);
    if (code == CURLE_OK) {
      if (headers_whole_ && (!decoder_ || decoder_->whole())) return Response();
      return absl::UnavailableError("the response was cut short");
    }
    if (refused_ && !opened_) return NotAllowed(origin_.host, *refused_);
    return Error(code == CURLE_URL_MALFORMAT ? Code::kInvalidArgument : Code::kUnavailable, "{}",
                 detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(code));
  }

 private:
  template <typename Value>
  void Set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void AddHeader(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  void SetMethodAndBody() {
    if (request_.method == "HEAD") return Set(CURLOPT_NOBODY, 1L);
    Set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    if (struct stat info{}; request_.file >= 0 && fstat(request_.file, &info) == 0) {
      file_size_ = info.st_size;
      Set(CURLOPT_POST, 1L);
      Set(CURLOPT_POSTFIELDSIZE_LARGE, file_size_);
      Set(CURLOPT_READFUNCTION, OnRead);
      Set(CURLOPT_READDATA, this);
      Set(CURLOPT_SEEKFUNCTION, OnSeek);
      Set(CURLOPT_SEEKDATA, this);
    } else if (request_.body) {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body->size()));
      Set(CURLOPT_POSTFIELDS, request_.body->data());
    }
  }

  int Status() const {
    int64_t status = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &status);
    return static_cast<int>(status);
  }

  Headers ReadHeaders() const {
    Headers headers;
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(easy_.get(), CURLH_HEADER, -1, header)) != nullptr;) {
      const std::string name = ToUtf8(absl::AsciiStrToLower(header->name));
      std::string& value = headers[name];
      // A cookie's date has a comma of its own.
      if (!value.empty()) value += name == "set-cookie" ? "\n" : ", ";
      value += ToUtf8(header->value);
    }
    return headers;
  }

  HttpResponse Response() {
    HttpResponse response{.status = Status(), .headers = ReadHeaders()};
    if (!body_start_.empty())
      response.body_start = WithoutEchoes(body_start_, request_).substr(0, kMaxErrorBodyBytes);
    if (decoder_) {  // They described the body as it was on the wire.
      response.headers.erase("content-encoding");
      response.headers.erase("content-length");
    }
    const char* redirect = nullptr;
    curl_easy_getinfo(easy_.get(), CURLINFO_REDIRECT_URL, &redirect);
    if (redirect != nullptr) response.redirect = redirect;
    response.retry_after = RetryAfter(response.headers);
    curl_slist* cookies = nullptr;
    curl_easy_getinfo(easy_.get(), CURLINFO_COOKIELIST, &cookies);
    for (const curl_slist* each = cookies; each != nullptr; each = each->next) {
      response.cookies.emplace_back(each->data);
    }
    curl_slist_free_all(cookies);
    return response;
  }

  std::chrono::seconds RetryAfter(const Headers& headers) const {
    curl_off_t seconds = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &seconds);
    if (seconds == 0 && IsRateUsedUp(Status(), headers)) {
      const auto most = static_cast<double>(std::chrono::seconds(kMaxRetryAfter).count());
      seconds =
          static_cast<curl_off_t>(std::ceil(std::clamp(SecondsUntilReset(headers), 0.0, most)));
    }
    return std::clamp<std::chrono::seconds>(std::chrono::seconds(seconds), {}, kMaxRetryAfter);
  }

  absl::Status Decode(std::string_view bytes) {
    if (!std::exchange(has_body_, true)) {
      const Headers headers = ReadHeaders();
      if (request_.begin) request_.begin(headers);
      if (Status() != 206) {
        WEIR_ASSIGN_OR_RETURN(decoder_, Decoder::For(ValueOf(headers, "content-encoding")));
      }
    }
    if (!decoder_) return Take(bytes);
    // A few bytes can stand for very many.
    return decoder_->Add(bytes, [&](std::string_view piece) {
      return stop_.stop_requested() ? absl::CancelledError() : Take(piece);
    });
  }

  absl::Status Take(std::string_view bytes) {
    if (Status() < 300) return request_.receive(bytes);
    body_start_.append(bytes.substr(0, kSearchedBodyBytes - body_start_.size()));
    // libcurl names a redirect's target only once it has read the whole response.
    const bool enough = (discarded_ += bytes.size()) > kMostDiscardedBytes && Status() >= 400;
    return enough ? absl::CancelledError() : absl::OkStatus();
  }

  static size_t OnHeader(char* bytes, size_t /*one*/, size_t size, void* transfer) {
    bool& whole = static_cast<Transfer*>(transfer)->headers_whole_;
    const std::string_view line(bytes, size);
    whole = line == "\r\n" || line == "\n" || (whole && !line.starts_with("HTTP/"));
    return size;
  }

  static size_t OnBody(char* bytes, size_t /*one*/, size_t size, void* transfer) {
    Transfer& self = *static_cast<Transfer*>(transfer);
    if (size == 0) return 0;
    self.error_ = self.Decode({bytes, size});
    return self.error_.ok() ? size : CURL_WRITEFUNC_ERROR;
  }

  static size_t OnRead(char* buffer, size_t /*one*/, size_t most, void* transfer) {
    Transfer& self = *static_cast<Transfer*>(transfer);
    const size_t wanted = std::min<size_t>(most, self.file_size_ - self.file_offset_);
    const ssize_t size = pread(self.request_.file, buffer, wanted, self.file_offset_);
    if (size > 0 || wanted == 0) {
      self.file_offset_ += size;
      return size;
    }
    self.error_ = size < 0 ? SystemError("cannot read the file")
                           : absl::AbortedError("the file shrank while it was sent");
    return CURL_READFUNC_ABORT;
  }

  static int OnSeek(void* transfer, curl_off_t offset, int /*from_start*/) {
    static_cast<Transfer*>(transfer)->file_offset_ = offset;
    return CURL_SEEKFUNC_OK;
  }

  // Checking here, after the name is resolved, leaves no second lookup to answer differently.
  static curl_socket_t OnOpenSocket(void* transfer, curlsocktype /*purpose*/, curl_sockaddr* peer) {
    Transfer& self = *static_cast<Transfer*>(transfer);
    const Address address = AddressOf(peer->addr);
    // Only a proxy, which the worker's own environment names, is reached on another port.
    const bool proxy =
        ntohs(reinterpret_cast<const sockaddr_in&>(peer->addr).sin_port) != self.origin_.port;
    if (!proxy && !IsAllowed(address, *self.options_.allowed)) {
      self.refused_ = address;
      return CURL_SOCKET_BAD;
    }
    self.opened_ = true;
    return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
  }

  const HttpRequest& request_;
  const Origin origin_;
  const HttpClient::Options& options_;
  const std::stop_token stop_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  const std::unique_ptr<CURL, void (*)(CURL*)> easy_{curl_easy_init(), curl_easy_cleanup};
  absl::Status error_;
  bool headers_whole_ = false;
  bool has_body_ = false;
  std::unique_ptr<Decoder> decoder_;
  std::string body_start_;
  size_t discarded_ = 0;
  curl_off_t file_size_ = 0;
  curl_off_t file_offset_ = 0;
  std::optional<Address> refused_;
  bool opened_ = false;
};

}  // namespace

bool IsToken(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) ||
           std::string_view("!#$%&'*+-.^_`|~").find(c) != std::string_view::npos;
  });
}

bool IsHarmlessHeader(const std::string& name) {
  constexpr std::array kHarmless = {"accept", "accept-language", "content-type", "range",
                                    "user-agent"};
  return std::ranges::count(kHarmless, name) > 0;
}

bool IsIdempotent(const std::string& method) {
  constexpr std::array kMethods = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE"};
  return std::ranges::count(kMethods, method) > 0;
}

absl::Status CheckHeader(const std::string& name, const std::string& value) {
  if (!IsToken(name)) return Invalid("{} is not a header's name", Quote(name));
  constexpr std::array kReserved = {"host", "content-length", "transfer-encoding"};
  if (std::ranges::count(kReserved, absl::AsciiStrToLower(name)) > 0) {
    return Invalid("the header {} is set by the worker", name);
  }
  if (std::ranges::none_of(value, [](char c) { return c != '\t' && absl::ascii_iscntrl(c); }))
    return absl::OkStatus();
  return Invalid("the value of the header {} has a line break or another control character", name);
}

std::string HttpResponse::Summary() const {
  std::string text = body_start;
  absl::RemoveExtraAsciiWhitespace(&text);
  std::ranges::replace_if(text, absl::ascii_isspace, ' ');
  return fmt::format("HTTP {}{}{}", status, text.empty() ? "" : ": ", text);
}

bool HttpResponse::AsksToWait() const {
  if (status == 429 || status == 503 || (status == 403 && IsRateUsedUp(status, headers)))
    return true;
  return headers.contains("retry-after") && (status == 403 || status == 413 || status >= 500);
}

HttpClient::HttpClient(Options options) : options_(std::move(options)) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

HttpClient::~HttpClient() {
  for (CURLM* multi : idle_) curl_multi_cleanup(multi);
}

absl::StatusOr<HttpResponse> HttpClient::Send(const HttpRequest& request,
                                              const std::stop_token& stop) {
  WEIR_ASSIGN_OR_RETURN(const Origin origin, OriginOf(request.url));
  if (options_.allowed) {
    WEIR_RETURN_IF_ERROR(CheckBehindProxy(origin, *options_.allowed, stop));
  }
  std::unique_lock lock(mutex_);
  if (idle_.empty())
    curl_multi_setopt(idle_.emplace_back(curl_multi_init()), CURLMOPT_MAXCONNECTS,
                      kConnectionsKept);
  CURLM* multi = idle_.back();
  idle_.pop_back();
  lock.unlock();
  absl::StatusOr<HttpResponse> response = Transfer(request, origin, options_, stop).Perform(multi);
  lock.lock();
  idle_.push_back(multi);
  return response;
}

}  // namespace weir
