#include "coordinator/rpc/server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <map>
#include <semaphore>

#include "absl/cleanup/cleanup.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/net/tls.h"
#include "common/net/tls_copies.h"
#include "common/status.h"
#include "coordinator/cluster/replica.h"
#include "coordinator/core/state/confinement.h"
#include "coordinator/rpc/blocking_calls.h"
#include "coordinator/rpc/capacity.h"
#include "coordinator/rpc/message_stream.h"
#include "coordinator/rpc/stream.h"
#include "coordinator/rpc/unary.h"
#include "coordinator/rpc/wire.h"
#include "coordinator/store/backup.h"
#include "weir/v1/admin.grpc.pb.h"

namespace weir::rpc {
namespace {

using grpc::ByteBuffer;
using Kind = api::Method::Kind;

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const TlsFiles& files) {
  namespace tls = grpc::experimental;
  if (files.cert.empty()) return grpc::InsecureServerCredentials();
  const TlsFiles copies = CheckedCopiesOf(files);
  tls::TlsServerCredentialsOptions options(std::make_shared<tls::FileWatcherCertificateProvider>(
      copies.key, copies.cert, copies.ca, kTlsRefreshSeconds));
  options.watch_identity_key_cert_pairs();
  if (!files.ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return tls::TlsServerCredentials(options);
}

// What all the services pass their calls to. Each call is checked against its api::Method.
class Calls {
 public:
  Calls(api::Api& api, const Capacity& capacity)
      : api_(api), capacity_(capacity), unary_(api, capacity, unread_) {}

  auto* Unary(const api::Method& method, grpc::CallbackServerContext& context,
              const ByteBuffer& request, ByteBuffer& response) {
    return unary_.Start(method, context, request, response);
  }

  Reactor* Stream(const api::Method& method, const grpc::CallbackServerContext& context) {
    if (method.kind == Kind::kWorkStream) return StartStream(api_, method, context);
    const auto stream = method.kind == Kind::kWatch ? NewWatchStream(api_, method, unread_, context)
                        : method.kind == Kind::kReadOutput
                            ? NewOutputStream(api_, method, unread_, pacer_, context)
                            : NewSubmitStream(api_, method, unread_, context);
    return MessageStream::Start(stream, capacity_.TakePlace());
  }

  absl::Status Blocking(const api::Method& method, grpc::ServerContext& context,
                        BlockingStream& stream) {
    return ServeBlocking(api_, watchdog_, method, context, stream);
  }

  // It has a thread to itself, because it reads the disk.
  absl::Status SendBackup(const api::Method& method, grpc::ServerContext& context,
                          grpc::ServerWriter<v1::BackupResponse>& writer) {
    WEIR_ASSIGN_OR_RETURN(const api::Access access,
                          api_.keys.Authorize(KeyOf(context), method.roles));
    const core::Caller caller{access.key, AddressOf(api_, context)};
    WEIR_RETURN_IF_ERROR(core::CheckNotConfined(caller.confinement(), "a backup"));
    if (!backups_.try_acquire()) {
      return Error(Code::kResourceExhausted, "{} backups are running, the limit; retry later",
                   kMaxBackups);
    }
    const absl::Cleanup release = [this] { backups_.release(); };
    // Replicas share their blobs.
    const bool seeds = api_.replica != nullptr && api_.replica->IsPeerKey(KeyOf(context));
    Backup backup(api_.store, seeds ? nullptr : &api_.storage);
    api_.inbox.Push({0, core::AuditEvent{.action = "backup", .what = "the store"}, caller});
    for (v1::BackupResponse next;;) {
      WEIR_ASSIGN_OR_RETURN(*next.mutable_piece(), backup.Next());
      if (next.piece().empty()) break;
      WEIR_RETURN_IF_ERROR(api_.keys.Reauthorize(KeyOf(context), method.roles, access));
      Duration patience = kBackupIdle;
      if (!watchdog_.Await(context, patience, [&] { return writer.Write(next); }))
        return absl::CancelledError();
    }
    if (absl::Status damage = backup.Damage(); !damage.ok()) {
      v1::BackupResponse last;
      last.set_lacks_values(true);
      Duration patience = kBackupIdle;
      watchdog_.Await(context, patience, [&] { return writer.Write(last); });
      return damage;
    }
    Log(Level::kInfo, "backup sent");
    return absl::OkStatus();
  }

 private:
  api::Api& api_;
  const Capacity& capacity_;
  const std::shared_ptr<Unread> unread_ = std::make_shared<Unread>();
  UnaryCalls unary_;
  Pacer pacer_;
  Watchdog watchdog_;
  std::counting_semaphore<kMaxBackups> backups_{kMaxBackups};
};

// One service of the protos. It adds its methods as generated code would, but they take and give
// bytes. gRPC's generic service would do that too, but reflection does not list it.
class ProtoService final : public grpc::Service {
 public:
  void Add(const api::Method& method, Calls& calls) {
    using namespace grpc::internal;  // NOLINT(google-build-using-namespace)
    using Context = grpc::CallbackServerContext;
    const int index = methods_++;
    if (method.kind == Kind::kBackup) {
      const auto send = [&](ProtoService*, grpc::ServerContext* context, const v1::BackupRequest*,
                            grpc::ServerWriter<v1::BackupResponse>* writer) {
        return ToGrpc(calls.SendBackup(method, *context, *writer));
      };
      AddMethod(new RpcServiceMethod(
          method.path, RpcMethod::SERVER_STREAMING,
          new ServerStreamingHandler<ProtoService, v1::BackupRequest, v1::BackupResponse>(send,
                                                                                          this)));
    } else if (method.kind == Kind::kUpload || method.kind == Kind::kDownload ||
               method.kind == Kind::kPurge) {
      const auto serve = [&](ProtoService*, grpc::ServerContext* context, BlockingStream* stream) {
        return ToGrpc(calls.Blocking(method, *context, *stream));
      };
      AddMethod(new RpcServiceMethod(
          method.path, RpcMethod::BIDI_STREAMING,
          new BidiStreamingHandler<ProtoService, ByteBuffer, ByteBuffer>(serve, this)));
    } else if (method.IsUnary()) {
      AddMethod(new RpcServiceMethod(method.path, RpcMethod::NORMAL_RPC, nullptr));
      MarkMethodRawCallback(
          index, new CallbackUnaryHandler<ByteBuffer, ByteBuffer>(
                     [&](Context* context, const ByteBuffer* request, ByteBuffer* response) {
                       return calls.Unary(method, *context, *request, *response);
                     }));
    } else {
      AddMethod(new RpcServiceMethod(method.path, RpcMethod::BIDI_STREAMING, nullptr));
      MarkMethodRawCallback(index,
                            new CallbackBidiHandler<ByteBuffer, ByteBuffer>(
                                [&](Context* context) { return calls.Stream(method, *context); }));
    }
  }

 private:
  int methods_ = 0;
};

}  // namespace

class Server::Service {
 public:
  explicit Service(api::Api& api) : calls(api, capacity) {
    for (const api::Method& method : api::Methods()) {
      by_name[std::string(method.descriptor().service()->name())].Add(method, calls);
    }
  }

