#include "coordinator/cluster/router.h"

#include "common/log.h"
#include "common/status.h"

namespace weir::cluster {
namespace {

constexpr uint32_t kFirstFormatWithCallers = 3;
constexpr std::chrono::seconds kWarnEvery{5};

absl::Status NoLeader() { return absl::UnavailableError("the cluster has no leader"); }

}  // namespace

void Router::Open(std::function<store::Answer()> answer, std::function<absl::Status()> etcd_error) {
  front_->Open(std::move(answer), [this, etcd_error = std::move(etcd_error)] {
    absl::Status trouble = etcd_error();
    trouble.Update(leader().status());
    return trouble;
  });
}

void Router::Serve(Front::Server server) {
  front_->Serve(std::move(server));
  SetLeader(address_);
}

void Router::Follow(const Position& head) {
  // Its own address is from an earlier life.
  if (head.leader().empty() || head.leader() == address_) {
    return Hold(leader().ok() ? absl::OkStatus() : NoLeader());
  }
  front_->SetNamesCallers(head.format() >= kFirstFormatWithCallers);
  if (head.term() == followed_term_) return;
  Hold();
  const absl::StatusOr<ListenAddress> resolved = ListenAddress::Resolve(head.leader());
  if (!resolved.ok()) return Hold(At("cannot find the leader", resolved.status()));
  front_->Forward(*resolved);
  followed_term_ = head.term();
  SetLeader(head.leader());
  Log(Level::kInfo, "standing by", {{"leader", head.leader()}, {"term", head.term()}});
}

void Router::Hold(const absl::Status& cause) {
  if (leader().ok()) {
    followed_term_ = 0;
    warned_ = NoLeader();
    SetLeader(NoLeader());
    front_->Hold();
  }
  if (cause.ok()) return;
  // An outage of etcd fails in another way at each member.
  const bool is_due = cause.code() != warned_.code() || SteadyNow() > warned_at_ + kWarnEvery;
  if (cause != warned_ && is_due) {
    warned_ = cause;
    warned_at_ = SteadyNow();
    Log(Level::kWarn, "this replica can't serve", {{"cause", MessageOf(cause)}});
  }
  SetLeader(cause);
}

absl::StatusOr<std::string> Router::leader() const {
  const std::lock_guard lock(mutex_);
  return leader_;
}

void Router::SetLeader(absl::StatusOr<std::string> leader) {
  const std::lock_guard lock(mutex_);
  leader_ = std::move(leader);
}

}  // namespace weir::cluster
