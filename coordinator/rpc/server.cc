#include "coordinator/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <grpcpp/security/tls_credentials_options.h>

#include <future>
#include <semaphore>

#include "absl/cleanup/cleanup.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/net/tls.h"
#include "common/net/tls_copies.h"
#include "common/status.h"
#include "coordinator/core/lifecycle/confinement.h"
#include "coordinator/rpc/message_stream.h"
#include "coordinator/rpc/stream.h"
#include "coordinator/rpc/unary.h"
#include "coordinator/rpc/wire.h"
#include "coordinator/store/backup.h"
#include "weir/v1/admin.grpc.pb.h"
#include "weir/v1/jobs.grpc.pb.h"
#include "weir/v1/workers.grpc.pb.h"

namespace weir::rpc {
namespace {

using grpc::ByteBuffer;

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
  explicit Calls(api::Api& api) : api_(api), unary_(api, unread_) {}

  const api::Method& Serve(const char* service, const char* name) {
    const api::Method* method = api::FindMethod(fmt::format("/{}/{}", service, name));
    WEIR_CHECK(method != nullptr);
    ++served_;
    return *method;
  }
  bool ServesEveryMethod() const { return served_ == api::Methods().size(); }

  auto* Unary(const api::Method& method, grpc::CallbackServerContext& context,
              const ByteBuffer& request, ByteBuffer& response) {
    return unary_.Start(method, context, request, response);
  }

  Reactor* Stream(const api::Method& method, const grpc::CallbackServerContext& context) {
    if (method.prepare != nullptr) return StartSubmitStream(api_, method, unread_, context);
    const bool watches = method.descriptor().input_type() == v1::WatchRequest::descriptor();
    return watches ? StartWatch(api_, method, unread_, context)
                   : StartStream(api_, method, context);
  }

  // It has a thread to itself, because it reads the disk.
  absl::Status SendBackup(const api::Method& method, grpc::ServerContext& context,
                          grpc::ServerWriter<v1::BackupResponse>& writer) {
    WEIR_ASSIGN_OR_RETURN(const api::Access access,
                          api_.keys.Authorize(KeyOf(context), method.roles));
    const core::Caller caller{access.key, AddressOf(context)};
    WEIR_RETURN_IF_ERROR(core::CheckNotConfined(caller.confinement(), "a backup"));
    if (!backups_.try_acquire()) {
      return Error(Code::kResourceExhausted, "{} backups are running, the limit; retry later",
                   kMaxBackups);
    }
    const absl::Cleanup release = [this] { backups_.release(); };
    Backup backup(api_.store);
    api_.inbox.Push({0, core::Deed{.action = "backup", .what = "the store"}, caller});
    for (v1::BackupResponse next;;) {
      WEIR_ASSIGN_OR_RETURN(*next.mutable_piece(), backup.Next());
      if (next.piece().empty()) break;
      WEIR_RETURN_IF_ERROR(api_.keys.Reauthorize(KeyOf(context), method.roles, access));
      std::future<bool> written =
          std::async(std::launch::async, [&] { return writer.Write(next); });
      if (written.wait_for(kBackupIdle) == std::future_status::timeout) context.TryCancel();
      if (!written.get()) return absl::CancelledError();
    }
    Log(Level::kInfo, "backup sent");
    return absl::OkStatus();
  }

 private:
  api::Api& api_;
  const std::shared_ptr<Unread> unread_ = std::make_shared<Unread>();
  UnaryCalls unary_;
  std::counting_semaphore<kMaxBackups> backups_{kMaxBackups};
  size_t served_ = 0;
};

// Wraps a generated service in each of `Methods`, which makes that method take and give bytes.
template <typename Service, template <typename> typename... Methods>
struct AsBytes : Service {};
template <typename Service, template <typename> typename First,
          template <typename> typename... Rest>
struct AsBytes<Service, First, Rest...> : First<AsBytes<Service, Rest...>> {};

template <typename Generated, template <typename> typename... Methods>
struct Served : AsBytes<typename Generated::Service, Methods...> {
  explicit Served(Calls& its_calls) : calls(its_calls) {}
  const api::Method& Serve(const char* name) {
    return calls.Serve(Generated::service_full_name(), name);
  }

