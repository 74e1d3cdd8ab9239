// What each command should do to the checker's books.
#include <algorithm>
#include <variant>

#include "common/status.h"
#include "tests/sim/checker.h"

namespace weir::sim {

using v1::Attempt;

void Checker::EnterCommands() {
  for (const core::Command& command : round_.commands) {
    std::visit(
        [&, this](const auto& request) {
          if constexpr (requires { this->Enter(command.from, request); }) {
            this->Enter(command.from, request);
          }
        },
        command.request);
    const auto enter = [&]<typename... Messages>() {
      ((RequestIn<Messages>(command.request) != nullptr
            ? Enter(command.from, *RequestIn<Messages>(command.request))
            : void()),
       ...);
    };
    enter.
    operator()<v1::WaitRequest, v1::CancelRequest, v1::ReleaseRequest, v1::RetryRequest,
               v1::LeaveRequest, v1::SetPoolRequest, v1::ResetPoolRequest, v1::SetPausedRequest>();
  }
}

void Checker::Enter(core::CallId from, const core::Submit& /*request*/) {
  const std::vector<v1::JobSpec>& specs = round_.submitted.at(from);
  const auto* response = round_.ReplyTo<v1::SubmitResponse>(from);
  Require(response != nullptr && response->answers_size() == std::ssize(specs), Rule::kNothingLost,
          "call {} lacks an answer for each job", from);
  for (int i = 0; i < response->answers_size(); ++i) {
    jobs_.Submit(specs[i], response->answers(i));
    has_resources_ |= !specs[i].resources().empty();
    world_.Count("submissions");
    if (response->answers(i).outcome() == v1::Answer::CREATED) world_.Count("jobs");
  }
}

void Checker::Enter(core::CallId from, const core::Connect& request) {
  const auto first = round_.said.lower_bound(from);
  Require(round_.said.contains(from), Rule::kBounded, "the Hello on stream {} is ignored", from);
  const auto* refusal = std::get_if<absl::Status>(&first->second);
  if (refusal != nullptr && absl::IsAborted(*refusal)) return;  // It has a newer stream.

  const std::string& instance = request.hello.instance();
  Peer& peer = peers_[instance] = {.renewed_at = terms_.now};
  loads_.Disconnect(instance);
  if (refusal != nullptr) return;
  loads_.Connect(request.hello);
  permits_.FollowLoads(instance);
  peer.changed_at = terms_.now;
  permits_.ForgetFailures(instance);
  peer.stream = from;
  peer.offer = request;
  peer.stale_tokens = {request.hello.held().begin(), request.hello.held().end()};
  for (const uint64_t token : permits_.TokensOf(instance)) {
    if (peer.stale_tokens.erase(token) == 0) permits_.ReleaseUndelivered(token);
  }
}

void Checker::Enter(core::CallId from, const core::Acknowledge& request) {
  Peer* peer = PeerOn(from);
  if (peer == nullptr) return;
  peer->draining = peer->draining || request.draining;
  const std::string& instance = peer->offer.hello.instance();
  if (peer->draining) loads_.Drain(instance);
  if (request.loaded) {
    peer->changed_at = terms_.now;
    loads_.Report(instance, *request.loaded);
    permits_.FollowLoads(instance);
  }
  const auto* response = round_.ReplyTo<v1::WorkResponse>(from);
  for (const v1::Ack& ack : request.acks) {
    const uint64_t token = ack.token();
    Require(response != nullptr && std::ranges::count(response->confirmed(), token) > 0,
            Rule::kBounded, "the Ack of token {} is not confirmed", token);
    if (permits_.TokensOf(instance).contains(token)) {
      if (permits_.grants().at(token).loading) peer->changed_at = terms_.now;
      has_resources_ |= !ack.resources().empty();
      if (ack.ending() != Attempt::HANDED_BACK) peer->offer.permit.reset();
      permits_.Release(token, ack);
    } else {
      peer->stale_tokens.erase(token);
      for (const uint64_t job : permits_.JobsOf(token)) jobs_.touched.insert(job);
      world_.Count("stale acks");
    }
  }
}

void Checker::Enter(core::CallId from, const core::Renew& /*request*/) {
  if (Peer* peer = PeerOn(from)) {
    peer->heard = true;
    peer->renewed_at = terms_.now;
  }
}

void Checker::Enter(core::CallId /*from*/, const core::Reports& request) {
  for (const v1::Report& report : request.reports) {
    for (const uint64_t job : permits_.JobsOf(report.token())) jobs_.touched.insert(job);
  }
}

void Checker::Enter(core::CallId from, const core::Hangup& /*request*/) {
  jobs_.StopWaiting(from);
  Peer* peer = PeerOn(from);
  if (peer == nullptr) return;
  loads_.Disconnect(peer->offer.hello.instance());
  *peer = {.renewed_at = peer->renewed_at};
}

void Checker::Enter(core::CallId /*from*/, const core::Reload& request) {
  Configure(request.config);
  for (auto& [instance, peer] : peers_) {
    if (peer.stream != 0) peer.renewed_at = terms_.now;
  }
}

void Checker::Enter(core::CallId /*from*/, const core::PrepareStop& /*request*/) {
  stopping_ = true;
  longest_lease_ = std::max(longest_lease_, FromProto(terms_.config->restart_grace()));
}

void Checker::Enter(core::CallId from, const v1::WaitRequest& request) {
  const auto said = round_.said.find(from);
  const auto* refusal =
      said == round_.said.end() ? nullptr : std::get_if<absl::Status>(&said->second);
  if (refusal == nullptr || !IsForMemory(MessageOf(*refusal))) jobs_.Wait(from, request.id());
}

void Checker::Enter(core::CallId /*from*/, const v1::CancelRequest& request) {
  permits_.Cancel(request.id());
  if (!request.force()) return;
  const auto& grants = permits_.grants();
  const auto left = std::ranges::find_if(grants, [&](const auto& entry) {
    return !entry.second.IsRunning() && entry.second.Covers(request.id());
  });
  if (left != grants.end()) Force(left->first);
}

void Checker::Enter(core::CallId from, const v1::ReleaseRequest& request) {
  const auto grant = permits_.grants().find(request.token());
  const bool known = grant != permits_.grants().end();
  Require(known == (round_.ReplyTo<v1::ReleaseResponse>(from) != nullptr), Rule::kNoLeakOrIdle,
          "the release of token {} is {}", request.token(), known ? "refused" : "accepted");
  if (!known) return;
  if (grant->second.IsRunning()) {
    peers_.at(grant->second.instance).offer.permit.reset();
    permits_.Stop(request.token(), Attempt::CANCELLED);
  }
  if (request.force()) Force(request.token());
}

void Checker::Force(uint64_t token) {
  const std::string instance = permits_.Force(token);
  if (!instance.empty()) peers_.at(instance).stale_tokens.insert(token);
}

void Checker::Enter(core::CallId from, const v1::RetryRequest& request) {
  if (const auto* response = round_.ReplyTo<v1::RetryResponse>(from)) {
    jobs_.Retry(request.id(), response->answers(0));
  }
}

void Checker::Enter(core::CallId /*from*/, const v1::LeaveRequest& request) {
  Drop(request.instance(), request.crashed() ? Attempt::LOST : Attempt::HANDED_BACK);
}

void Checker::Enter(core::CallId /*from*/, const v1::SetPoolRequest& request) {
  terms_.Enter(request);
  if (!request.rate().empty()) permits_.ForgetRate(request.name());
}

void Checker::Enter(core::CallId /*from*/, const v1::ResetPoolRequest& request) {
  terms_.Enter(request);
  if (!request.key().empty()) permits_.ForgetRate(request.name());
}

void Checker::Enter(core::CallId /*from*/, const v1::SetPausedRequest& request) {
  const std::string& name = request.has_pool() ? request.pool() : request.type();
  terms_.paused.erase(name);
  if (request.paused()) terms_.paused.insert(name);
}

}  // namespace weir::sim
