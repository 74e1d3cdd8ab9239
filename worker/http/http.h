// One HTTP request and its response, for fetches and for `--post`. Redirects are the caller's.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/http/networks.h"

namespace weir {

// By lower-case name.
using Headers = std::map<std::string, std::string>;

// As lines of a Netscape cookie file.
using Cookies = std::vector<std::string>;

// Refuses whatever could start another line, or change where the request ends.
absl::Status CheckHeader(const std::string& name, const std::string& value);
bool IsToken(std::string_view text);
// Any header could be a credential, but for these few. It takes a name in lower case.
bool IsHarmlessHeader(const std::string& name);
bool IsIdempotent(const std::string& method);

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  Headers headers;
  // If set, those that apply are sent, and the response has them as it left them.
  std::optional<Cookies> cookies;
  // The body is one of these, or there is none. The file is read from its start.
  std::optional<std::string> body;
  int file = -1;
  // It does no harm if the server gets it twice, whatever its method.
  bool repeatable = false;
  // If set, it is called before the first piece of the body is received.
  std::function<void(const Headers&)> begin;
  // Takes the decompressed body of a 2xx response, piece by piece. An error ends the transfer.
  std::function<absl::Status(std::string_view)> receive;
};

struct HttpResponse {
  // "HTTP 404: " and the start of the body.
  std::string Summary() const;
  // Whether a refusal says that the server is busy, or that a rate limit is used up.
  bool AsksToWait() const;

  int status = 0;
  Headers headers;
  std::string body_start;  // Unless it is a 2xx.
  std::string redirect;    // An absolute URL, or empty.
  std::chrono::seconds retry_after{};
  Cookies cookies;
};

// Thread-safe. It keeps connections open between requests, and uses the proxies of the environment.
class HttpClient {
 public:
  struct Options {
    std::string ca_file;
    // If set, only public addresses and these may be connected to.
    std::optional<std::vector<Network>> allowed;
  };

  explicit HttpClient(Options options);
  ~HttpClient();

  // UNAVAILABLE means that the network or the server failed, and a whole response did not arrive.
  // Other errors will not pass by trying again, or are from `receive`. A transfer that is stopped
  // has closed its socket by the time this returns.
  absl::StatusOr<HttpResponse> Send(const HttpRequest& request, const std::stop_token& stop);

 private:
  const Options options_;
  std::mutex mutex_;
  std::vector<void*> idle_;  // libcurl multi handles, each with its open connections.
};

}  // namespace weir