  Calls& calls;
};

// These do not compile for a method that is missing from its service's list.
#define WEIR_UNARY(name)                                                                          \
  const api::Method& method_##name = Serve(#name);                                                \
  grpc::ServerUnaryReactor* name(grpc::CallbackServerContext* context, const ByteBuffer* request, \
                                 ByteBuffer* response) override {                                 \
    return calls.Unary(method_##name, *context, *request, *response);                             \
  }
#define WEIR_STREAM(name)                                                                     \
  const api::Method& method_##name = Serve(#name);                                            \
  grpc::ServerBidiReactor<ByteBuffer, ByteBuffer>* name(grpc::CallbackServerContext* context) \
      override {                                                                              \
    return calls.Stream(method_##name, *context);                                             \
  }

struct JobsService final
    : Served<v1::Jobs, v1::Jobs::WithRawCallbackMethod_Submit, v1::Jobs::WithRawCallbackMethod_Call,
             v1::Jobs::WithRawCallbackMethod_Cancel, v1::Jobs::WithRawCallbackMethod_Retry,
             v1::Jobs::WithRawCallbackMethod_Wait, v1::Jobs::WithRawCallbackMethod_Explain,
             v1::Jobs::WithRawCallbackMethod_ListKeys, v1::Jobs::WithRawCallbackMethod_Get,
             v1::Jobs::WithRawCallbackMethod_List, v1::Jobs::WithRawCallbackMethod_ListOutcomes,
             v1::Jobs::WithRawCallbackMethod_GetLog, v1::Jobs::WithRawCallbackMethod_GetFeatures,
             v1::Jobs::WithRawCallbackMethod_Count, v1::Jobs::WithRawCallbackMethod_Watch,
             v1::Jobs::WithRawCallbackMethod_SubmitStream> {
  using Served::Served;
  WEIR_UNARY(Submit)
  WEIR_UNARY(Call)
  WEIR_UNARY(Cancel)
  WEIR_UNARY(Retry)
  WEIR_UNARY(Wait)
  WEIR_UNARY(Explain)
  WEIR_UNARY(ListKeys)
  WEIR_UNARY(Get)
  WEIR_UNARY(List)
  WEIR_UNARY(ListOutcomes)
  WEIR_UNARY(GetLog)
  WEIR_UNARY(GetFeatures)
  WEIR_UNARY(Count)
  WEIR_STREAM(Watch)
  WEIR_STREAM(SubmitStream)
};

struct WorkersService final
    : Served<v1::Workers, v1::Workers::WithRawCallbackMethod_Work,
             v1::Workers::WithRawCallbackMethod_Leave, v1::Workers::WithRawCallbackMethod_Save> {
  using Served::Served;
  WEIR_STREAM(Work)
  WEIR_UNARY(Leave)
  WEIR_UNARY(Save)
};

struct PermitsService final : Served<v1::Permits, v1::Permits::WithRawCallbackMethod_Hold,
                                     v1::Permits::WithRawCallbackMethod_ExplainHold> {
  using Served::Served;
  WEIR_STREAM(Hold)
  WEIR_UNARY(ExplainHold)
};

struct AdminService final
    : Served<v1::Admin, v1::Admin::WithRawCallbackMethod_Stats,
             v1::Admin::WithRawCallbackMethod_GetPool, v1::Admin::WithRawCallbackMethod_GetHistory,
             v1::Admin::WithRawCallbackMethod_GetCoordinator,
             v1::Admin::WithRawCallbackMethod_SetPool, v1::Admin::WithRawCallbackMethod_ResetPool,
             v1::Admin::WithRawCallbackMethod_SetPaused, v1::Admin::WithRawCallbackMethod_Release,
             v1::Admin::WithRawCallbackMethod_SetSchedule,
             v1::Admin::WithRawCallbackMethod_ListSchedules,
             v1::Admin::WithRawCallbackMethod_ControlSchedule,
             v1::Admin::WithRawCallbackMethod_ListAudit, v1::Admin::WithRawCallbackMethod_Declare,
             v1::Admin::WithRawCallbackMethod_StepDown> {
  using Served::Served;
  WEIR_UNARY(Stats)
  WEIR_UNARY(GetPool)
  WEIR_UNARY(GetHistory)
  WEIR_UNARY(GetCoordinator)
  WEIR_UNARY(SetPool)
  WEIR_UNARY(ResetPool)
  WEIR_UNARY(SetPaused)
  WEIR_UNARY(Release)
  WEIR_UNARY(SetSchedule)
  WEIR_UNARY(ListSchedules)
  WEIR_UNARY(ControlSchedule)
  WEIR_UNARY(ListAudit)
  WEIR_UNARY(Declare)
  WEIR_UNARY(StepDown)

  const api::Method& backup = Serve("Backup");
  grpc::Status Backup(grpc::ServerContext* context, const v1::BackupRequest* /*request*/,
                      grpc::ServerWriter<v1::BackupResponse>* writer) override {
    return ToGrpc(calls.SendBackup(backup, *context, *writer));
  }
};

#undef WEIR_UNARY
#undef WEIR_STREAM

}  // namespace

// A method that is not named above has no handler but gRPC's own, which answers UNIMPLEMENTED.
class Server::Service {
 public:
  explicit Service(api::Api& api) : calls(api) { WEIR_CHECK(calls.ServesEveryMethod()); }

  Calls calls;
  JobsService jobs{calls};
  WorkersService workers{calls};
  PermitsService permits{calls};
  AdminService admin{calls};
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor;
  std::unique_ptr<grpc::Server> server;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const std::optional<ListenAddress>& listen,
                                                      const TlsFiles& tls, api::Api& api) {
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
      .SetResourceQuota(
          grpc::ResourceQuota().Resize(kMaxTransportBytes).SetMaxThreads(kMaxBlockingCalls))
      .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)  // Or two coordinators would share a port.
      .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000)
      .AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0)
      .AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  Service& service = *server->service_;
  builder.RegisterService(&service.jobs)
      .RegisterService(&service.workers)
      .RegisterService(&service.permits)
      .RegisterService(&service.admin);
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
