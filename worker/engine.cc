#include "worker/engine.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <thread>

#include "common/arena.h"
#include "common/client/within.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/resources.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/grant_values.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstBackoff = 100ms;

v1::Hello HelloOf(const WorkerOptions& options, v1::Hello hello) {
  std::array<char, 100> host{};
  gethostname(host.data(), host.size() - 1);
  hello.set_instance(options.instance.empty() ? NewInstance() : options.instance);
  hello.set_name(
      Shorten(options.name.empty() ? fmt::format("{}:{}", host.data(), getpid()) : options.name,
              kMaxNameBytes));
  if (!hello.types().empty()) hello.set_slots(options.slots);
  return hello;
}

bool IsRefusal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status) ||
         absl::IsUnimplemented(status) || absl::IsPermissionDenied(status) ||
         absl::IsUnauthenticated(status);
}

v1::Ack Attempt(const JobHandler& handler, RunningJob& job) {
  try {
    return handler(job);
  } catch (const std::exception& exception) {
    return Fail(std::string("the handler threw: ") + exception.what());
  } catch (...) {
    return Fail("the handler threw");
  }
}

Time Capped(Time deadline, Time now) { return std::min(deadline, now + 1h); }

}  // namespace

Engine::Engine(WorkerOptions options, v1::Hello offer, std::optional<v1::PermitSpec> permit,
               JobHandler handler, Loaders loaders)
    : options_(std::move(options)),
      permit_(std::move(permit)),
      handler_(std::move(handler)),
      resources_(options_.capacity, std::move(loaders),
                 std::bind_front(&Engine::ReportLoaded, this)),
      session_(HelloOf(options_, std::move(offer))) {}

Engine::Snapshot Engine::Snap() {
  const std::lock_guard lock(mutex_);
  return {connected_ && link_ != nullptr, drain_until_ != kNever, options_.slots,
          session_.running(), attempts_};
}

absl::Status Engine::Run(const std::stop_token& stop) {
  WEIR_RETURN_IF_ERROR(CheckEndpoint(options_.endpoint));
  const std::stop_callback on_stop(stop, [this] {
    std::unique_lock lock(mutex_);
    if (permit_ && started_) return;
    if (!permit_ && session_.running() > 0) {
      Log(Level::kInfo, "draining",
          {{"running", session_.running()}, {"for_up_to", FormatDuration(options_.drain)}});
    }
    Drain(SteadyNow() + std::min<Duration>(options_.drain, kForever));
  });
  std::thread connection([this] { KeepConnected(); });

  std::unique_lock lock(mutex_);
  KeepTime(lock);
  done_ = true;
  // A grant may be on its way, which would otherwise wait for the lease and cost an attempt.
  const bool leave = connected_ && !outcome_ && session_.unconfirmed() == 0;
  if (link_ != nullptr) link_->Cancel();
  done_wake_.notify_all();
  lock.unlock();
  connection.join();
  if (leave) Leave(options_.endpoint, session_.instance(), /*crashed=*/false).IgnoreError();
  if (options_.on_lease && session_.unconfirmed() == 0) options_.on_lease({});
  return refusal_;
}

void Engine::Report(uint64_t token, const v1::JobLog& more) {
  const std::lock_guard lock(mutex_);
  session_.Report(token, more, SteadyNow());
  if (session_.SendAt() != writer_wakes_at_) writer_wake_.notify_one();
}

void Engine::Emit(uint64_t token, v1::Chunk chunk) {
  std::unique_lock lock(mutex_);
  session_.Emit(token, std::move(chunk));
  lock.unlock();
  writer_wake_.notify_one();
}

absl::StatusOr<uint32_t> Engine::StoreOutput(uint64_t token, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const uint32_t count = session_.FlushOutput(token);
  const auto stored = [&] { return session_.IsOutputStored(token, count); };
  if (!stored()) writer_wake_.notify_one();
  if (output_stored_.wait(lock, stop, stored)) return count;
  return absl::CancelledError("the attempt was stopped");
}

std::string Engine::PublicUrl() {
  const std::lock_guard lock(mutex_);
  return session_.public_url();
}

absl::Status Engine::Save(v1::SaveRequest& request, Client::Timeout timeout) {
  request.set_instance(session_.instance());
  return client().Save(request, timeout);
}

const Client& Engine::client() {
  std::call_once(client_made_, [this] { client_ = Client(options_.endpoint).WithReferences(); });
  return *client_;
}

