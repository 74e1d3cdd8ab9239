#include "weir/worker.h"

#include <random>
#include <vector>

#include "common/ack.h"
#include "common/clock.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/engine.h"
#include "worker/probes.h"

namespace weir {
namespace {

v1::Ack Unsuccessful(v1::Attempt::Ending ending, std::string error) {
  v1::Ack ack;
  ack.set_ending(ending);
  ack.set_error(std::move(error));
  return ack;
}

}  // namespace

v1::Ack Succeed(std::string result) {
  v1::Ack ack;
  ack.set_ending(v1::Attempt::SUCCEEDED);
  ack.set_result(std::move(result));
  return ack;
}

v1::Ack Fail(std::string error) { return Unsuccessful(v1::Attempt::FAILED, std::move(error)); }

v1::Ack Reject(std::string error) { return Unsuccessful(v1::Attempt::REJECTED, std::move(error)); }

v1::Ack Overloaded(std::string error, std::chrono::milliseconds retry_after) {
  v1::Ack ack = Unsuccessful(v1::Attempt::OVERLOADED, std::move(error));
  if (retry_after.count() > 0) *ack.mutable_retry_after() = ToProto(Duration(retry_after));
  return ack;
}

v1::Ack WaitFor(std::vector<v1::JobSpec> children, std::optional<std::string> checkpoint,
                std::optional<std::chrono::milliseconds> timeout) {
  v1::Ack ack;
  ack.set_ending(v1::Attempt::WAITING);
  v1::Children& wait = *ack.mutable_wait();
  for (v1::JobSpec& child : children) *wait.add_jobs() = std::move(child);
  if (checkpoint) wait.set_checkpoint(*std::move(checkpoint));
  if (timeout) *wait.mutable_timeout() = ToProto(Duration(*timeout));
  return ack;
}

v1::Ack WaitForSignal(std::string name, std::optional<std::string> checkpoint,
                      std::optional<std::chrono::milliseconds> timeout) {
  if (const absl::Status status = CheckName(name); !status.ok())
    return Reject(MessageOf(At("signal", status)));
  v1::Ack ack = WaitFor({}, std::move(checkpoint), timeout);
  ack.mutable_wait()->set_signal(std::move(name));
  return ack;
}

v1::Ack Each(std::vector<v1::Ack> acks) {
  v1::Ack all = Succeed();
  for (v1::Ack& ack : acks) *all.add_batch() = std::move(ack);
  return all;
}

std::string NewInstance() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

absl::Status ReportDeath(const Endpoint& endpoint, const std::string& instance) {
  return Leave(endpoint, instance, /*crashed=*/true);
}

Worker& Worker::Handle(const std::string& type, Handler handler) {
  handlers_[type] = {AsJobHandler(std::move(handler))};
  return *this;
}

Worker& Worker::HandleJobs(const std::string& type, JobHandler handler) {
  handlers_[type] = {.handler = std::move(handler), .waits = true};
  return *this;
}

Worker& Worker::HandleBatches(const std::string& type, JobHandler handler) {
  handlers_[type] = {.handler = std::move(handler), .waits = true, .batches = true};
  return *this;
}

absl::Status Worker::Run(const std::stop_token& stop) const {
  if (handlers_.empty()) return Invalid("a worker needs a handler; call Handle before Run");
  v1::Hello offer;
  for (const auto& [type, entry] : handlers_) {
    WEIR_RETURN_IF_ERROR(At("type", CheckName(type)));
    offer.add_types(type);
    if (entry.waits) offer.add_waiting_types(type);
    if (entry.batches) offer.add_batch_types(type);
  }
  for (const auto& [type, revision] : options_.revisions) {
    if (!handlers_.contains(type)) return Invalid("revisions: type {} has no handler", Quote(type));
    WEIR_RETURN_IF_ERROR(At("revision", CheckText(revision, kMaxNameBytes)));
    if (!revision.empty()) (*offer.mutable_revisions())[type] = revision;
  }
  for (const auto& [name, loader] : loaders_) WEIR_RETURN_IF_ERROR(At("resource", CheckName(name)));
  if (!loaders_.empty()) offer.mutable_loaded();
  offer.set_capacity(options_.capacity);
  offer.set_reads_blobs(true);
  const auto by_type = [this](RunningJob& job) {
    return handlers_.at(FirstJobOf(job.grant()).job().type()).handler(job);
  };
  Engine engine(options_, offer, std::nullopt, by_type, loaders_);
  const auto probes = options_.http.empty() ? nullptr : ServeProbes(options_.http, engine);
  WEIR_RETURN_IF_ERROR(At("--http", probes.status()));
  return engine.Run(stop);
}

}  // namespace weir
