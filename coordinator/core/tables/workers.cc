#include "coordinator/core/tables/workers.h"

#include <algorithm>
#include <utility>

namespace weir::core {
namespace {

template <typename Map>
Worker* WorkerAt(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &*found->second;
}

}  // namespace

Worker& Workers::AddStored(const std::string& instance, const std::string& name,
                           uint64_t stream_number) {
  Worker& worker = Insert(instance);
  worker.name_ = name;
  worker.stream_number_ = std::max(worker.stream_number_, stream_number);
  SetReliance(worker, meta_.stored_lease());
  return worker;
}

void Workers::StartLeases() {
  for (const auto& [instance, worker] : workers_) leases_.Set(*worker, now_ + worker->relies_on_);
}

Worker& Workers::Add(const std::string& instance) {
  if (Worker* known = Find(instance)) return *known;
  Worker& worker = Insert(instance);
  leases_.Set(worker, now_ + usual_lease_);
  return worker;
}

Worker& Workers::Insert(const std::string& instance) {
  std::unique_ptr<Worker>& worker = workers_[instance];
  if (!worker) {
    worker = std::make_unique<Worker>(++last_id_, instance);
    by_id_[last_id_] = worker.get();
  }
  return *worker;
}

void Workers::Introduce(Worker& worker, std::string name, uint64_t stream_number, uint32_t slots) {
  worker.name_ = std::move(name);
  worker.stream_number_ = stream_number;
  worker.slots_ = slots;
}

void Workers::Connect(Worker& worker, Connection connection) {
  by_stream_[connection.stream] = &worker;
  if (connection.request) requests_[connection.request->id] = &worker;
  SetReliance(worker, std::max(worker.relies_on_, connection.allowed_lease));
  worker.connection_ = std::move(connection);
  worker.stale_tokens_.clear();
}

void Workers::Disconnect(Worker& worker) {
  DropRequest(worker);
  by_stream_.erase(worker.connection_.stream);
  worker.connection_ = {};
}

void Workers::Remove(Worker& worker) {
  leases_.Clear(worker);
  SetReliance(worker, {});
  by_id_.erase(worker.id());
  workers_.erase(workers_.find(worker.instance_));
}

void Workers::DropRequest(Worker& worker) {
  std::optional<PermitRequest>& request = worker.connection_.request;
  if (request) requests_.erase(request->id);
  request.reset();
}

void Workers::SetRequestNeeds(Worker& worker, Handle<Needs> needs) {
  worker.connection_.request.value().needs = std::move(needs);
}

bool Workers::SetStale(Worker& worker, uint64_t token, bool stale) {
  return stale ? worker.stale_tokens_.insert(token).second : worker.stale_tokens_.erase(token) > 0;
}

void Workers::SetUsualLease(Duration lease) {
  usual_lease_ = lease;
  StoreLease();
}

void Workers::AllowLease(Worker& worker, Duration length) {
  worker.connection_.allowed_lease = length;
  SetReliance(worker, std::max(worker.relies_on_, length));
  // The stream may give it at once, counting from a heartbeat that it has already answered.
  leases_.Set(worker, std::max(worker.lease_ends_at(), now_ + length));
}

void Workers::Renew(Worker& worker, Duration length, Duration heard_length) {
  // The worker may never get the new lease, and then keeps the last one that it did get. That is
  // the one that it has just heard, or on a new stream, whatever it had before.
  const bool first = heard_length == Duration::zero();
  const Duration longer = std::max(length, heard_length);
  leases_.Set(worker, std::max(now_ + longer, first ? worker.lease_ends_at() : now_));
  // The renewal may be from before the stream heard what it is now allowed to give.
  const Duration least = first ? worker.relies_on_ : worker.connection_.allowed_lease;
  SetReliance(worker, std::max(longer, least));
  worker.connection_.heard = true;
}

void Workers::SetReliance(Worker& worker, Duration lease) {
  const Duration old = std::exchange(worker.relies_on_, lease);
  if (old == lease) return;
  if (old > Duration::zero() && --reliances_[old] == 0) reliances_.erase(old);
  if (lease > Duration::zero()) ++reliances_[lease];
  StoreLease();
}

void Workers::StoreLease() {
  const Duration relied_on = reliances_.empty() ? Duration() : reliances_.rbegin()->first;
  meta_.SetStoredLease(std::max(usual_lease_, relied_on));
}

Worker* Workers::Find(const std::string& instance) const { return WorkerAt(workers_, instance); }
Worker* Workers::OnStream(CallId stream) const { return WorkerAt(by_stream_, stream); }
Worker* Workers::WithId(uint64_t id) const { return WorkerAt(by_id_, id); }
Worker* Workers::WithRequest(uint64_t id) const { return WorkerAt(requests_, id); }

}  // namespace weir::core
