#include "tests/sim/checker.h"

#include <algorithm>
#include <utility>

namespace weir::sim {

std::vector<Request> Checker::Questions(bool starting) {
  asked_.assign(jobs_.touched.begin(), jobs_.touched.end());
  if (starting) {
    asked_.clear();
    for (const auto& [id, job] : jobs_.all()) asked_.push_back(id);
  }
  // Most rounds only renew a lease, and the last answers still hold after them.
  std::vector<Request> questions;
  if (!starting && !round_.wrote && round_.said.empty() && asked_.empty() && suspects_.empty()) {
    return questions;
  }
  questions.reserve(1 + asked_.size() + suspects_.size());
  questions.emplace_back(v1::StatsRequest());
  for (const uint64_t id : asked_) questions.push_back(About<v1::GetRequest>(id));
  for (const uint64_t id : suspects_) {
    questions.push_back(About<v1::ExplainRequest>(id));
  }
  return questions;
}

void Checker::Committed(Round round) {
  if (round.started_with) {
    // A restart moves the clock on by the wall time since the last write, or by nothing. A new
    // leader may go by the journal instead.
    const Duration down = std::max<Duration>(0s, round.wall - stored_.wall);
    const Time clock = round.clock.value_or(stored_.steady + down);
    Require(clock >= stored_.steady, Rule::kLimitHolds, "the core's clock goes back");
    ahead_ = clock - round.now;
    shown_ahead_ = 0s;
  }
  // The times that it shows follow the wall clock only to within a second.
  const Duration wall_ahead =
      round.wall.time_since_epoch() - (round.now + ahead_).time_since_epoch();
  if (std::chrono::abs(wall_ahead - shown_ahead_) > 1s) shown_ahead_ = wall_ahead;
  if (terms_.config) FinishRound(round);

  round_ = std::move(round);
  terms_.now = round_.now + ahead_;
  terms_.memory_full = round_.memory_full;
  if (round_.wrote) stored_ = {terms_.now, round_.wall};
  if (round_.started_with) Restart();
  EnterCommands();
}

void Checker::Restart() {
  Configure(round_.started_with);
  stopping_ = false;
  suspects_.clear();
  jobs_.Restart();
  permits_.Restart();
  for (auto& [instance, peer] : peers_) peer = {.renewed_at = terms_.now};
}

void Checker::Configure(ConfigPtr config) {
  longest_lease_ = std::max(longest_lease_, FromProto(config->lease()));
  if (const ConfigPtr old = std::exchange(terms_.config, std::move(config))) {
    permits_.Reconfigure(*old);
  }
}

// `next` has the answers about the state that this round left.
void Checker::FinishRound(const Round& next) {
  if (!next.answers.empty()) {
    last_stats_ = next.answers.front();
    stats_ = As<v1::StatsResponse>(last_stats_);
    // Whether it was right to end a lease shows in whether the work had ended.
    for (auto peer = peers_.begin(); peer != peers_.end();) {
      const std::string instance = (peer++)->first;
      if (std::ranges::count(stats_->workers(), instance, &v1::WorkerStats::name) > 0) continue;
      if (!permits_.TokensOf(instance).empty()) world_.Count("leases that ended with grants");
      Drop(instance, v1::Attempt::LOST);
    }
  }
  permits_.FireTimers();
  jobs_.Expire();
  EnterGrants();
  jobs_.CheckWaitersStillWait();
  if (!next.answers.empty()) Compare(next);

  if (next.started_with) return;
  const Time time = next.slept ? next.now + ahead_ - 1us : terms_.now;
  CheckTimers(time);
  if (round_.disk_full) suspects_.clear();
  if (!stopping_ && !round_.disk_full) CheckNothingIdles(time, next);
}

void Checker::EnterGrants() {
  std::map<uint64_t, std::pair<core::CallId, const v1::Grant*>> by_token;
  for (const auto& [stream, said] : round_.said) {
    const auto* response = As<v1::WorkResponse>(said);
    if (response == nullptr) continue;
    for (const v1::Grant& grant : response->grants()) {
      Require(by_token.try_emplace(grant.token(), stream, &grant).second, Rule::kOneOutcome,
              "token {} is granted twice", grant.token());
    }
  }
  for (const auto& [token, given] : by_token) {
    const auto& [stream, grant] = given;
    Require(!round_.disk_full, Rule::kBounded, "token {} is granted while the disk is full", token);
    const Peer* peer = PeerOn(stream);
    Require(peer != nullptr, Rule::kLimitHolds, "token {} goes to a forgotten worker", token);
    const core::Connect& offer = peer->offer;
    const bool wanted = offer.holder
                            ? offer.permit.has_value()
                            : std::ranges::count(offer.hello.types(), grant->job().type()) > 0;
    Require(wanted && HasFreeSlot(*peer), Rule::kBounded,
            "token {} goes to {}, which has no slot for it", token, offer.hello.instance());
    permits_.Add(*grant, offer.hello.instance(), offer.holder ? &*offer.permit : nullptr);
    world_.Count("grants");
    if (permits_.grants().at(token).alone) world_.Count("grants to run alone");
    if (grant->job().claims_added()) world_.Count("grants with added claims");
  }
}

void Checker::Compare(const Round& next) {
  for (size_t i = 0; i < asked_.size(); ++i) {
    jobs_.Compare(asked_[i], next.answers.at(1 + i), shown_ahead_);
  }
  jobs_.Compare(*stats_);
  permits_.Compare(*stats_);
  CheckBenched();
}

Checker::Peer* Checker::PeerOn(core::CallId stream) {
  const auto found = std::ranges::find_if(
      peers_, [&](const auto& entry) { return entry.second.stream == stream; });
  return found == peers_.end() ? nullptr : &found->second;
}

void Checker::Drop(const std::string& instance, v1::Attempt::Ending ending) {
  v1::Ack ack;
  ack.set_ending(ending);
  const std::set<uint64_t> tokens = permits_.TokensOf(instance);
  for (const uint64_t token : tokens) {
    const PermitBook::Grant& grant = permits_.grants().at(token);
    const JobBook::Job* job =
        grant.job == 0 || grant.stopped ? nullptr : &jobs_.all().at(grant.job);
    ack.set_run_alone(ending == v1::Attempt::LOST && tokens.size() > 1 && job != nullptr &&
                      job->failures > 0 && job->last_lost);
    permits_.Release(token, ack);
  }
  peers_.erase(instance);
}

bool Checker::HasFreeSlot(const Peer& peer) const {
  if (peer.stream == 0 || !peer.heard || peer.draining) return false;
  const v1::Hello& hello = peer.offer.hello;
  size_t held = 0;
  for (const auto& [token, grant] : permits_.grants()) {
    if (grant.instance != hello.instance()) continue;
    if (grant.alone) return false;
    ++held;
  }
  return held + peer.stale_tokens.size() < (peer.offer.holder ? 1 : hello.slots());
}

}  // namespace weir::sim