void Engine::Drain(Time until) {
  session_.Drain();
  drain_until_ = std::min(drain_until_, until);
  clock_wake_.notify_one();
  writer_wake_.notify_one();
}

bool Engine::IsDone(Time now) const {
  if (drain_until_ == kNever || session_.running() > 0) return false;
  return session_.unconfirmed() == 0 ||
         now >= std::max(flush_until_, std::min(drain_until_, session_.KillAt()));
}

void Engine::KeepTime(std::unique_lock<std::mutex>& lock) {
  for (Time now = SteadyNow(); !IsDone(now); now = SteadyNow()) {
    session_.Advance(now);
    if (now >= drain_until_) session_.StopAll(v1::Attempt::HANDED_BACK);
    CarryOutOrders(lock, now);
    if (IsDone(now)) return;
    const bool silent = link_ != nullptr && session_.SilentAt() <= now;
    if (silent) link_->Cancel();
    clock_wakes_at_ = Capped(session_.NextDeadline(), now);
    for (const Time time : {session_.SilentAt(), drain_until_, flush_until_, session_.KillAt()}) {
      if (time > now) clock_wakes_at_ = std::min(clock_wakes_at_, time);
    }
    clock_wake_.wait_until(lock, clock_wakes_at_);
  }
}

void Engine::KeepConnected() {
  std::minstd_rand random(std::random_device{}());
  std::unique_lock lock(mutex_);
  Duration backoff = kFirstBackoff;
  while (!done_) {
    const absl::Status status = ServeStream(lock);
    if (done_) return;
    // A holder is somebody's foreground command, which should not hang on a wrong address.
    if (IsRefusal(status) || (permit_ && !ever_connected_)) {
      refusal_ = status;
      return Drain(SteadyNow());
    }
    if (std::exchange(connected_, false)) backoff = kFirstBackoff;
    if (backoff == kFirstBackoff) {
      Log(Level::kWarn, "not connected to the coordinator; trying again",
          {{"cause", status.ok() ? "it is stopping" : MessageOf(status)}});
    }
    const Duration wait = backoff - Duration(random() % (backoff.count() / 2));
    done_wake_.wait_for(lock, wait, [this] { return done_; });
    backoff =
        std::min<Duration>(2 * backoff, has_choice_ ? 2 * kFirstBackoff : kMaxReconnectBackoff);
  }
}

absl::Status Engine::ServeStream(std::unique_lock<std::mutex>& lock) {
  const std::unique_ptr<Link> link =
      permit_ ? Link::ForHolder(options_.endpoint, started_ ? std::nullopt : permit_)
              : Link::ForWorker(options_.endpoint, session_.HasMuchToResend());
  link_ = link.get();
  v1::WorkRequest hello = session_.Open(SteadyNow());
  CarryOutOrders(lock, SteadyNow());
  lock.unlock();

  link->Connect();
  has_choice_ = link->HasChoice();
  link->Write(std::move(hello));
  {
    const std::jthread writer([&](const std::stop_token& stop) { KeepWriting(*link, stop); });
    for (;; lock.unlock()) {
      const auto arena = std::make_shared<google::protobuf::Arena>();
      auto& response = NewOn<v1::WorkResponse>(*arena);
      if (!link->Read(response)) break;
      lock.lock();
      if (!std::exchange(connected_, true) && !permit_) {
        Log(Level::kInfo, "connected to the coordinator", {{"address", options_.endpoint.address}});
      }
      ever_connected_ = true;
      const Time now = SteadyNow();
      const std::vector<const v1::Grant*> grants = session_.Receive(response, now);
      if (response.lease().has_length() && options_.on_lease) options_.on_lease(session_.KillAt());
      if (!response.stored().empty()) output_stored_.notify_all();
      Start(grants, arena);
      CarryOutOrders(lock, now);
    }
  }
  const absl::Status status = link->Finish();
  lock.lock();
  link_ = nullptr;
  return absl::IsCancelled(status)
             ? absl::UnavailableError(options_.endpoint.address + " does not answer")
             : status;
}

