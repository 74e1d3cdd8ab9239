#include "common/net/web_server.h"

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <netdb.h>

#include <atomic>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/clock.h"
#include "common/config.h"
#include "common/host_memory.h"
#include "common/limits.h"
#include "common/net/quota.h"
#include "common/net/tls.h"
#include "common/status.h"

namespace weir {
namespace {

using Pieces = decltype(WebResponse::more);
using Certificate = std::shared_ptr<gnutls_certificate_credentials_st>;

// Null if the files are not a pair, as in the middle of a renewal.
Certificate LoadCertificate(const TlsFiles& files) {
  gnutls_certificate_credentials_t raw = nullptr;
  WEIR_CHECK(gnutls_certificate_allocate_credentials(&raw) == 0);
  Certificate certificate(raw, gnutls_certificate_free_credentials);
  const int loaded = gnutls_certificate_set_x509_key_file(raw, files.cert.c_str(),
                                                          files.key.c_str(), GNUTLS_X509_FMT_PEM);
  return loaded < 0 ? nullptr : certificate;
}

struct WebConnection {
  Quota::Place place;  // Null once it is lasting.
  Certificate certificate;
};

WebConnection& StateOf(MHD_Connection* connection) {
  return *static_cast<WebConnection*>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
}

std::string Lookup(MHD_Connection* connection, MHD_ValueKind kind, const char* name) {
  const char* value = MHD_lookup_connection_value(connection, kind, name);
  return value == nullptr ? "" : value;
}

// Takes the response's `body` and `more`.
MHD_Response* Streamed(WebResponse& response) {
  const size_t block_bytes = response.length ? kMiB / 8 : 16 * kKiB;
  struct Stream {
    std::string piece;
    Pieces more;
    size_t sent = 0;
  };
  const auto read = [](void* state, uint64_t /*position*/, char* buffer, size_t most) -> ssize_t {
    Stream& stream = *static_cast<Stream*>(state);
    if (stream.sent == stream.piece.size()) {
      std::string().swap(stream.piece);  // The next may be long in coming.
      absl::StatusOr<std::string> next = stream.more();
      if (!next.ok()) return MHD_CONTENT_READER_END_WITH_ERROR;
      if (next->empty()) return MHD_CONTENT_READER_END_OF_STREAM;
      stream.piece = *std::move(next);
      stream.sent = 0;
    }
    const size_t count = stream.piece.copy(buffer, most, stream.sent);
    stream.sent += count;
    return static_cast<ssize_t>(count);
  };
  return MHD_create_response_from_callback(
      response.length.value_or(MHD_SIZE_UNKNOWN), block_bytes, read,
      new Stream{std::move(response.body), std::move(response.more)},
      [](void* state) { delete static_cast<Stream*>(state); });
}

MHD_Result Send(MHD_Connection* connection, WebResponse response) {
  MHD_Response* out = response.more
                          ? Streamed(response)
                          : MHD_create_response_from_buffer(
                                response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY);
  response.headers.emplace_back("Content-Type", response.type);
  response.headers.emplace_back("X-Content-Type-Options", "nosniff");
  response.headers.emplace_back("Cache-Control", "no-store");
  for (const auto& [name, value] : response.headers) {
    MHD_add_response_header(out, name.c_str(), value.c_str());
  }
  const MHD_Result result = MHD_queue_response(connection, response.status, out);
  MHD_destroy_response(out);
  return result;
}

std::string TextOf(const sockaddr* address) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(address, sizeof(sockaddr_storage), host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  return std::string(absl::StripPrefix(host.data(), "::ffff:"));
}

WebResponse TooLarge() {
  return {413, fmt::format("the body is over the limit of {} bytes\n", kMaxHttpBodyBytes)};
}

}  // namespace

std::string WebRequest::Header(const char* name) const {
  return Lookup(connection, MHD_HEADER_KIND, name);
}

std::string WebRequest::Address() const {
  return TextOf(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
}

int WebRequest::Socket() const {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

void WebRequest::MakeLasting() const { StateOf(connection).place.reset(); }

std::string WebRequest::Parameter(const char* name) const {
  return Lookup(connection, MHD_GET_ARGUMENT_KIND, name);
}

class WebServer::Daemon {
 public:
  explicit Daemon(Options options) : options_(std::move(options)) {}
  ~Daemon() {
    if (daemon_ != nullptr) MHD_stop_daemon(daemon_);
  }

  // Returns its URL.
  absl::StatusOr<std::string> Start() {
    const ListenAddress& address = options_.address;
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    if (address.socket.ss_family == AF_INET6) flags |= MHD_USE_DUAL_STACK;
    WEIR_ASSIGN_OR_RETURN(std::string cert, ReadConfigFile(options_.tls.cert));
    WEIR_ASSIGN_OR_RETURN(std::string key, ReadConfigFile(options_.tls.key));
    std::string priorities = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1";
    std::vector<MHD_OptionItem> items = {
        {MHD_OPTION_SOCK_ADDR, 0, &options_.address.socket},
        {MHD_OPTION_CONNECTION_LIMIT, kMaxHttpConnections + kMaxHttpStreams},
        {MHD_OPTION_NOTIFY_CONNECTION, reinterpret_cast<intptr_t>(&OnConnection), this},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, kMaxHttpHeaderBytes},
        {MHD_OPTION_CONNECTION_TIMEOUT, kHttpIdle.count()},
        {MHD_OPTION_NOTIFY_COMPLETED, reinterpret_cast<intptr_t>(&OnCompleted), this}};
    if (!cert.empty()) {
      flags |= MHD_USE_TLS;
      items.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, cert.data()});
      items.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, key.data()});
      items.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0, priorities.data()});
    }
    items.push_back({MHD_OPTION_END});
    daemon_ = MHD_start_daemon(flags, address.port, &OnAccept, this, &OnRequest, this,
                               MHD_OPTION_ARRAY, items.data(), MHD_OPTION_END);
    if (daemon_ == nullptr) return SystemError("cannot listen on " + address.Text());
    const uint16_t port = MHD_get_daemon_info(daemon_, MHD_DAEMON_INFO_BIND_PORT)->port;
    return (cert.empty() ? "http://" : "https://") + address.WithPort(port);
  }

 private:
  struct Exchange {
    WebRequest request;
    std::optional<WebResponse> refusal;  // The rest of the body is then thrown away.
    size_t unread = 0;
  };

  // Called when the headers are in, for each piece of the body, and when the body has ended.
  static MHD_Result OnRequest(void* daemon, MHD_Connection* connection, const char* path,
                              const char* method, const char* /*version*/, const char* piece,
                              size_t* size, void** state) {
    Daemon& self = *static_cast<Daemon*>(daemon);
    auto* exchange = static_cast<Exchange*>(*state);
    if (exchange == nullptr) {
      const bool head = std::string_view(method) == "HEAD";
      *state = exchange = new Exchange{{connection, head ? "GET" : method, path}};
      std::optional<WebResponse> refusal = self.Screen(exchange->request);
      return refusal ? Send(connection, *std::move(refusal)) : MHD_YES;
    }
    if (*size > 0) {
      self.Take({piece, std::exchange(*size, 0)}, *exchange);
      return MHD_YES;
    }
    return Send(connection, exchange->refusal ? *exchange->refusal : self.Handle(*exchange));
  }

  WebResponse Handle(Exchange& exchange) {
    WebResponse response = options_.handle(exchange.request);
    const bool lasting = !StateOf(exchange.request.connection).place;
    if (lasting && response.more) {
      response.more = Bounded(exchange, std::move(response.body), std::move(response.more));
      response.body.clear();
    } else if (!response.more && !HoldUnread(exchange, response.body.size())) {
      response = {503,
                  "the answer was dropped, because earlier ones that have not been read fill their "
                  "memory\n"};
    }
    if (lasting) response.headers.emplace_back("Connection", "close");
    return response;
  }

  // Ends a stream in place of giving it a piece that there is no memory for.
  Pieces Bounded(Exchange& exchange, std::string first, Pieces more) {
    return [this, &exchange, first = std::move(first), more = std::move(more)]() mutable {
      unread_ -= std::exchange(exchange.unread, 0);
      absl::StatusOr<std::string> piece = first.empty() ? more() : std::exchange(first, {});
      if (piece.ok() && !HoldUnread(exchange, piece->size())) piece = "";
      return piece;
    };
  }

  // False if there is no memory for what the client has yet to read.
  bool HoldUnread(Exchange& exchange, size_t bytes) {
    if (bytes <= kSmallHttpBodyBytes) return true;
    if (unread_ > ScaledToHost(kMaxUnreadBytes, kLeastUnreadBytes)) return false;
    unread_ += exchange.unread = bytes;
    return true;
  }

  std::optional<WebResponse> Screen(const WebRequest& request) const {
    if (size_t length = 0;
        absl::SimpleAtoi(request.Header("Content-Length"), &length) && length > kMaxHttpBodyBytes) {
      return TooLarge();
    }
    return options_.screen ? options_.screen(request) : std::nullopt;
  }

  void Take(std::string_view piece, Exchange& exchange) {
    if (exchange.refusal) return;
    exchange.request.body += piece;
    buffered_ += piece.size();
    // Small ones are bounded by the connections, and a flood of submissions must not keep them out.
    if (buffered_ > ScaledToHost(kMaxHttpBufferedBytes, kLeastBufferBytes) &&
        exchange.request.body.size() > kSmallHttpBodyBytes) {
      exchange.refusal = {
          429, "large requests are arriving faster than there is memory for; retry later\n"};
    }
    if (exchange.request.body.size() > kMaxHttpBodyBytes) exchange.refusal = TooLarge();
    if (exchange.refusal) buffered_ -= std::exchange(exchange.request.body, {}).size();
  }

  static void OnCompleted(void* daemon, MHD_Connection* /*connection*/, void** state,
                          MHD_RequestTerminationCode /*code*/) {
    const std::unique_ptr<Exchange> exchange(
        static_cast<Exchange*>(std::exchange(*state, nullptr)));
    if (!exchange) return;
    static_cast<Daemon*>(daemon)->buffered_ -= exchange->request.body.size();
    static_cast<Daemon*>(daemon)->unread_ -= exchange->unread;
  }

  // Only the listening thread takes places, so this one is still free in OnConnection.
  static MHD_Result OnAccept(void* daemon, const sockaddr* address, socklen_t /*size*/) {
    return static_cast<Daemon*>(daemon)->connections_.Take(TextOf(address)) ? MHD_YES : MHD_NO;
  }

  static void OnConnection(void* daemon, MHD_Connection* connection, void** state,
                           MHD_ConnectionNotificationCode code) {
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) return delete static_cast<WebConnection*>(*state);
    Daemon& self = *static_cast<Daemon*>(daemon);
    *state = new WebConnection{self.connections_.Take(WebRequest{connection}.Address()),
                               self.GiveCertificate(connection)};
  }

  // Gives a new connection the newest good certificate. Only the listening thread calls it.
  Certificate GiveCertificate(MHD_Connection* connection) {
    if (options_.tls.cert.empty()) return nullptr;
    if (const Time now = SteadyNow(); now >= reload_at_) {
      if (Certificate renewed = LoadCertificate(options_.tls)) certificate_ = std::move(renewed);
      reload_at_ = now + std::chrono::seconds(kTlsRefreshSeconds);
    }
    if (!certificate_) return nullptr;
    void* session =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    gnutls_credentials_set(static_cast<gnutls_session_t>(session), GNUTLS_CRD_CERTIFICATE,
                           certificate_.get());
    return certificate_;
  }

  Options options_;
  Quota connections_{kMaxHttpConnections, kMaxHttpConnectionsPerAddress};
  std::atomic<size_t> buffered_ = 0;
  std::atomic<size_t> unread_ = 0;
  Certificate certificate_;
  Time reload_at_;
  MHD_Daemon* daemon_ = nullptr;
};

absl::StatusOr<std::unique_ptr<WebServer>> WebServer::Start(Options options) {
  std::unique_ptr<WebServer> server(new WebServer());
  server->daemon_ = std::make_unique<Daemon>(std::move(options));
  WEIR_ASSIGN_OR_RETURN(server->url_, server->daemon_->Start());
  return server;
}

WebServer::~WebServer() = default;

}  // namespace weir
