// A client's connection, and how its calls get through a change of leader.
#include <algorithm>
#include <thread>
#include <utility>

#include "common/client/address_list.h"
#include "common/client/channel.h"
#include "common/client/job_waits.h"
#include "common/limits.h"
#include "common/status.h"

namespace weir {
namespace {

using std::chrono::system_clock;

constexpr std::chrono::seconds kLookUpEvery{1};
// A replica holds a connection while there is no leader. Where none runs, it is refused at once.
constexpr std::chrono::milliseconds kHeldFor{300};

Endpoint WithoutTls(Endpoint endpoint) {
  endpoint.tls = {};
  return endpoint;
}

}  // namespace

Stubs::Stubs(const Endpoint& endpoint, bool large, std::string found)
    : replicas(std::move(found)),
      channel(NewChannel(endpoint, large, replicas)),
      jobs(v1::Jobs::NewStub(channel)),
      admin(v1::Admin::NewStub(channel)),
      permits(v1::Permits::NewStub(channel)),
      workers(v1::Workers::NewStub(channel)) {}

Client::Client(Endpoint endpoint)
    : connection_(std::make_shared<Connection>(std::move(endpoint))) {}

Client::Connection::Connection(Endpoint to, const Connection* small)
    : endpoint(std::move(to)),
      usable(CheckEndpoint(endpoint)),
      is_large_(small != nullptr),
      fails_over_(is_large_ ? small->fails_over_
                            : std::make_shared<std::atomic<bool>>(IsList(endpoint))),
      stubs_(std::make_shared<Stubs>(usable.ok() ? endpoint : WithoutTls(endpoint), is_large_,
                                     LookUpReplicas(endpoint))) {}

Client::Connection::~Connection() = default;

std::shared_ptr<const Stubs> Client::Connection::stubs() const {
  const std::lock_guard lock(mutex_);
  return stubs_;
}

void Client::Connection::LookUpAgain() const {
  std::unique_lock lock(mutex_);
  if (!usable.ok() || SteadyNow() < looked_up_at_ + kLookUpEvery) return;
  looked_up_at_ = SteadyNow();
  lock.unlock();
  std::string replicas = LookUpReplicas(endpoint);
  lock.lock();
  if (replicas != stubs_->replicas)
    stubs_ = std::make_shared<Stubs>(endpoint, is_large_, std::move(replicas));
}

std::unique_ptr<JobWaits> Client::Connection::NewWaits() const {
  return std::make_unique<JobWaits>(
      endpoint, [this] { return stubs(); }, [this] { LookUpAgain(); });
}

JobWaits& Client::Connection::Waits() const {
  std::call_once(started_, [&] { waits_ = NewWaits(); });
  return *waits_;
}

const Client::Connection& Client::Connection::Large() const {
  std::call_once(large_made_, [&] { large_ = std::make_unique<Connection>(endpoint, this); });
  return *large_;
}

absl::Status Client::Connection::Connect(Deadline by) const {
  WEIR_RETURN_IF_ERROR(usable);
  std::shared_ptr<const Stubs> to = stubs();
  if (to->channel->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY) {
    has_asked_ = false;
    LookUpAgain();
    to = stubs();
    WEIR_RETURN_IF_ERROR(AwaitReady(*to, by));
  }
  reached = true;
  if (has_asked_) return absl::OkStatus();
  if (to->replicas.empty()) return AskIfInCluster(*to, by);
  *fails_over_ = has_asked_ = true;
  return absl::OkStatus();
}

absl::Status Client::Connection::AwaitReady(const Stubs& to, Deadline by) const {
  grpc_connectivity_state state = to.channel->GetState(/*try_to_connect=*/true);
  // A failure that is already there may be stale, so it gets the time of one more attempt.
  const bool had_failed = state == GRPC_CHANNEL_TRANSIENT_FAILURE;
  const Deadline began = system_clock::now();
  const Deadline until = std::min(began + (had_failed ? kReconnectTimeout : kConnectTimeout),
                                  std::max(by, began + std::chrono::seconds(1)));
  for (; state != GRPC_CHANNEL_READY; state = to.channel->GetState(/*try_to_connect=*/true)) {
    const bool failed = state == GRPC_CHANNEL_TRANSIENT_FAILURE && !had_failed;
    if (!failed && to.channel->WaitForStateChange(state, until)) continue;
    const bool was_held = failed && system_clock::now() > began + kHeldFor;
    // Only a call is told why the connection failed.
    grpc::ClientContext context;
    context.set_deadline(system_clock::now() + std::chrono::milliseconds(100));
    v1::GetCoordinatorResponse ignored;
    const std::string cause = to.admin->GetCoordinator(&context, {}, &ignored).error_message();
    if (was_held && (!to.replicas.empty() || HasHungUp(cause))) *fails_over_ = true;
    return UnreachableError(endpoint, cause);
  }
  return absl::OkStatus();
}

// One address may be that of a replica, or of a load balancer in front of several.
absl::Status Client::Connection::AskIfInCluster(const Stubs& to, Deadline by) const {
  grpc::ClientContext context;
  context.set_deadline(std::max(by, system_clock::now() + std::chrono::seconds(1)));
  AddApiKey(endpoint, context);
  v1::GetFeaturesResponse response;
  absl::Status status = Explained(endpoint, to.jobs->GetFeatures(&context, {}, &response));
  if (absl::IsUnavailable(status)) *fails_over_ = true;  // Until it is known.
  if (absl::IsUnavailable(status) || absl::IsUnauthenticated(status)) return status;
  if (absl::IsDeadlineExceeded(status)) return UnreachableError(endpoint);
  *fails_over_ = response.in_cluster();
  has_asked_ = true;
  return absl::OkStatus();
}

absl::Status Client::Connection::Attempt(Deadline deadline, bool may_repeat, size_t bytes,
                                         absl::FunctionRef<absl::Status(const Stubs&)> call) const {
  Deadline give_up_at = deadline;
  for (int drops = 0;; std::this_thread::sleep_for(kTryReplicasEvery)) {
    // On a slow link, even a smaller request holds up a ping for too long.
    const bool is_large = bytes > (drops < 2 ? kLargeRequestBytes : kLargeRequestBytes / 16);
    const Connection& on = is_large && !stubs()->replicas.empty() ? Large() : *this;
    absl::Status status = on.Connect(deadline);
    const bool sent = status.ok();
    if (sent) status = call(*on.stubs());
    if (!absl::IsUnavailable(status) || !FailsOver() || (sent && !may_repeat)) return status;
    give_up_at = std::min(give_up_at, system_clock::now() + kFailoverPatience);
    if (system_clock::now() >= give_up_at) return status;
    drops += sent ? 1 : 0;
  }
}

absl::Status Client::Connection::Reach(Deadline deadline) const {
  return Attempt(deadline, /*may_repeat=*/true, 0, [](const Stubs&) { return absl::OkStatus(); });
}

absl::StatusOr<bool> Client::Connection::IsCluster(Deadline deadline) const {
  if (!has_asked_ && !FailsOver()) WEIR_RETURN_IF_ERROR(Reach(deadline));
  return FailsOver();
}

}  // namespace weir
