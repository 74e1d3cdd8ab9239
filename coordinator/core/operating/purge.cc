#include "coordinator/core/operating/purge.h"

#include <fmt/ranges.h>

#include "common/text.h"
#include "coordinator/core/state/audit.h"
#include "coordinator/core/state/confinement.h"

namespace weir::core {
namespace {

constexpr Duration kPurgePollsEvery = std::chrono::milliseconds(20);
constexpr Duration kWaitForDeadBlobs = std::chrono::seconds(30);
constexpr size_t kSharedNamed = 20;

class Purge {
 public:
  explicit Purge(CallId call) : call_(call) {}

  Time operator()(Context& c) {
    switch (phase_) {
      case kLists:
        return GoOn(c, c.retention.PurgeSome(row_));
      case kResults:
        return GoOn(c, c.jobs.results.FindOfDeleted(row_, [&](uint64_t id) {
          if (shared_results_++ < kSharedNamed) shared_ids_.push_back(id);
        }));
      case kBlobs:
        give_up_at_ = c.now() + kWaitForDeadBlobs;
        return GoOn(c, c.blobs.PurgeSome(row_, blobs_));
      default:
        if (c.outputs.IsDropping()) return c.now() + kPurgePollsEvery;
        if ((c.blobs.HasDead() || c.signals.HasClosed()) && c.now() < give_up_at_)
          return c.now() + kPurgePollsEvery;
        c.meta.AskForPurge();
        c.out.Reply(call_, Remains(c));
        return kNever;
    }
  }

 private:
  enum Phase : uint8_t { kLists, kResults, kBlobs };

  Time GoOn(const Context& c, std::string row) {
    row_ = std::move(row);
    if (row_.empty()) ++phase_;
    return c.now();
  }

  v1::PurgeResponse Remains(const Context& c) const {
    v1::PurgeResponse response;
    const auto add = [&](uint64_t count, const char* noun, const std::string& rest) {
      if (count > 0) response.add_remains(Count(count, noun) + rest);
    };
    add(c.deletions.size(), "job", " whose work has not ended; purge again when it has");
    add(shared_results_, "result",
        fmt::format(" that other jobs waited for, until those go: of job {}{}",
                    fmt::join(shared_ids_, ", "),
                    shared_results_ > kSharedNamed ? " and more" : ""));
    add(blobs_.shared, "large value", " that other jobs share, until those go");
    add(blobs_.untaken, "upload", " that no job has taken, for up to an hour");
    add(c.blobs.Stats().to_delete(), "large value", " that could not be deleted yet; see the log");
    add(c.schedules.all().size(), "schedule", ", with the payloads that they submit");
    response.add_remains(
        fmt::format("errors, and results of up to {} bytes, in any other job that waited for them",
                    kMaxInlineResultBytes));
    response.add_remains("the audit log, with the filters and tenants of commands");
    return response;
  }

  CallId call_;
  int phase_ = kLists;
  std::string row_;
  Time give_up_at_;
  uint64_t shared_results_ = 0;
  std::vector<uint64_t> shared_ids_;
  Blobs::Leftovers blobs_;
};

}  // namespace

void PreparePurge(Context& c, CallId from, const Caller& caller,
                  const v1::PurgeRequest& /*request*/) {
  if (const absl::Status status = CheckNotConfined(caller.confinement(), "a purge"); !status.ok())
    return c.out.Close(from, status);
  Audit(c, caller, {.action = "purge", .what = "the store"});
  c.long_calls.push_back({Purge(from)});
}

}  // namespace weir::core
