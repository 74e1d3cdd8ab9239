#include "tests/sim/checker.h"

#include <algorithm>
#include <utility>

#include "tests/sim/batches.h"
#include "tests/sim/trace.h"

namespace weir::sim {

std::vector<Request> Checker::Questions(bool starting) {
  asked_.assign(jobs_.touched.begin(), jobs_.touched.end());
  if (starting) {
    asked_.clear();
    for (const auto& [id, job] : jobs_.all()) asked_.push_back(id);
  }
  // Most rounds only renew a lease, and the last answers still hold after them. But a swap may
  // begin in silence.
  std::vector<Request> questions;
  if (!starting && !round_.wrote && round_.said.empty() && asked_.empty() && suspects_.empty() &&
      (!has_resources_ || jobs_.unfinished().empty())) {
    return questions;
  }
  questions.reserve(1 + asked_.size() + suspects_.size());
  questions.emplace_back(v1::StatsRequest());
  for (const uint64_t id : asked_) questions.push_back(About<v1::GetRequest>(id));
  for (const uint64_t id : suspects_) {
    questions.push_back(About<v1::ExplainRequest>(id));
  }
  for (const uint64_t id : asked_) {
    if (jobs_.all().at(id).was_mixed) questions.push_back(About<v1::GetLogRequest>(id));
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
  for (const uint64_t id : jobs_.unfinished()) {
    if (permits_.IsKeyHeld(jobs_.all().at(id).key)) jobs_.NotReadyBefore(id, terms_.now);
  }
  EnterCommands();
}

void Checker::Restart() {
  Configure(round_.started_with);
  stopping_ = false;
  suspects_.clear();
  jobs_.Restart();
  loads_.Restart();
  permits_.Restart();
  for (auto& [instance, peer] : peers_) peer = {.renewed_at = terms_.now};
}

void Checker::Configure(ConfigPtr config) {
  configured_at_ = terms_.now;
  longest_lease_ = std::max(longest_lease_, FromProto(config->lease()));
  for (const auto& [name, type] : config->types()) {
    longest_gather_ = std::max(longest_gather_, FromProto(type.batch().wait()));
    if (type.has_swap_after())
      least_swap_after_ = std::min(least_swap_after_, FromProto(type.swap_after()));
    has_resources_ |= !type.resources().empty();
  }
  if (const ConfigPtr old = std::exchange(terms_.config, std::move(config))) {
    permits_.Reconfigure(*old);
  }
}

// `next` has the answers about the state that this round left.
void Checker::FinishRound(const Round& next) {
  // The order of grants is checked only between two answers of one coordinator.
  earlier_stats_ = round_.started_with || next.started_with ? Said() : last_stats_;
  if (!next.answers.empty()) {
    last_stats_ = next.answers.front();
    stats_ = As<v1::StatsResponse>(last_stats_);
    if (has_resources_ && world_.tracing()) TraceWorkers(world_, *stats_);
    // Whether it was right to end a lease shows in whether the work had ended.
    for (auto peer = peers_.begin(); peer != peers_.end();) {
      const std::string instance = (peer++)->first;
      if (std::ranges::count(stats_->workers(), instance, &v1::WorkerStats::name) > 0) continue;
      const bool had_grants = !permits_.TokensOf(instance).empty();
      if (had_grants) world_.Count("leases that ended with grants");
      if (!had_grants && next.started_with) continue;  // It may have lasted until the restart.
      Drop(instance, v1::Attempt::LOST);
    }
  }
  permits_.FireTimers();
  jobs_.Expire();
  if (has_resources_) NoteWanted();
  EnterGrants();
  jobs_.CheckWaitersStillWait();
  if (!next.answers.empty()) Compare(next);

  round_times_.insert(terms_.now);
  if (next.started_with) return;
  const Time time = next.slept ? next.now + ahead_ - 1us : terms_.now;
  CheckTimers(time);
  if (round_.disk_full) suspects_.clear();
  if (stopping_ || round_.disk_full) return;
  CheckDrains();
  CheckNothingIdles(time, next);
}

void Checker::EnterGrants() {
  std::map<uint64_t, std::pair<core::CallId, const v1::Grant*>> by_token;
  std::set<uint64_t> granted;
  for (const auto& [stream, said] : round_.said) {
    const auto* response = As<v1::WorkResponse>(said);
    if (response == nullptr) continue;
    for (const v1::Grant& grant : response->grants()) {
      Require(by_token.try_emplace(grant.token(), stream, &grant).second, Rule::kOneOutcome,
              "token {} is granted twice", grant.token());
      for (const v1::Grant* each : JobsIn(grant)) granted.insert(each->job_id());
    }
  }
  for (const auto& [token, given] : by_token) {
    const auto& [stream, grant] = given;
    Require(!round_.disk_full, Rule::kBounded, "token {} is granted while the disk is full", token);
    Peer* peer = PeerOn(stream);
    Require(peer != nullptr, Rule::kLimitHolds, "token {} goes to a forgotten worker", token);
    const core::Connect& offer = peer->offer;
    const bool wanted =
        offer.holder ? offer.permit.has_value()
                     : std::ranges::count(offer.hello.types(), JobsIn(*grant)[0]->job().type()) > 0;
    Require(wanted && HasFreeSlot(*peer), Rule::kBounded,
            "token {} goes to {}, which has no slot for it", token, offer.hello.instance());
    if (has_resources_ && !offer.holder) CheckOrder(*grant, *peer, granted);
    permits_.Add(*grant, offer.hello, offer.holder ? &*offer.permit : nullptr);
    world_.Count("grants");
    if (permits_.grants().at(token).alone) world_.Count("grants to run alone");
    if (!grant->batch().empty())
      world_.Count(IsMixed(*grant) ? "batches of several tenants" : "batches");
    if (grant->job().claims_added()) world_.Count("grants with added claims");
  }
  granted.erase(0);  // A holder's grant has no job.
  if (!has_resources_ || granted.empty()) return;
  for (const uint64_t id : granted) wanted_since_.erase(WantOf(jobs_.all().at(id)));
  NoteWanted();
}

void Checker::Compare(const Round& next) {
  for (size_t i = 0; i < asked_.size(); ++i) {
    jobs_.Compare(asked_[i], next.answers.at(1 + i), shown_ahead_);
  }
  std::ranges::for_each(next.answers, CheckKeepsOthersData);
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
  loads_.Disconnect(instance);
  const std::set<uint64_t> tokens = permits_.TokensOf(instance);
  for (const uint64_t token : tokens) {
    const PermitBook::Grant& grant = permits_.grants().at(token);
    const JobBook::Job* job =
        grant.jobs.empty() || grant.stopped ? nullptr : &jobs_.all().at(grant.jobs[0]);
    ack.set_run_alone(ending == v1::Attempt::LOST && tokens.size() > 1 && job != nullptr &&
                      job->state == v1::Job::RUNNING && job->failures > 0 && job->last_lost);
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