  Capacity capacity;
  Calls calls;
  std::map<std::string, ProtoService> by_name;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
  std::unique_ptr<grpc::Server> server;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const std::optional<ListenAddress>& listen,
                                                      const TlsFiles& tls, api::Api& api) {
  // Never undone: after any write that has had to wait, gRPC takes up to 10 s to shut down.
  grpc_init();
  std::unique_ptr<Server> server(new Server());
  server->service_ = std::make_unique<Service>(api);

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  if (listen) {
    builder.AddListeningPort(listen->Text(), CredentialsOf(tls), &port);
  } else {
    server->service_->acceptor = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        CredentialsOf(tls));
  }
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes)
      .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)  // Or two coordinators would share a port.
      .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000)
      .AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0)
      .AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  Service& service = *server->service_;
  service.capacity.Configure(builder);
  for (auto& [name, each] : service.by_name) builder.RegisterService(&each);
  service.server = builder.BuildAndStart();
  if (!service.server) {
    return Error(
        Code::kFailedPrecondition,
        "cannot listen on {}; is another coordinator running? Choose another address with --listen",
        listen.value_or(ListenAddress()).Text());
  }
  if (listen) server->address_ = listen->WithPort(port);
  return server;
}

void Server::Accept(int fd) {
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection{.fd = fd};
  service_->acceptor->HandleNewConnection(&connection);
}

Server::~Server() {
  if (!service_->server) return;
  service_->server->Shutdown(std::chrono::system_clock::now() + kShutdownTimeout);
  service_->server.reset();
}

}  // namespace weir::rpc
