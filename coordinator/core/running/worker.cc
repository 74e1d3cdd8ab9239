#include "coordinator/core/running/worker.h"

#include <algorithm>
#include <unordered_set>

#include "absl/strings/str_join.h"
#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/jobs/view.h"
#include "coordinator/core/running/early.h"
#include "coordinator/core/running/hold.h"
#include "coordinator/core/running/loading.h"
#include "coordinator/core/running/release.h"
#include "coordinator/core/running/store_output.h"
#include "coordinator/core/state/configure.h"
#include "coordinator/core/state/offer.h"

namespace weir::core {
namespace {

constexpr const char* kNewerStream = "this instance has opened a newer stream";

// Has the worker begin to serve its types, or without a Hello, stop.
void SetServing(Context& c, const Worker& worker, const v1::Hello* hello) {
  const Connection& connection = worker.connection();
  const Names& own = connection.caller.confinement().tenants();
  std::vector<std::string> tenants(own.begin(), own.end());
  if (tenants.empty()) tenants.emplace_back();
  bool lanes_change = false;
  if (hello == nullptr) c.slots.Leave(worker.id());
  for (const Handle<Type>& type : connection.types) {
    const std::string& revision = connection.RevisionOf(*type);
    for (const std::string& tenant : tenants) {
      lanes_change |=
          c.revisions.Count({type->name(), tenant}, revision, hello == nullptr ? -1 : 1);
      if (hello == nullptr) continue;
      c.slots.Join(worker.id(), {type->name(), tenant, revision},
                   std::ranges::count(hello->waiting_types(), type->name()) > 0);
    }
  }
  if (lanes_change) RenewLanes(c);
}

// Undoes everything that the worker's Hello did, except for its grants and its lease.
void Disconnect(Context& c, Worker& worker) {
  EndOutputOf(c, worker);
  DropRequest(c, worker);
  if (!worker.connection().draining) SetServing(c, worker, nullptr);
  c.slots.caches().Disconnect(worker.id());
  c.workers.Disconnect(worker);
}

// A broken stream says nothing about the work, so it releases nothing.
void HangUp(Context& c, Worker& worker) {
  Disconnect(c, worker);
  if (c.grants.TokensOf(worker).empty()) RemoveWorker(c, worker, v1::Attempt::LOST, "");
}

absl::Status CheckMayServe(const Context& c, const v1::Confinement& key, const std::string& type) {
  WEIR_RETURN_IF_ERROR(CheckAllows(key.types(), "hello.types", type));
  for (const std::string& tenant : key.tenants()) {
    if (HasOwnWorkers(*c.config, tenant, type)) continue;
    return Error(
        Code::kPermissionDenied,
        "hello.types: an API key that is confined to tenants can't serve {} until the config "
        "lists that in tenants.{}.own_workers",
        Quote(type), tenant);
  }
  return absl::OkStatus();
}

absl::Status CheckHello(Context& c, const v1::Confinement& key, const Connect& request) {
  const v1::Hello& hello = request.hello;
  if (hello.instance().empty()) return Invalid("hello.instance: a random id is required");
  WEIR_RETURN_IF_ERROR(At("hello.instance", CheckText(hello.instance(), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(At("hello.name", CheckText(hello.name(), kMaxNameBytes)));
  if (std::cmp_greater(hello.held_size(), kMaxHeldTokens)) {
    return Invalid("hello.held: {} tokens is over the limit of {}", hello.held_size(),
                   kMaxHeldTokens);
  }
  if (hello.held_jobs_size() != (hello.names_jobs() ? hello.held_size() : 0)) {
    return Invalid("hello.held_jobs: must match `held` with names_jobs, and be empty without");
  }
  if (!request.holder) {
    if (hello.slots() < 1 || hello.slots() > kMaxSlots) {
      return Invalid("hello.slots: must be from 1 to {}", kMaxSlots);
    }
    if (hello.types().empty() || std::cmp_greater(hello.types_size(), kMaxTypes)) {
      return Invalid("hello.types: must name from 1 to {} types", kMaxTypes);
    }
    if (std::max(hello.waiting_types_size(), hello.batch_types_size()) > hello.types_size()) {
      return Invalid("hello.types: must have every one of waiting_types and batch_types");
    }
    for (const std::string& type : hello.types()) {
      WEIR_RETURN_IF_ERROR(At("hello.types", CheckName(type)));
      WEIR_RETURN_IF_ERROR(CheckMayServe(c, key, type));
    }
    for (const auto& revision : hello.revisions()) {
      WEIR_RETURN_IF_ERROR(At("hello.revisions", CheckText(revision.second, kMaxNameBytes)));
    }
  }
  WEIR_RETURN_IF_ERROR(At("hello.loaded", CheckLoaded(hello.loaded())));
  const Worker* known = c.workers.Find(hello.instance());
  if (known != nullptr && !MayActFor(c, key, *known)) {
    return absl::PermissionDeniedError(
        "hello.instance: is in use by a worker with another API key");
  }
  if (known != nullptr && known->departure) {
    return absl::UnavailableError("this worker's earlier grants are still being released");
  }
  if (known != nullptr && hello.stream_number() < known->stream_number()) {
    return absl::AbortedError(kNewerStream);
  }
  // A holder within a grant is part of work that has begun.
  if (known == nullptr && request.permit && request.permit->within().empty() &&
      hello.held().empty()) {
    WEIR_RETURN_IF_ERROR(
        c.CheckMemory("holders", c.workers.requests().size(), c.memory.floors.others));
  }
  if (known != nullptr || c.workers.all().size() < kMaxWorkers) return absl::OkStatus();
  return Error(Code::kResourceExhausted,
               "{} workers and holders are connected, the limit; use fewer, with more slots",
               kMaxWorkers);
}

absl::StatusOr<Connection> ConnectionOf(Context& c, CallId stream, const Caller& caller,
                                        const Connect& request) {
  Connection connection{.stream = stream,
                        .caller = caller,
                        .feeds = request.feeds,
                        .allowed_lease = c.workers.usual_lease()};
  if (request.permit) {
    WEIR_ASSIGN_OR_RETURN(connection.request, RequestOf(c, caller.confinement(), *request.permit));
  }
  if (request.holder) return connection;
  connection.names_jobs = request.hello.names_jobs();
  connection.reads_blobs = request.hello.reads_blobs();
  for (const std::string& name : request.hello.types()) {
    WEIR_ASSIGN_OR_RETURN(Handle<Type> type, c.types.Use(name));
    if (std::ranges::count(connection.types, type.get(), &Handle<Type>::get) > 0) continue;
    if (std::ranges::count(request.hello.batch_types(), name) > 0) {
      connection.batch_types.push_back(type.get());
    }
    if (std::ranges::count(request.hello.waiting_types(), name) > 0)
      connection.waiting_types.push_back(type.get());
    if (const auto own = request.hello.revisions().find(name);
        own != request.hello.revisions().end() && !own->second.empty()) {
      connection.revisions.emplace_back(type.get(), own->second);
    }
    connection.types.push_back(std::move(type));
  }
  return connection;
}

void ConnectCache(Context& c, const Worker& worker, const v1::Hello& hello) {
  Caches& caches = c.slots.caches();
  caches.Connect(worker.id(), hello.capacity(), hello.has_loaded());
  for (const uint64_t token : c.grants.TokensOf(worker)) {
    if (const auto& resources = c.grants.Find(token)->terms().resources)
      caches.Restore(worker.id(), *resources);
  }
  if (hello.has_loaded()) TakeLoaded(c, worker, hello.loaded());
}

// The worker's own list of what it holds is the truth, as messages may have been lost either way.
void Reconcile(Context& c, Worker& worker, const v1::Hello& hello) {
  const std::unordered_set<uint64_t> held(hello.held().begin(), hello.held().end());
  for (const uint64_t token : absl::btree_set<uint64_t>(c.grants.TokensOf(worker))) {
    Grant& grant = *c.grants.Find(token);
    if (!held.contains(token)) {
      Release(c, grant, v1::Attempt::HANDED_BACK, "never delivered");
    } else if (!grant.IsRunning()) {
      SendStop(c, worker, token, grant.stop_reason());
    } else {
      c.readers.WakeOf(grant.FirstJobId());
    }
  }
  for (const uint64_t token : hello.held()) {
    if (!c.grants.TokensOf(worker).contains(token) && c.workers.SetStale(worker, token, true)) {
      SendStop(c, worker, token, v1::Attempt::LOST);
    }
  }
}

// One loss is more likely the host's fault than a job's. A second may be that of any job which was
// there both times, as when a container runs out of memory.
bool WasLostBefore(const Context& c, const Grant& grant) {
  const Job* job = grant.IsRunning() ? c.jobs.Find(grant.FirstJobId()) : nullptr;
  if (job == nullptr || job->progress().failures == 0) return false;
  const Jobs::Attempts errors = c.jobs.HistoryOf(job->id()).attempts();
  return !errors.empty() && errors.rbegin()->ending() == v1::Attempt::LOST;
}

void PrefetchKeys(const Context& c, const Acknowledge& request) {
  for (const v1::Ack& ack : request.acks) {
    const Grant* grant = c.grants.Find(ack.token());
    if (grant == nullptr) continue;
    c.permits.Prefetch(ack.token());
    for (const Covered& covered : grant->jobs()) c.keys.Prefetch(covered.key);
  }
}

}  // namespace

void ConnectWorker(Context& c, CallId from, const Caller& caller, const Connect& request) {
  const v1::Hello& hello = request.hello;
  if (absl::Status status = CheckHello(c, caller.confinement(), request); !status.ok())
    return c.out.Close(from, status);
  Worker& worker = c.workers.Add(hello.instance());
  if (worker.connected()) {
    c.out.Close(worker.connection().stream, absl::AbortedError(kNewerStream));
    Disconnect(c, worker);
  }
  c.workers.Introduce(worker,
                      hello.name().empty() ? fmt::format("worker-{}", worker.id()) : hello.name(),
                      hello.stream_number(), request.holder ? 1 : hello.slots());
  ClaimCandidates(c, worker, caller, hello);
  absl::StatusOr<Connection> connection = ConnectionOf(c, from, caller, request);
  if (!connection.ok()) {
    c.out.Close(from, connection.status());
    return HangUp(c, worker);
  }
  c.out.Send(from, AllowLease{connection->allowed_lease});
  c.workers.Connect(worker, *std::move(connection));
  std::vector<std::string> types;
  for (const Handle<Type>& type : worker.connection().types) types.push_back(type->name());
  ConnectCache(c, worker, hello);
  SetServing(c, worker, &hello);
  c.out.Log(
      request.holder ? Level::kDebug : Level::kInfo, "worker connected",
      {{"worker", worker.name()}, {"types", absl::StrJoin(types, ",")}, {"slots", worker.slots()}});
  Reconcile(c, worker, hello);
}

void TakeAcks(Context& c, CallId from, Acknowledge& request) {
  Worker* worker = c.workers.OnStream(from);
  if (worker == nullptr) return;  // Its acks will come again on its next stream.
  if (request.draining && !worker->connection().draining) {
    c.workers.StartDraining(*worker);
    SetServing(c, *worker, nullptr);
  }
  if (request.loaded) {
    if (absl::Status status = CheckLoaded(*request.loaded); !status.ok())
      return Refuse(c, *worker, At("loaded", status));
    TakeLoaded(c, *worker, *request.loaded);
  }
  if (!request.acks.empty()) c.out.ToStream(from).Confirm(request.acks);
  PrefetchKeys(c, request);
  for (v1::Ack& ack : request.acks) {
    if (Grant* grant = c.grants.Find(ack.token()); grant != nullptr && grant->worker() == worker) {
      // A holder that hands its grant back still wants one.
      if (ack.ending() != v1::Attempt::HANDED_BACK) DropRequest(c, *worker);
      Release(c, *grant, ack);
      continue;
    }
    c.workers.SetStale(*worker, ack.token(), false);
    if (c.debug) {
      c.out.Log(Level::kDebug, "stale ack", {{"worker", worker->name()}, {"token", ack.token()}});
    }
  }
  UpdateOffer(c, *worker);
}

void TakeReports(Context& c, CallId from, const Reports& request) {
  const Worker* worker = c.workers.OnStream(from);
  const size_t most = c.IsMemoryFull() ? c.memory.floors.others : kMaxLiveLogs;
  for (const v1::Report& report : request.reports) {
    const Grant* grant = c.grants.Find(report.token());
    if (grant == nullptr || !grant->IsRunning() || grant->worker() != worker) continue;
    if (grant->terms().mixed) continue;  // It may tell of any of the tenants' jobs.
    if (c.logs.HasRoomFor(report.token(), most)) c.logs.Add(report.token(), report.log());
  }
}

void EndWorkersStream(Context& c, CallId from) {
  Worker* worker = c.workers.OnStream(from);
  if (worker == nullptr) return;
  c.out.Log(worker->connection().types.empty() ? Level::kDebug : Level::kInfo,
            "worker disconnected",
            {{"worker", worker->name()}, {"grants", c.grants.TokensOf(*worker).size()}});
  HangUp(c, *worker);
}

v1::LeaveResponse Leave(Context& c, const Caller& caller, const v1::LeaveRequest& request) {
  Worker* worker = c.workers.Find(request.instance());
  if (worker == nullptr || IsUnknown(*worker) || !MayActFor(c, caller.confinement(), *worker))
    return {};
  if (request.crashed()) {
    c.out.Log(Level::kWarn, "worker died",
              {{"worker", worker->name()}, {"grants", c.grants.TokensOf(*worker).size()}});
    RemoveWorker(c, *worker, v1::Attempt::LOST, "the worker died");
  } else {
    RemoveWorker(c, *worker, v1::Attempt::HANDED_BACK, "the worker left");
  }
  return {};
}

void Refuse(Context& c, Worker& worker, absl::Status why) {
  c.out.Close(worker.connection().stream, std::move(why));
  HangUp(c, worker);
}

void RemoveWorker(Context& c, Worker& worker, Ending ending, const std::string& why) {
  if (worker.connected()) c.out.Close(worker.connection().stream, absl::AbortedError(why));
  Disconnect(c, worker);
  if (!worker.departure) {
    GiveUpOn(c, worker, ending);
    worker.departure = {ending, why, c.grants.TokensOf(worker).size() > 1 && !IsUnknown(worker)};
  }
  const Departure& departure = *worker.departure;
  while (!c.grants.TokensOf(worker).empty()) {
    if (!c.budget.Step()) return c.workers.EndLease(worker);
    Grant& grant = *c.grants.Find(*c.grants.TokensOf(worker).begin());
    v1::Ack ack;
    ack.set_ending(departure.ending);
    ack.set_error(departure.why);
    ack.set_run_alone(departure.shared && departure.ending == v1::Attempt::LOST &&
                      WasLostBefore(c, grant));
    Release(c, grant, ack);
  }
  c.workers.Remove(worker);
}

}  // namespace weir::core
