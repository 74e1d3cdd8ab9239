#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/container/btree_set.h"
#include "coordinator/core/tables/call_id.h"
#include "coordinator/core/tables/caller.h"
#include "coordinator/core/tables/meta.h"
#include "coordinator/core/tables/needs.h"
#include "coordinator/core/tables/timers.h"

namespace weir::core {

// A holder's wish for permits. It ends with its stream, and so is never stored.
struct PermitRequest {
  uint64_t id = 0;
  Handle<Needs> needs;
  int32_t priority = 0;
  Time made_at;
  std::vector<uint64_t> within;  // The grants whose work is waiting for this holder.
};

class Feeds;

// What a worker's current stream has said.
struct Connection {
  const std::string& RevisionOf(const Type& type) const {
    for (const auto& [its_type, revision] : revisions) {
      if (its_type == &type) return revision;
    }
    return v1::JobSpec::default_instance().revision();
  }

  CallId stream = 0;
  Caller caller;
  std::vector<Handle<Type>> types;  // None for a holder.
  std::vector<const Type*> batch_types;
  std::vector<const Type*> waiting_types;
  bool names_jobs = false;
  bool reads_blobs = false;
  std::vector<std::pair<const Type*, std::string>> revisions;  // Those that are not empty.
  std::optional<PermitRequest> request;
  std::shared_ptr<Feeds> feeds;  // Null if it can't emit.
  bool heard = false;            // It has sent a heartbeat.
  bool draining = false;
  Duration allowed_lease{};  // The length of the leases that the stream may give.
};

// How the grants of a worker that has gone are released.
struct Departure {
  v1::Attempt::Ending ending;
  std::string why;
  bool shared = false;  // It had several.
};

// A worker or a holder, from its Hello until it has neither a stream nor a grant, or its lease
// ends.
class Worker {
 public:
  Worker(uint64_t id, std::string instance) : timer(id), instance_(std::move(instance)) {}

  uint64_t id() const { return timer.id(); }
  // Never shown, because whoever knows it can act for the worker.
  const std::string& instance() const { return instance_; }
  const std::string& name() const { return name_; }
  uint64_t stream_number() const { return stream_number_; }
  uint32_t slots() const { return slots_; }

  bool connected() const { return connection_.stream != 0; }
  const Connection& connection() const { return connection_; }

  Time lease_ends_at() const { return timer.due(); }
  // The longest lease that it may be counting on.
  Duration relies_on() const { return relies_on_; }

  // Tokens of work that it still does, but that holds no permits any more. They fill slots.
  const absl::btree_set<uint64_t>& stale_tokens() const { return stale_tokens_; }

  Timer timer;
  std::optional<Departure> departure;  // While some of them are left.

 private:
  friend class Workers;

  const std::string instance_;
  std::string name_;
  uint64_t stream_number_ = 0;
  uint32_t slots_ = 0;
  Connection connection_;
  Duration relies_on_{};
  absl::btree_set<uint64_t> stale_tokens_;
};

// After a crash it stands for the workers that may have been given jobs early.
inline bool IsUnknown(const Worker& worker) { return worker.instance().empty(); }

// Workers, their streams and their leases. Workers have no records: after a restart they are known
// by their grants.
//
// Streams renew leases without waiting for the disk, so a restart can't know when any lease ends.
// It only needs to know how long one can be, and gives every worker that long afresh. So the
// *stored lease* is never shorter than what any worker relies on, or any stream may give.
class Workers {
 public:
  Workers(Meta& meta, const Time& now) : meta_(meta), now_(now) {}

  // A worker that holds a stored grant. Its lease does not run until StartLeases.
  Worker& AddStored(const std::string& instance, const std::string& name, uint64_t stream_number);
  void StartLeases();

  // The instance's worker, which is added with the usual lease if it is new.
  Worker& Add(const std::string& instance);
  void Introduce(Worker& worker, std::string name, uint64_t stream_number, uint32_t slots);
  // The worker must not be connected. This forgets its stale tokens, which the Hello lists afresh.
  void Connect(Worker& worker, Connection connection);
  void Disconnect(Worker& worker);
  // It must not be connected.
  void Remove(Worker& worker);

  void StartDraining(Worker& worker) { worker.connection_.draining = true; }
  void DropRequest(Worker& worker);
  void SetRequestNeeds(Worker& worker, Handle<Needs> needs);
  // Returns whether that changed anything.
  bool SetStale(Worker& worker, uint64_t token, bool stale);

  // What new streams are allowed. The stored lease is at least this.
  Duration usual_lease() const { return usual_lease_; }
  void SetUsualLease(Duration lease);
  // The stream is about to be told that it may give leases this long.
  void AllowLease(Worker& worker, Duration length);
  // The stream has answered a heartbeat with a lease of `length`. The heartbeat had heard one of
  // `heard_length`, which is zero for a stream's first.
  void Renew(Worker& worker, Duration length, Duration heard_length);
  void EndLease(Worker& worker) { leases_.Set(worker, now_); }
  Time NextLeaseEnd() const { return leases_.Next(); }
  // A worker whose lease has ended, or null. The caller must remove it.
  Worker* PopEndedLease() { return leases_.PopDue(now_); }

  // Each returns null if there is none.
  Worker* Find(const std::string& instance) const;
  Worker* OnStream(CallId stream) const;
  Worker* WithId(uint64_t id) const;
  Worker* WithRequest(uint64_t id) const;

  // By instance.
  const std::map<std::string, std::unique_ptr<Worker>>& all() const { return workers_; }
  // The holders that have a request, by its id.
  const std::map<uint64_t, Worker*>& requests() const { return requests_; }

 private:
  Worker& Insert(const std::string& instance);
  void SetReliance(Worker& worker, Duration lease);
  void StoreLease();

  Meta& meta_;
  const Time& now_;
  std::map<std::string, std::unique_ptr<Worker>> workers_;
  std::unordered_map<uint64_t, Worker*> by_id_;
  std::unordered_map<CallId, Worker*> by_stream_;
  std::map<uint64_t, Worker*> requests_;
  uint64_t last_id_ = 0;

  Timers<Worker> leases_;
  Duration usual_lease_{};
  std::map<Duration, size_t> reliances_;  // How many workers rely on each length.
};

}  // namespace weir::core
