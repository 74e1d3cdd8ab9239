#include "tests/sim/signal_checker.h"

#include <algorithm>
#include <variant>

#include "common/limits.h"
#include "common/spec.h"
#include "tests/sim/senders.h"

namespace weir::sim {

std::vector<Request> SignalChecker::Questions(const Round& round) {
  for (const core::Command& command : round.commands) {
    const auto* report = std::get_if<core::Acknowledge>(&command.request);
    if (report == nullptr) continue;
    for (const v1::Ack& ack : report->acks) {
      if (!ack.wait().signal().empty()) waiters_.insert(job_of_token_.at(ack.token()));
    }
  }
  asked_.assign(waiters_.begin(), waiters_.end());
  std::vector<Request> questions;
  questions.reserve(asked_.size());
  for (const uint64_t id : asked_) questions.push_back(About<v1::ListOutcomesRequest>(id));
  return questions;
}

void SignalChecker::See(const v1::Job& job) {
  Job& own = jobs_[job.id()];
  own.changed = job.retries() != own.seen.retries() ||
                IsFinished(job.state()) != IsFinished(own.seen.state()) || own.seen.id() == 0;
  own.seen = job;
}

void SignalChecker::SeeGone(uint64_t id) { gone_.push_back(id); }

void SignalChecker::Check(const Round& round, std::span<const Said> answers, bool has_restarted) {
  steps_.Add(round);
  accepted_before_ = accepted_;
  for (const uint64_t id : gone_) jobs_.at(id).changed = true;
  for (const core::Command& command : round.commands) Enter(round, command);

  for (size_t i = 0; i < answers.size(); ++i) {
    if (const auto* response = As<v1::ListOutcomesResponse>(answers[i]))
      SeeWait(asked_.at(i), response->outcomes());
  }
  for (const uint64_t id : std::exchange(gone_, {})) {
    jobs_.at(id).queues.clear();
    jobs_.at(id).seen.set_state(v1::Job::CANCELLED);
    waiters_.erase(id);
  }

  std::erase_if(waiters_, [this](uint64_t id) {
    const v1::Job::State state = jobs_.at(id).seen.state();
    return state == v1::Job::SUCCEEDED || state == v1::Job::SUPERSEDED;
  });
  for (auto& [id, job] : jobs_) job.changed = false;
  if (round.work_left || has_restarted) return;
  for (const uint64_t id : waiters_) {
    Job& job = jobs_.at(id);
    const std::string& name = job.seen.awaited_signal();
    Require(name.empty() || job.seen.behind() != 0 ||
                std::ranges::none_of(job.queues[name], &Signal::sure),
            Rule::kSignalsArrive, "job {} waits for {}, although one was sent", id, name);
  }
}

void SignalChecker::Enter(const Round& round, const core::Command& command) {
  const auto* retry = RequestIn<v1::RetryRequest>(command.request);
  if (retry != nullptr && retry->from_start() && round.commands.size() > 1 &&
      jobs_.contains(retry->id())) {
    // It drops the outcome of a wait that may have ended in this round.
    for (auto& [name, queue] : jobs_.at(retry->id()).queues) {
      const auto first = std::ranges::find_if(queue, &Signal::sure);
      if (first != queue.end()) first->sure = false;
    }
  }
  const auto* request = RequestIn<v1::SendSignalRequest>(command.request);
  if (request == nullptr) return;
  const auto said = round.said.find(command.from);
  Require(said != round.said.end(), Rule::kSignalsArrive, "call {} is not answered", command.from);
  const auto* response = As<v1::SendSignalResponse>(said->second);
  if (response == nullptr)
    return CheckRefusal(*request, command.caller, std::get<absl::Status>(said->second));

  const uint64_t id = response->job_id();
  const std::string& request_id = request->request_id();
  const bool is_repeat = answered_.contains(request_id);
  if (is_repeat && !MayBeForgotten(request_id)) {
    world_.Count("signals sent again");
    return Require(answered_.at(request_id).first == id, Rule::kSignalsArrive,
                   "the request {} signals a second job", request_id);
  }
  if (!is_repeat && !request_id.empty()) answered_[request_id] = {id, steps_.sum()};
  const bool by_callback = !request->callback_token().empty();
  Require(!by_callback || used_callbacks_.insert(request->callback_token()).second,
          Rule::kSignalsArrive, "a callback of job {} works twice", id);
  world_.Count(by_callback ? "signals by callback" : "signals");

  Job& job = jobs_[id];
  Require(is_repeat || job.changed || !IsFinished(job.seen.state()), Rule::kSignalsArrive,
          "job {} has finished, but accepts a signal", id);
  Require(!command.caller.key || command.caller.key->name() == job.seen.spec().tenant(),
          Rule::kTenantsApart, "job {} is signalled by another tenant", id);
  Require(request->id() == 0 || request->id() == id, Rule::kSignalsArrive,
          "a signal for job {} goes to job {}", request->id(), id);
  job.queues[NameIn(request->raw())].push_back({++accepted_, request->raw(), /*sure=*/!is_repeat});
}

void SignalChecker::CheckRefusal(const v1::SendSignalRequest& request, const core::Caller& from,
                                 const absl::Status& status) const {
  if (!absl::IsFailedPrecondition(status) && !absl::IsNotFound(status)) return;
  world_.Count("signals refused");
  Require(!answered_.contains(request.request_id()) || MayBeForgotten(request.request_id()),
          Rule::kSignalsArrive, "the request {} is refused when it is sent again",
          request.request_id());
  const auto job = jobs_.find(request.id());
  if (job == jobs_.end() || from.key) return;
  Require(job->second.changed || IsFinished(job->second.seen.state()), Rule::kSignalsArrive,
          "job {} is unfinished, but refuses a signal", request.id());
}

bool SignalChecker::MayBeForgotten(const std::string& request_id) const {
  return steps_.sum() >= answered_.at(request_id).second + kKeepRequestIdsFor / 2;
}

void SignalChecker::SeeWait(uint64_t id, const v1::Outcomes& outcomes) {
  const std::string& name = outcomes.signal();
  if (name.empty()) return;
  Job& job = jobs_.at(id);
  const uint32_t wait = outcomes.wait();
  if (!outcomes.page().empty() && outcomes.page(0).state() == v1::Job::SUCCEEDED) {
    const std::string& value = outcomes.page(0).result();
    const auto [taken, is_new] = job.taken.emplace(wait, value);
    Require(taken->second == value && !outcomes.timed_out(), Rule::kSignalsArrive,
            "wait {} of job {} ends twice", wait, id);
    return is_new ? Take(id, name, value) : void();
  }
  if (!outcomes.timed_out() || !job.timed_out.insert(wait).second) return;
  world_.Count("waits for signals that timed out");
  for (const Signal& signal : job.queues[name]) {
    Require(!signal.sure || signal.number > accepted_before_, Rule::kSignalsArrive,
            "job {} times out, although {:.20} was sent in time", id, signal.value);
  }
}

void SignalChecker::Take(uint64_t id, const std::string& name, const std::string& value) {
  world_.Count("signals taken");
  Queue& queue = jobs_.at(id).queues[name];
  const auto found = std::ranges::find(queue, value, &Signal::value);
  Require(found != queue.end(), Rule::kSignalsArrive,
          "job {} takes {:.20}, which is not queued for it", id, value);
  const auto passed = std::ranges::find_if(queue.begin(), found, &Signal::sure);
  Require(passed == found, Rule::kSignalsArrive, "job {} takes {:.20} before {:.20}", id, value,
          passed->value);
  queue.erase(queue.begin(), found + 1);
}

void SignalChecker::CheckGrant(const v1::Grant& grant) {
  const uint64_t id = job_of_token_[grant.token()] = grant.job_id();
  const v1::Outcomes& outcomes = grant.outcomes();
  if (outcomes.signal().empty()) return;
  const Job& job = jobs_.at(id);
  Require(job.taken.contains(outcomes.wait())
              ? outcomes.page_size() == 1 && !outcomes.timed_out() &&
                    outcomes.page(0).result() == job.taken.at(outcomes.wait())
              : outcomes.timed_out(),
          Rule::kSignalsArrive, "job {} resumes without what its wait took", id);
}

}  // namespace weir::sim
