#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/net/listen.h"
#include "weir/endpoint.h"

struct MHD_Connection;

namespace weir {

struct WebRequest {
  // Both give an empty string for what is missing.
  std::string Header(const char* name) const;
  std::string Parameter(const char* name) const;
  // The IP address that it comes from.
  std::string Address() const;
  // Only to poll. It hangs up when the client leaves, and when the server stops.
  int Socket() const;
  // For a response that may go on for hours. The connection ends with it, and no longer counts
  // against the server's limits, so the handler must keep these under kMaxHttpStreams.
  void MakeLasting() const;

  MHD_Connection* connection = nullptr;
  std::string method;  // HEAD is given as GET.
  std::string path;
  std::string body;
};

struct WebResponse {
  unsigned status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
  // If set, it gives what follows `body`, in pieces, and then an empty one. An error cuts the
  // connection. The whole `length` may be unknown.
  std::function<absl::StatusOr<std::string>()> more;
  std::optional<uint64_t> length;
};

// An HTTP server whose connections, headers, bodies and idle time are all bounded. Each connection
// has a thread, so a handler may block.
class WebServer {
 public:
  struct Options {
    ListenAddress address;
    TlsFiles tls;  // Clients are not asked for certificates.
    // Sees a request before its body is read, and may refuse it.
    std::function<std::optional<WebResponse>(const WebRequest&)> screen;
    std::function<WebResponse(const WebRequest&)> handle;
  };

  static absl::StatusOr<std::unique_ptr<WebServer>> Start(Options options);
  // Waits for the handlers that are running.
  ~WebServer();

  // Such as "http://127.0.0.1:7431".
  const std::string& url() const { return url_; }

 private:
  class Daemon;
  WebServer() = default;

  std::unique_ptr<Daemon> daemon_;
  std::string url_;
};

}  // namespace weir
