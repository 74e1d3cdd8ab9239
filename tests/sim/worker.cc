#include "tests/sim/worker.h"

#include <algorithm>
#include <array>
#include <utility>

#include "tests/sim/batches.h"
#include "tests/sim/menu.h"

namespace weir::sim {

using v1::Attempt;

Worker::Worker(World& world, Host& host, Observer& checker, Menu& menu, Senders& senders,
               Readers& readers, const v1::Hello& hello, std::optional<v1::PermitSpec> permit,
               Duration pace)
    : world_(world),
      host_(host),
      checker_(checker),
      menu_(menu),
      senders_(senders),
      readers_(readers),
      session_(hello),
      permit_(std::move(permit)),
      pace_(pace),
      waits_(!hello.waiting_types().empty()),
      capacity_(hello.capacity()),
      ahead_(world.Between(1s, 100h)) {
  if (hello.has_loaded()) cache_.emplace(world, capacity_);
  alarm_.Set(world.now());
}

void Worker::Step() {
  if (gone_) return;
  EndDueWork();
  if (world_.now() >= frozen_until_) {
    StepSession();
    if (IsDone()) return Exit(connected_ && session_.unconfirmed() == 0, /*crashed=*/false);
  }
  alarm_.Set(NextStep());
}

void Worker::StepSession() {
  for (; !received_.empty(); received_.pop_front()) {
    const v1::WorkResponse& response = received_.front();
    connected_ = true;
    for (const uint64_t token : response.confirmed()) unconfirmed_.erase(last_confirmed_ = token);
    for (const v1::Grant& grant : response.grants())
      unconfirmed_.insert(last_token_ = grant.token());
    for (const v1::Grant* grant : session_.Receive(response, Clock())) Start(*grant);
    if (response.lease().has_length()) kill_at_ = TrueTime(session_.KillAt());
    CarryOutOrders();
  }

  for (auto& [token, work] : work_) {
    if (work.chunks_left > 0 && (work.ended || work.emit_at <= world_.now())) Emit(token, work);
    SaveIfStored(work);
  }
  for (auto next = work_.begin(); next != work_.end();) {
    const auto [token, work] = *next++;
    if (!work.ended) continue;
    work_.erase(token);
    if (cache_) cache_->Release(token);
    session_.Finish(OutcomeOfAll(token, work), Clock());
    flush_until_ = world_.now() + 2s;
    if (permit_) Drain(0s);
  }
  if (cache_) Load();
  session_.Advance(Clock());
  if (world_.now() >= drain_until_) session_.StopAll(Attempt::HANDED_BACK);

  if (link_ending_ && absl::IsInvalidArgument(*link_ending_)) Drain(0s);
  if (link_ != nullptr && (link_ending_ || session_.SilentAt() <= Clock())) Disconnect();
  if (link_ == nullptr && world_.now() >= connect_at_) Connect();
  CarryOutOrders();
  while (link_ != nullptr && session_.HasRequest(Clock())) Send(*session_.TakeRequest(Clock()));
}

Time Worker::NextStep() const {
  Time next = kNever;
  for (const auto& [token, work] : work_) {
    if (!work.ended) next = std::min({next, work.ends_at, kill_at_});
  }
  if (world_.now() < frozen_until_) return std::min(next, frozen_until_);
  for (const auto& [token, work] : work_) next = std::min(next, work.emit_at);
  if (cache_) next = std::min(next, cache_->NextLoadEnds());
  for (const Time time : {drain_until_, flush_until_, kill_at_}) {
    if (drain_until_ != kNever && time > world_.now()) next = std::min(next, time);
  }
  next = std::min(next, TrueTime(session_.NextDeadline()));
  if (link_ == nullptr) return std::min(next, connect_at_);
  return std::min({next, TrueTime(session_.SendAt()), TrueTime(session_.SilentAt())});
}

void Worker::EndDueWork() {
  for (auto& [token, work] : work_) {
    if (work.ended || world_.now() < std::min(work.ends_at, kill_at_)) continue;
    work.ended = true;
    work.killed = world_.now() < work.ends_at;
    world_.Trace("{} {} token {}", name(), work.killed ? "kills" : "ends", token);
    checker_.WorkEnded(token, /*complete=*/!work.stopped && !work.killed && work.to_load.empty());
  }
}

void Worker::Start(const v1::Grant& grant) {
  started_ = true;
  const bool slow = !world_.healed && world_.OneIn(menu_.quick() ? 30 : 12);
  // Even among quick jobs, some must outlast a restart.
  const Duration longest = !slow ? 2 * pace_ : menu_.quick() && !world_.OneIn(5) ? 2s : 25s;
  Work& work = work_[grant.token()] = {
      .takes = std::max(work_until_ - world_.now(), world_.Between(1ms, longest)),
      .mixed = IsMixed(grant),
      .may_add_claims = !permit_ && !menu_.quick() && !grant.job().claims_added(),
      .jobs = grant.batch_size()};
  if (cache_) work.to_load = ParseResources(grant.resources()).value();
  work.ends_at = work.to_load.empty() ? world_.now() + work.takes : kNever;
  v1::JobLog line;
  line.set_text(work.mixed ? std::string(kOthersData) : "started\n");
  if (menu_.batches() && !permit_ && (work.mixed || world_.OneIn(4)))
    session_.Report(grant.token(), line, Clock());
  world_.Trace("{} starts token {}", name(), grant.token());
  checker_.WorkStarted(grant.token());
  if (menu_.output() && !permit_) StartOutput(grant, work);
  if (menu_.pipelines() && !permit_) StartPipeline(grant, work);
}

void Worker::Load() {
  for (auto& [token, work] : work_) {
    if (work.to_load.empty() || work.ends_at != kNever) continue;
    const WorkerCache::Progress progress = cache_->Load(token, work.to_load);
    if (progress.ready) {
      work.to_load.clear();
      work.ends_at = world_.now() + work.takes;
      session_.StartTimeout(token, Clock());
    } else if (!progress.failed.empty()) {
      world_.Fault("failed loads", name());
      work.load_failed = progress.failed;
      work.ends_at = world_.now();
    }
  }
  if (const std::optional<v1::Loaded> report = cache_->TakeReport()) session_.ReportLoaded(*report);
}

v1::Ack Worker::OutcomeOfAll(uint64_t token, const Work& work) {
  v1::Ack ack = Outcome(token, work);
  if (!menu_.batches()) return ack;
  if (work.mixed && ack.ending() != Attempt::SUCCEEDED) ack.set_error(std::string(kOthersData));
  if (!world_.healed && world_.OneIn(3)) {
    v1::Use& use = *ack.add_used();
    use.set_pool(world_.Pick(kPools));
    use.set_weight(world_.Below(6));
  }
  if (work.jobs > 0) {  // Each job asks for its own.
    ack.clear_claims();
    ack.clear_resources();
  }
  if (ack.ending() != Attempt::SUCCEEDED) return ack;
  for (int i = 0; i < work.jobs; ++i) *ack.add_batch() = Outcome(token, work);
  if (!work.wait || work.staged != work.wait->staged()) {
    if (work.blob)
      *(work.jobs > 0 ? *ack.mutable_batch(0) : ack).mutable_result_blob() = *work.blob;
    return ack;
  }
  ack.set_ending(Attempt::WAITING);
  v1::Children& wait = *ack.mutable_wait() = *work.wait;
  if (!work.blob) return ack;
  if (wait.has_checkpoint()) *wait.add_checkpoint_blobs() = *work.blob;
  if (!wait.jobs().empty() && world_.OneIn(2))
    *wait.mutable_jobs()->rbegin()->mutable_blob() = *work.blob;
  return ack;
}

void Worker::CarryOutOrders() {
  const Session::Orders orders = session_.TakeOrders();
  if (orders.lapsed && !orders.stop.empty()) ++lapses_;
  for (const uint64_t token : orders.stop) {
    const auto work = work_.find(token);
    if (work == work_.end()) continue;
    world_.Trace("{} stops token {}", name(), token);
    // Some work takes no notice, and ends only in its own time or by the guardian's hand.
    if (world_.OneIn(3)) continue;
    work->second.stopped = true;
    work->second.ends_at = std::min(work->second.ends_at, world_.now() + world_.Between(0s, 300ms));
  }
}

v1::Ack Worker::Outcome(uint64_t token, const Work& work) {
  constexpr std::array kMishaps = {Attempt::FAILED,     Attempt::FAILED,   Attempt::OVERLOADED,
                                   Attempt::OVERLOADED, Attempt::REJECTED, Attempt::TIMED_OUT};
  v1::Ack ack;
  ack.set_token(token);
  ack.set_work_micros(1);  // Whatever the truth, so that longer runs come to grant in batches.
  if (!work.load_failed.empty()) {
    ack.set_ending(world_.OneIn(4) ? Attempt::LOST : Attempt::FAILED);
    ack.set_load_failed(work.load_failed);
  } else if (work.killed || (broken_ && !world_.healed)) {
    ack.set_ending(Attempt::FAILED);
  } else if (world_.healed || !world_.OneIn(menu_.quick() ? 15 : 3)) {
    // Even if it was stopped halfway.
    ack.set_ending(Attempt::SUCCEEDED);
    ack.set_result(ResultOf(token));
    if (world_.OneIn(2)) ack.set_memo(ack.result());
    ack.set_forget(world_.OneIn(10));
  } else if (work.may_add_claims && world_.OneIn(8)) {
    ack.set_ending(Attempt::HANDED_BACK);
    if (menu_.resources() && !world_.OneIn(3)) ack.add_resources("extra=2");
    if (ack.resources().empty() || world_.OneIn(2)) ack.add_claims("own");
  } else if (!permit_ && !menu_.quick() && world_.OneIn(8)) {
    ack.set_ending(world_.OneIn(3) ? Attempt::TIMED_OUT : Attempt::LOST);
    ack.set_run_alone(true);
    ack.set_no_retry(world_.OneIn(12));
  } else if (!permit_ && work.jobs == 0 && world_.OneIn(5)) {
    ack.set_ending(Attempt::REDIRECTED);
    ack.mutable_redirect()->set_host(world_.OneIn(2) ? "a" : "b");
    ack.mutable_redirect()->set_state(std::to_string(token));
    ack.set_no_retry(world_.OneIn(6));
    world_.Count("redirects");
  } else {
    ack.set_ending(world_.Pick(kMishaps));
    ack.set_no_retry(world_.OneIn(12));
    if (world_.OneIn(4)) ack.set_pool(world_.Pick(kPools));
    if (world_.OneIn(4)) *ack.mutable_retry_after() = ToProto(world_.Between(1ms, kLongestHold));
  }
  return ack;
}

bool Worker::IsDone() const {
  if (drain_until_ == kNever || session_.running() > 0) return false;
  return session_.unconfirmed() == 0 ||
         world_.now() >= std::max(flush_until_, std::min(drain_until_, kill_at_));
}

void Worker::Exit(bool reported, bool crashed) {
  world_.Trace("{} exits", name());
  gone_ = true;
  if (link_ != nullptr) Disconnect();
  if (!reported) return;
  v1::LeaveRequest request;
  request.set_instance(name());
  request.set_crashed(crashed);
  world_.At(std::max(world_.now(), mute_until_) + Latency(world_),
            [this, request] { host_.Call(request); });
}

void Worker::Connect() {
  Connection& link =
      connections_.emplace_back(Wire(world_, mute_until_), Wire(world_, deaf_until_));
  link_ = &link;
  link.to_coordinator = [](const v1::WorkRequest&) {};
  link.worker_hung_up = [] {};
  link.to_worker = [this, &link](v1::WorkResponse response) {
    if (link_ != &link) return;
    received_.push_back(std::move(response));
    Step();
  };
  link.coordinator_hung_up = [this, &link](absl::Status status) {
    if (link_ != &link) return;
    link_ending_ = std::move(status);
    Step();
  };
  v1::WorkRequest hello = session_.Open(Clock());
  if (!names_jobs_) {
    hello.mutable_hello()->clear_names_jobs();
    hello.mutable_hello()->clear_held_jobs();
  }
  link.up.Send([this, &link, permit = started_ ? std::nullopt : permit_, hello] {
    host_.Accept(link, permit_.has_value(), permit);
    link.to_coordinator(hello);
  });
}

void Worker::Disconnect() {
  link_->up.Send([link = link_] { link->worker_hung_up(); });
  link_ = nullptr;
  link_ending_.reset();
  if (std::exchange(connected_, false)) backoff_ = 100ms;
  connect_at_ = world_.now() + world_.Between(backoff_ / 2, backoff_);
  backoff_ = std::min<Duration>(2 * backoff_, 2s);
}

void Worker::Send(v1::WorkRequest request) {
  link_->up.Send([link = link_, request = std::move(request)]() mutable {
    link->to_coordinator(std::move(request));
  });
}

void Worker::Kill(bool reported) {
  for (const auto& [token, work] : work_) {
    if (work.ended) continue;
    checker_.WorkEnded(token, /*complete=*/false);
    checker_.WorkerDied(token);
  }
  if (!reported) BreakStream();
  Exit(reported, /*crashed=*/true);
}

void Worker::Freeze(Duration length) {
  frozen_until_ = std::max(frozen_until_, world_.now() + length);
}

void Worker::Drain(Duration patience) {
  if (permit_ && session_.running() > 0) return;  // A holder's work is not its to hand back.
  session_.Drain();
  drain_until_ = std::min(drain_until_, world_.now() + patience);
  alarm_.Set(world_.now());
}

void Worker::BreakStream() {
  if (link_ == nullptr) return;
  link_->up.Cut();
  link_->down.Cut();
  const auto notice = [&] { return world_.Between(0s, world_.OneIn(3) ? 20s : 100ms); };
  world_.After(notice(), [link = link_] { link->worker_hung_up(); });
  world_.After(notice(), [link = link_] { link->coordinator_hung_up(absl::UnavailableError("")); });
}

void Worker::Partition(bool up, bool down, Duration length) {
  if (up) mute_until_ = std::max(mute_until_, world_.now() + length);
  if (down) deaf_until_ = std::max(deaf_until_, world_.now() + length);
}

void Worker::SendStaleAck() {
  // An early grant overtakes others, so a lower token may be one that is on its way here.
  const uint64_t token = menu_.quick() ? last_confirmed_ : last_token_ - world_.Below(5);
  if (link_ == nullptr || token > last_token_ || unconfirmed_.contains(token)) return;
  v1::WorkRequest request;
  v1::Ack& ack = *request.add_acks();
  ack.set_token(token);
  ack.set_ending(Attempt::SUCCEEDED);
  ack.set_result("stale");
  Send(std::move(request));
}

}  // namespace weir::sim