void Engine::KeepWriting(Link& link, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Time now = SteadyNow();
    if (std::optional<v1::WorkRequest> request = session_.TakeRequest(now)) {
      lock.unlock();
      if (!link.Write(*std::move(request))) return;
      lock.lock();
    } else {
      const Time send_at = writer_wakes_at_ = session_.SendAt();
      writer_wake_.wait_until(lock, stop, Capped(send_at, now), [&] {
        return session_.HasRequest(now) || session_.SendAt() != send_at;
      });
    }
  }
}

void Engine::Start(const std::vector<const v1::Grant*>& grants,
                   const std::shared_ptr<void>& owner) {
  if (grants.empty()) return;
  started_ = true;
  std::vector<std::function<void()>> tasks;
  tasks.reserve(grants.size());
  for (const v1::Grant* grant : grants) {
    tasks.emplace_back(
        [this, owner, grant, stop = stops_[grant->token()].get_token()] { Work(*grant, stop); });
  }
  unstarted_ += tasks.size();
  threads_.Run(std::move(tasks));
}

void Engine::ReportLoaded(const v1::Loaded& loaded) {
  const std::lock_guard lock(mutex_);
  session_.ReportLoaded(loaded);
  writer_wake_.notify_one();
}

v1::Ack Engine::LoadAndHandle(const v1::Grant& grant, const std::stop_token& stop) {
  if (grant.resources().empty()) return Handle(grant, stop, {});
  Resources wanted;  // With its type's, there may be more than ParseResources allows.
  for (const std::string& text : grant.resources()) {
    absl::StatusOr<Resource> resource = ParseResource(text);
    if (!resource.ok()) return Fail(MessageOf(At("resources", resource.status())));
    AddResource(wanted, *std::move(resource));
  }
  return resources_.Use(wanted, stop, [&](const LoadedResources& loaded) {
    std::unique_lock lock(mutex_);
    const Time now = SteadyNow();
    session_.StartTimeout(grant.token(), now);
    CarryOutOrders(lock, now);
    lock.unlock();
    return Handle(grant, stop, loaded);
  });
}

v1::Ack Engine::Handle(const v1::Grant& grant, const std::stop_token& stop,
                       const LoadedResources& resources) {
  std::optional<v1::Grant> whole;
  if (!options_.references && HasBlobs(grant)) {
    const absl::Status status =
        DownloadValues(client(), whole.emplace(grant), {.stop = stop, .waits = true});
    if (!status.ok()) return Fail(MessageOf(status));
  }
  RunningJob job(*this, whole ? *whole : grant, stop, resources);
  return job.Complete(Attempt(handler_, job));
}

void Engine::Work(const v1::Grant& grant, const std::stop_token& stop) {
  if (--unstarted_ == 0) {
    std::unique_lock lock(mutex_);
    CarryOutOrders(lock, SteadyNow());
  }
  const Time began = SteadyNow();
  running_token = grant.token();
  v1::Ack ack = LoadAndHandle(grant, stop);
  running_token = 0;
  ack.set_token(grant.token());
  const Time now = SteadyNow();
  ack.set_work_micros((now - began).count() + 1);

  std::unique_lock lock(mutex_);
  if (permit_) outcome_ = ack;
  const v1::Attempt::Ending ending = session_.Finish(std::move(ack), now);
  if (v1::Attempt::Ending_IsValid(ending)) ++attempts_[ending];
  stops_.erase(grant.token());
  flush_until_ = now + kLastAcksTimeout;
  if (permit_) {
    outcome_->set_ending(ending);
    Drain(now);
  }
  CarryOutOrders(lock, now);
}

void Engine::CarryOutOrders(std::unique_lock<std::mutex>& lock, Time now) {
  const Session::Orders orders = session_.TakeOrders();

  if ((unstarted_ == 0 && session_.HasRequest(now)) || session_.SendAt() != writer_wakes_at_)
    writer_wake_.notify_one();
  if (drain_until_ != kNever ||
      std::min(session_.NextDeadline(), session_.SilentAt()) < clock_wakes_at_) {
    clock_wake_.notify_one();
  }
  if (orders.stop.empty()) return;

  std::vector<std::stop_source> sources;
  for (const uint64_t token : orders.stop) {
    if (const auto found = stops_.find(token); found != stops_.end())
      sources.push_back(found->second);
  }
  lock.unlock();  // Handlers' stop callbacks run here.
  for (const std::stop_source& source : sources) source.request_stop();
  if (orders.lapsed) Log(Level::kWarn, "no renewal of the lease came in time; stopping all work");
  lock.lock();
}

}  // namespace weir
