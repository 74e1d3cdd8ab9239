#include "coordinator/cluster/membership.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/status.h"
#include "common/version.h"
#include "coordinator/cluster/trimming.h"

namespace weir::cluster {
namespace {

Duration LagOf(const store::Presence& member, const Position& head) {
  // The first entries have no time.
  const int64_t seen_at = member.seen().time() != 0 ? member.seen().time() : member.published_at();
  return Duration(seen_at == 0 ? 0 : std::max<int64_t>(0, head.time() - seen_at));
}

// 0 unless it has stopped publishing itself. An older program doesn't say when it last did.
Duration DownFor(const store::Presence& member, const Position& head) {
  const Duration silence(head.time() - member.published_at());
  return member.published_at() != 0 && silence > kMostStandbyLag ? silence : Duration();
}

bool IsOnRoster(const store::Presence& member, const Position& last) {
  return last.format() < core::kFormatVersion ||
         std::ranges::count(last.replicas(), member.address()) > 0;
}

absl::Status StatusProblem(const absl::Status& status) {
  if (!absl::IsPermissionDenied(status)) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "etcd won't tell Weir's user the size of its database; grant that user the role root, or "
      "watch etcd's own metric etcd_mvcc_db_total_size_in_bytes");
}

}  // namespace

bool CanTakeOver(const store::Presence& member, const Position& head) {
  return !member.seeding() && member.address() != head.leader() &&
         member.seen().term() == head.term() && LagOf(member, head) <= kMostStandbyLag;
}

Membership::Membership(EtcdJournal& journal, const std::string& address)
    : journal_(journal), trimmer_(journal) {
  self_.set_address(address);
  self_.set_version(Version());
  self_.set_newest_format(core::kFormatVersion);
}

store::Presence Membership::Self() const {
  const std::lock_guard lock(mutex_);
  return self_;
}

void Membership::SetPosition(const Position& seen, const Position& stored) {
  const std::lock_guard lock(mutex_);
  self_.set_seeding(false);
  *self_.mutable_seen() = seen;
  *self_.mutable_stored() = stored;
}

void Membership::Change(absl::FunctionRef<void(store::Presence&)> change) {
  const std::lock_guard lock(mutex_);
  change(self_);
}

void Membership::SetOwnProblems(std::vector<std::string> problems) {
  const std::lock_guard lock(mutex_);
  own_problems_ = std::move(problems);
}

void Membership::Learn(const EtcdJournal::Overview& overview) {
  const std::lock_guard lock(mutex_);
  overview_ = overview;
  const auto& members = overview.members;
  const auto earlier = std::ranges::find(members, self_.address(), &store::Presence::address);
  if (earlier != members.end() && self_.matched_config().empty())
    self_.set_matched_config(earlier->matched_config());
}

absl::Status Membership::Publish() {
  // Before it overwrites what an earlier process has published.
  if (!overview().head) {
    WEIR_ASSIGN_OR_RETURN(const EtcdJournal::Overview first, journal_.Look());
    Learn(first);
  }
  std::unique_lock lock(mutex_);
  const int64_t time = std::max(overview_.head.value_or(Position()).time(), self_.seen().time());
  // The core's clock will start from the wall clock.
  self_.set_published_at(time != 0 ? time : WallNow().time_since_epoch().count());
  std::vector<std::string> problems = own_problems_;
  if (const absl::Status read = journal_.objects().read_problem(); !read.ok() && !leading_)
    problems.push_back(MessageOf(read));
  self_.set_problem(absl::StrJoin(problems, "; "));
  lock.unlock();
  return journal_.Publish(Self());
}

absl::StatusOr<Position> Membership::StartSeeding() {
  WEIR_ASSIGN_OR_RETURN(const EtcdJournal::Overview overview, journal_.Look());
  if (!overview.head) {
    return absl::FailedPreconditionError("etcd has no cluster; make one with `weir cluster init`");
  }
  Position from = overview.trimmed;
  for (const store::Presence& member : overview.members) {
    if (member.address() == overview.head->leader() && member.stored().index() > from.index())
      from = member.stored();
  }
  Learn(overview);
  std::unique_lock lock(mutex_);
  self_.set_seeding(true);
  *self_.mutable_stored() = *self_.mutable_seen() = from;
  lock.unlock();
  WEIR_RETURN_IF_ERROR(Publish());
  return *overview.head;
}

void Membership::SetSpooled(const Position& spooled) {
  const std::lock_guard lock(mutex_);
  *self_.mutable_stored() = *self_.mutable_seen() = spooled;
}

