#include "coordinator/cluster/leadership.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <random>
#include <utility>

#include "common/limits.h"
#include "common/log.h"
#include "common/pause.h"
#include "coordinator/cluster/election.h"

namespace weir::cluster {

Leadership::Leadership(EtcdJournal& journal, Keep keep, const Standby& from, Membership& members)
    : journal_(journal),
      members_(members),
      term_(from.seen().term() + 1),
      tenure_(members.Self().address()),
      leader_(journal, std::move(keep), from, tenure_, SteadyNow) {}

absl::Status Leadership::Claim() {
  std::random_device random;
  const std::lock_guard lock(mutex_);
  absl::Status status =
      leader_.Claim(members_.Self().address(), uint64_t{random()} << 32 | random());
  if (Note(status)) beats_ = std::jthread(std::bind_front(&Leadership::Beat, this));
  return status;
}

bool Leadership::Commit(const core::Changes& changes, const std::string& bucket) {
  // Before the lock, so that beats go on meanwhile.
  const auto object = journal_.objects().Put(changes, bucket, members_.Self().seen());
  const std::lock_guard lock(mutex_);
  return Note(leader_.Commit(changes, object));
}

void Leadership::HandOver() {
  End();
  const std::lock_guard lock(mutex_);
  leader_.HandOver().IgnoreError();  // Then its silence does the same.
}

void Leadership::Beat(const std::stop_token& stop) {
  for (; !stop.stop_requested(); PauseThread(stop, kReadJournalEvery / 2)) {
    if (IsHung()) continue;
    const std::lock_guard lock(mutex_);
    if (!leader_.ending().ok()) return;
    // An etcd that could not be read yet says nothing of who is a member.
    if (const EtcdJournal::Overview overview = members_.overview(); overview.head) {
      leader_.set_replicas(RosterOf(overview.members, leader_.position()));
    }
    Note(leader_.Beat());
  }
}

bool Leadership::Note(const absl::Status& appended) {
  members_.SetPosition(leader_.position(), leader_.stored());
  committed_at_ = SteadyNow();
  if (!appended.ok()) End();
  return appended.ok();
}

void Leadership::KeepLeases(Peers& peers, loop::Outbox& outbox) {
  if (answers_.empty() && std::max(busy_since_.load(), answers_at_) < SteadyNow() - kBeatEvery) {
    answers_ = outbox.AnswersToHeartbeats();
    answers_at_ = SteadyNow();
  }
  if (const Time now = SteadyNow(); tenure_.ShouldAsk(now)) {
    const std::vector<store::Answer> answers = peers.Ask(tenure_.rivals());
    tenure_.OnAnswers(now, answers, SteadyNow());
  }
  if (tenure_.confirmed_at() > answers_at_) outbox.Deliver(std::exchange(answers_, {}));
}

bool Leadership::IsOverdue() const {
  return committed_at_.load() < SteadyNow() - kAppendPatience && tenure_.IsAppending();
}

bool Leadership::IsHung() const { return busy_since_.load() < SteadyNow() - kHungAfter; }

bool Leadership::IsWorking() const { return !ending_ && (tenure_.IsAppending() || !IsHung()); }

void Leadership::ExitIfStuck(const Position& head) {
  if (head.term() <= term_ || tenure_.IsAppending() || (ending_ && busy_since_.load() == kNever)) {
    stuck_since_ = kNever;
    return;
  }
  stuck_since_ = std::min(stuck_since_, SteadyNow());
  if (SteadyNow() < stuck_since_ + kClaimAfterSilence) return;
  Log(Level::kError,
      "another replica leads, and this one is stuck, most likely on its disk; exiting");
  std::_Exit(1);
}

core::JournalTime Leadership::time() {
  const std::lock_guard lock(mutex_);
  return leader_.time();
}

void Leadership::SetAhead(Duration ahead) {
  const std::lock_guard lock(mutex_);
  leader_.set_ahead(ahead);
}

absl::Status Leadership::ending() {
  const std::lock_guard lock(mutex_);
  return leader_.ending();
}

}  // namespace weir::cluster
