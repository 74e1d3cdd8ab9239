#include "coordinator/core/workers.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "common/limits.h"
#include "common/text.h"
#include "coordinator/core/btrees.h"
#include "coordinator/core/callers.h"
#include "coordinator/core/grants.h"
#include "coordinator/core/jobs.h"

namespace weir::core {
namespace {

using v1::Attempt;

Worker* WorkerOn(const State& s, CallId stream) {
  const auto found = s.streams.find(stream);
  return found == s.streams.end() ? nullptr : found->second;
}

void DropRequest(State& s, Worker& worker) {
  if (!worker.request) return;
  Move(s, *worker.request, Stage::kNowhere);
  s.lanes.Unuse(*worker.request->lane);
  worker.request.reset();
}

// Undoes everything that the worker's Hello did, except for its grants and its lease.
void Disconnect(State& s, Worker& worker) {
  s.streams.erase(std::exchange(worker.stream, 0));
  worker.heard = false;
  worker.draining = false;
  worker.outgoing.reset();
  DropRequest(s, worker);
  Relist(s, worker);
  for (Type* type : std::exchange(worker.types, {})) --type->users;
}

void Remove(State& s, Worker& worker, Ending ending, const std::string& why) {
  if (worker.stream != 0) s.Close(worker.stream, absl::AbortedError(why));
  Disconnect(s, worker);
  while (!worker.grants.empty()) Release(s, *worker.grants.begin()->second, ending, why);
  s.leases.Clear(worker);
  s.promise_may_change = true;
  s.workers.erase(s.workers.find(worker.instance));
}

Worker& AddWorker(State& s, const std::string& instance, Duration lease) {
  std::unique_ptr<Worker>& worker = s.workers[instance];
  if (!worker) {
    worker = std::make_unique<Worker>(
        Worker{.id = ++s.last_worker_id, .instance = instance, .relies_on = lease});
    s.leases.Set(*worker, s.now + lease);
  }
  return *worker;
}

absl::Status CheckHello(const State& s, const Connect& request) {
  const v1::Hello& hello = request.hello;
  if (hello.instance().empty()) return Invalid("hello.instance: a random id is required");
  WEIR_RETURN_IF_ERROR(At("hello.instance", CheckText(hello.instance(), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(At("hello.name", CheckText(hello.name(), kMaxNameBytes)));
  if (std::cmp_greater(hello.held_size(), 2 * kMaxSlots)) {
    return Invalid("hello.held: {} tokens is over the limit of {}", hello.held_size(),
                   2 * kMaxSlots);
  }
  if (!request.holder) {
    if (hello.slots() < 1 || hello.slots() > kMaxSlots) {
      return Invalid("hello.slots: must be from 1 to {}", kMaxSlots);
    }
    if (hello.types().empty() || std::cmp_greater(hello.types_size(), kMaxTypes)) {
      return Invalid("hello.types: must name from 1 to {} types", kMaxTypes);
    }
    for (const std::string& type : hello.types()) {
      WEIR_RETURN_IF_ERROR(At("hello.types", CheckName(type)));
    }
  }
  const auto known = s.workers.find(hello.instance());
  if (known != s.workers.end() && hello.stream_number() < known->second->stream_number) {
    return absl::AbortedError("this instance has opened a newer stream");
  }
  if (known != s.workers.end() || s.workers.size() < kMaxWorkers) return absl::OkStatus();
  return Error(Code::kResourceExhausted,
               "{} workers and holders are connected, the limit; use fewer, with more slots",
               kMaxWorkers);
}

absl::Status AddRequest(State& s, Worker& holder, const v1::PermitSpec& permit) {
  if (permit.pools().empty()) return Invalid("pools: at least one claim is required");
  WEIR_RETURN_IF_ERROR(At("tenant", CheckText(permit.tenant(), kMaxNameBytes)));
  absl::StatusOr<Claims> claims = ParseClaims(permit.pools());
  WEIR_RETURN_IF_ERROR(At("pools", claims.status()));
  store::Needs needs;
  needs.set_tenant(permit.tenant());
  *needs.mutable_claims() = *std::move(claims);
  WEIR_ASSIGN_OR_RETURN(Lane* const lane, s.lanes.Admit(needs.SerializeAsString()));
  holder.request = std::make_unique<Request>(Request{
      {.id = s.NewJobId(), .lane = lane, .submitted_at = s.now, .priority = permit.priority()},
      &holder});
  return absl::OkStatus();
}

absl::Status TakeOffer(State& s, Worker& worker, const Connect& request) {
  worker.slots = request.holder ? 1 : request.hello.slots();
  if (request.permit) return AddRequest(s, worker, *request.permit);
  if (request.holder) return absl::OkStatus();
  for (const std::string& name : request.hello.types()) {
    WEIR_ASSIGN_OR_RETURN(Type* const type, s.types.Get(name));
    if (std::ranges::count(worker.types, type) > 0) continue;
    ++type->users;
    worker.types.push_back(type);
  }
  return absl::OkStatus();
}

void Reconcile(State& s, Worker& worker, const v1::Hello& hello) {
  worker.strays.clear();  // One may have been forced while the worker was away.
  const absl::flat_hash_set<uint64_t> held(hello.held().begin(), hello.held().end());
  for (const auto& [token, grant] : absl::btree_map<uint64_t, Grant*>(worker.grants)) {
    if (!held.contains(token)) {
      Release(s, *grant, Attempt::HANDED_BACK, "never delivered");
    } else if (!grant->IsLive()) {
      SendStop(s, worker, token, grant->stop_reason);
    }
  }
  for (const uint64_t token : hello.held()) {
    if (!worker.grants.contains(token) && worker.strays.insert(token).second) {
      SendStop(s, worker, token, Attempt::LOST);
    }
  }
}

void HangUp(State& s, Worker& worker) {
  Disconnect(s, worker);
  if (worker.grants.empty()) Remove(s, worker, Attempt::LOST, "");
}

}  // namespace

void Relist(State& s, Worker& worker) {
  const bool serving = worker.stream != 0 && !worker.draining;
  const int64_t busy = std::ssize(worker.grants) + std::ssize(worker.strays);
  const int64_t free_slots =
      serving && worker.heard ? std::max<int64_t>(0, worker.slots - busy) : 0;
  for (Type* type : worker.types) {
    if (serving != worker.serving) serving ? ++type->workers : --type->workers;
    if (free_slots == worker.free_slots) continue;
    const std::pair before(-worker.free_slots, worker.id);
    const std::pair after(-free_slots, worker.id);
    if (free_slots == 0) {
      type->free_workers.erase(before);
    } else if (worker.free_slots == 0) {
      type->free_workers.emplace(after, &worker);
    } else {
      Rekey(type->free_workers, before, after, &worker);
    }
    if (free_slots > 0) type->Wake();
  }
  worker.serving = serving;
  worker.free_slots = free_slots;
  if (worker.request) Move(s, *worker.request, free_slots > 0 ? Stage::kInLane : Stage::kNowhere);
}

Outgoing& OutgoingTo(State& s, Worker& worker) {
  if (worker.outgoing) {
    auto& outgoing = std::get<Outgoing>(s.messages[*worker.outgoing].body);
    // Well under the limit, because a worker may keep a message until its slowest job has ended.
    if (outgoing.bytes().size() < kResponseBytes / 8) return outgoing;
  }
  worker.outgoing = s.messages.size();
  return std::get<Outgoing>(s.messages.emplace_back(Message{worker.stream, Outgoing()}).body);
}

Worker& RestoreWorker(State& s, const store::GrantRecord& record) {
  Worker& worker = AddWorker(s, record.instance(), Duration(s.meta.promise()));
  worker.name = record.worker_name();
  worker.stream_number = std::max(worker.stream_number, record.stream_number());
  return worker;
}

void OnLeaseEnd(State& s, Worker& worker) {
  s.Note(Level::kWarn, "worker's lease ended",
         {{"worker", worker.name}, {"grants", worker.grants.size()}});
  Remove(s, worker, Attempt::LOST, "the worker's lease ended");
}

void PromiseAll(State& s, Duration length) {
  for (const auto& [instance, worker] : s.workers) {
    if (worker->stream == 0) continue;
    worker->relies_on = std::max(worker->relies_on, length);
    // The stream may promise it at once, counting from a heartbeat that it has already answered.
    s.leases.Set(*worker, std::max(worker->due, s.now + length));
    s.messages.push_back({worker->stream, Promise{length}});
  }
  s.promise_may_change = true;
}

void UpdatePromise(State& s) {
  const bool least = s.meta.promise() == s.Lease().count() && !s.stopping;
  if (!std::exchange(s.promise_may_change, false) || least) return;
  Duration promise = s.Lease();
  for (const auto& [instance, worker] : s.workers) promise = std::max(promise, worker->relies_on);
  if (promise.count() == s.meta.promise()) return;
  s.meta.set_promise(promise.count());
  s.records.Write(Table::kMeta, kMetaRow, s.meta);
}

void Handle(State& s, CallId from, const Connect& request) {
  const v1::Hello& hello = request.hello;
  if (absl::Status status = CheckHello(s, request); !status.ok()) return s.Close(from, status);
  Worker& worker = AddWorker(s, hello.instance(), s.Lease());
  if (worker.stream != 0) {
    s.Close(worker.stream, absl::AbortedError("this instance has opened a newer stream"));
    Disconnect(s, worker);
  }
  // The instance is never shown, because whoever knows it can act for the worker.
  worker.name = hello.name().empty() ? fmt::format("worker-{}", worker.id) : hello.name();
  worker.stream_number = hello.stream_number();
  if (absl::Status status = TakeOffer(s, worker, request); !status.ok()) {
    s.Close(from, status);
    return HangUp(s, worker);
  }
  worker.stream = from;
  worker.relies_on = std::max(worker.relies_on, s.Lease());
  s.streams[from] = &worker;
  s.messages.push_back({from, Promise{s.Lease()}});
  s.Note(request.holder ? Level::kDebug : Level::kInfo, "worker connected",
         {{"worker", worker.name},
          {"types", absl::StrJoin(hello.types(), ",")},
          {"slots", worker.slots}});
  Reconcile(s, worker, hello);
  Relist(s, worker);
}

void Handle(State& s, CallId from, Report& request) {
  Worker* worker = WorkerOn(s, from);
  if (worker == nullptr) return;  // Its acks will come again on its next stream.
  worker->draining = worker->draining || request.draining;
  for (v1::Ack& ack : request.acks) {
    OutgoingTo(s, *worker).Confirm(ack.token());
    if (const auto held = FindFromFront(worker->grants, ack.token());
        held != worker->grants.end()) {
      if (ack.ending() != Attempt::HANDED_BACK) DropRequest(s, *worker);
      Release(s, *held->second, ack);
      continue;
    }
    worker->strays.erase(ack.token());
    if (s.debug)
      s.Note(Level::kDebug, "stale ack", {{"worker", worker->name}, {"token", ack.token()}});
  }
  Relist(s, *worker);
}

void Handle(State& s, CallId from, const Renew& request) {
  Worker* worker = WorkerOn(s, from);
  if (worker == nullptr) return;
  // The worker may never get the new Lease, and then keeps the last one that it did get. That is
  // the one it has just heard, or if that promised nothing, whatever it had before this stream.
  const bool first = request.heard_length == Duration::zero();
  const Duration length = std::max(request.length, request.heard_length);
  const Duration relies_on = std::max(length, first ? worker->relies_on : s.Lease());
  s.leases.Set(*worker, std::max(s.now + length, first ? worker->due : s.now));
  if (std::exchange(worker->relies_on, relies_on) != relies_on) s.promise_may_change = true;
  if (!std::exchange(worker->heard, true)) Relist(s, *worker);
}

void Handle(State& s, CallId from, const Hangup& /*request*/) {
  ForgetCaller(s, from);
  Worker* worker = WorkerOn(s, from);
  if (worker == nullptr) return;
  s.Note(worker->types.empty() ? Level::kDebug : Level::kInfo, "worker disconnected",
         {{"worker", worker->name}, {"grants", worker->grants.size()}});
  HangUp(s, *worker);
}

void Handle(State& s, CallId /*from*/, const PrepareStop& /*request*/) {
  s.stopping = true;
  PromiseAll(s, std::max(s.Lease(), FromProto(s.config->restart_grace())));
}

v1::LeaveResponse Handle(State& s, const v1::LeaveRequest& request) {
  const auto found = s.workers.find(request.instance());
  if (found == s.workers.end()) return {};
  Worker& worker = *found->second;
  if (request.crashed()) {
    s.Note(Level::kWarn, "worker died",
           {{"worker", worker.name}, {"grants", worker.grants.size()}});
    Remove(s, worker, Attempt::LOST, "the worker died");
  } else {
    Remove(s, worker, Attempt::HANDED_BACK, "the worker left");
  }
  return {};
}

}  // namespace weir::core