void Membership::Refresh(bool leading) {
  const store::Presence self = Self();
  leading_ = leading;
  if (self.has_stored()) SetPublished(Publish());
  absl::StatusOr<EtcdJournal::Overview> overview = journal_.Look();
  const absl::StatusOr<uint64_t> bytes = leading ? journal_.etcd().DatabaseBytes() : 0;
  if (!leading) {
    full_ = false;
    trimmer_.Rest();
  } else if (overview.ok() && overview->head &&
             overview->head->cluster() == self.seen().cluster()) {
    const Position point =
        TrimPoint(overview->members, overview->trimmed, *overview->head, kMaxJournalBytes);
    full_ = overview->head->offset() > point.offset() + kMaxJournalBytes;
    overview->trimmed = trimmer_.Trim(overview->trimmed, point);
  }
  if (overview.ok()) Learn(*overview);
  const std::lock_guard lock(mutex_);
  etcd_bytes_ = bytes.value_or(etcd_bytes_);
  if (!leading) return problems_.clear();
  using Problem = v1::Cluster::Problem;
  SetProblem(Problem::ETCD, At("nothing is submitted, started or finished", etcd_error_));
  SetProblem(Problem::COMPACTION, trimmer_.problem());
  SetProblem(Problem::BUCKET, journal_.objects().write_problem());
  if (!absl::IsUnavailable(bytes.status()))
    SetProblem(Problem::ETCD_STATUS, StatusProblem(bytes.status()));
}

// One that fails while etcd elects a leader is no news.
void Membership::SetPublished(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  failing_since_ = status.ok() ? kNever : std::min(failing_since_, SteadyNow());
  etcd_error_ = failing_since_ < SteadyNow() - kClaimAfterSilence ? status : absl::OkStatus();
}

void Membership::SetProblem(v1::Cluster::Problem::Kind kind, const absl::Status& problem) {
  const std::string name = absl::AsciiStrToLower(v1::Cluster::Problem::Kind_Name(kind));
  if (problem.ok()) {
    if (problems_.erase(kind) > 0) Log(Level::kInfo, "a problem has passed", {{"kind", name}});
  } else if (problems_.insert_or_assign(kind, MessageOf(problem)).second) {
    Log(Level::kWarn, "the cluster has a problem", {{"kind", name}, {"cause", MessageOf(problem)}});
  }
}

EtcdJournal::Overview Membership::overview() const {
  const std::lock_guard lock(mutex_);
  return overview_;
}

absl::Status Membership::CheckHasStandby() const {
  const std::lock_guard lock(mutex_);
  const auto can = [&](const store::Presence& member) { return CanTakeOver(member, self_.seen()); };
  if (std::ranges::any_of(overview_.members, can)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "no standby is ready to take over; see `weir cluster status`");
}

absl::Status Membership::etcd_error() const {
  const std::lock_guard lock(mutex_);
  return etcd_error_;
}

std::string Membership::secret() const {
  const std::lock_guard lock(mutex_);
  return overview_.secret;
}

v1::Cluster Membership::Describe(const std::string& leader) const {
  const std::lock_guard lock(mutex_);
  const Position head = overview_.head.value_or(self_.seen());
  v1::Cluster cluster;
  cluster.set_id(self_.seen().cluster());
  cluster.set_term(self_.seen().term());
  cluster.set_leader(leader);
  cluster.set_journal_bytes(head.offset() - std::min(head.offset(), overview_.trimmed.offset()));
  cluster.set_journal_full(full_);
  cluster.set_etcd_bytes(etcd_bytes_);
  for (const auto& [kind, message] : problems_) {
    v1::Cluster::Problem& problem = *cluster.add_problems();
    problem.set_kind(kind);
    problem.set_message(message);
  }
  for (const store::Presence& member : overview_.members) {
    v1::Cluster::Replica& replica = *cluster.add_replicas();
    replica.set_address(member.address());
    replica.set_version(member.version());
    replica.set_config_differs(member.config_differs());
    *replica.mutable_lag() = ToProto(LagOf(member, head));
    if (const Duration down = DownFor(member, head);
        down > Duration() && member.address() != leader) {
      *replica.mutable_down_for() = ToProto(down);
    } else {
      replica.set_problem(member.diverged() ? "it has commits that etcd has lost"
                                            : member.problem());
    }
    const bool is_ready = CanTakeOver(member, head) && IsOnRoster(member, self_.seen());
    replica.set_role(member.address() == leader ? v1::Cluster::Replica::LEADER
                     : member.seeding()         ? v1::Cluster::Replica::SEEDING
                     : is_ready                 ? v1::Cluster::Replica::STANDBY
                                                : v1::Cluster::Replica::BEHIND);
  }
  return cluster;
}

}  // namespace weir::cluster
