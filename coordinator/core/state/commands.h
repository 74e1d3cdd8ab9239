// What goes into the core, and what comes out.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/settings.h"
#include "coordinator/core/state/outgoing.h"
#include "coordinator/core/state/prepare.h"
#include "coordinator/core/tables/call_id.h"
#include "coordinator/core/tables/caller.h"
#include "coordinator/core/tables/disk.h"
#include "coordinator/core/tables/now.h"
#include "weir/v1/admin.pb.h"
#include "weir/v1/jobs.pb.h"
#include "weir/v1/workers.pb.h"

namespace weir::core {

// Answered by a SubmitResponse, or with `wait` by a CallResponse for its one job.
struct Submit {
  // One SubmitRequest's part of the jobs. The digests are those of store::Request.
  struct Part {
    size_t size = 0;
    std::optional<Digest> id;
    std::string jobs;
    std::vector<uint64_t> within;
  };

  ConfigPtr config;  // What the jobs were prepared under.
  std::vector<absl::StatusOr<Submission>> jobs;
  bool wait = false;
  // A Call's deadline. It stands apart from the job, which a reload may cause to be prepared again.
  std::optional<Duration> default_expires;
  bool cancel_if_abandoned = false;
  std::vector<Part> parts;  // None stands for one, with no id and within nothing.
  bool streamed = false;    // It is answered by a SubmitStreamResponse.
};

class Context;
class Feeds;

// Any other call. api/methods.cc says which handler each has.
struct Call {
  std::shared_ptr<google::protobuf::Message> request;
  void (*handler)(Context&, CallId, const Caller&, google::protobuf::Message& request) = nullptr;
};

// Opens a worker's or a holder's stream. Answered by AllowLease, or by a status that ends it.
struct Connect {
  v1::Hello hello;
  bool holder = false;
  std::optional<v1::PermitSpec> permit;
  std::shared_ptr<Feeds> feeds;
};

// From a stream: work that has ended, what its worker has loaded, and whether it wants more.
struct Acknowledge {
  bool draining = false;
  google::protobuf::RepeatedPtrField<v1::Ack> acks;
  std::optional<v1::Loaded> loaded;
};

// From a stream: what running work has to say.
struct Reports {
  google::protobuf::RepeatedPtrField<v1::Report> reports;
};

// From a stream: its Feeds have chunks to store.
struct Emitting {
  bool urgent = false;
};

// The stream has answered a heartbeat with a Lease of `length`. The Lease that the heartbeat had
// heard was of `heard_length`, which is zero for a stream's first.
struct Renew {
  Duration length;
  Duration heard_length;
  // The heartbeat's, if the stream answers it only once this has come back as a Renewed.
  std::optional<int64_t> sent_at;
};

// From a Watch stream.
struct Watch {
  v1::WatchRequest message;
  bool first = false;
  bool last = false;  // The caller has closed its side, and there is no message.
};

// A Watch stream has passed on this many more bytes of its responses.
struct Written {
  size_t bytes = 0;
};

// From a reader of output: what comes after its cursor. Answered by one OutputPage, once there is
// anything to say, or by a status that ends it.
struct ReadOutput {
  v1::ReadOutputRequest request;  // After the first, only its cursor counts.
  bool first = false;
};

// What an AuditEntry says was done. As a command, it is for what happens outside the core.
struct AuditEvent {
  std::string action;
  std::string what;
  uint64_t jobs = 0;
  std::string type;
  std::string tenant;
  std::string pool;
  bool carries_on = false;  // It is a later page of a bulk action.
};

// The caller has left, or the stream has ended.
struct Hangup {};

struct Reload {
  ConfigPtr config;
};

// The last command before a planned stop.
struct PrepareStop {};

struct Command {
  CallId from = 0;
  std::variant<Submit, Call, Connect, Acknowledge, Renew, Reports, Watch, Written, Hangup, Reload,
               AuditEvent, PrepareStop, Emitting, ReadOutput>
      request;
  Caller caller;
};

// From now on the stream may answer heartbeats with Leases this long, without asking.
struct AllowLease {
  Duration length;
};

// The round that had this Renew is committed.
struct Renewed {
  Duration length;
  int64_t sent_at = 0;
};

struct OutputPage {
  v1::ReadOutputResponse response;
  // If what follows is still to be stored: where to read it, and its grant.
  std::shared_ptr<Feeds> feeds;
  uint64_t token = 0;
};

// A call's response, which those who wait for one job share; or one of a Watch stream's.
using Response = std::shared_ptr<google::protobuf::Message>;

struct Message {
  CallId to = 0;
  // A status ends the call or stream.
  std::variant<absl::Status, Response, Outgoing, AllowLease, Renewed, OutputPage> body;
};

struct LogLine {
  Level level;
  std::string_view message;
  std::vector<Field> fields;
};

// Of one round. None of it may be said before `changes` are durable.
struct Effects {
  Changes changes;
  std::vector<Message> messages;
  std::vector<LogLine> log;
  bool steps_down = false;  // The leader is then to end its term.
};

}  // namespace weir::core
