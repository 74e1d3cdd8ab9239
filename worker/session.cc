#include "worker/session.h"

#include <algorithm>

#include "common/ack.h"
#include "common/job_log.h"
#include "common/limits.h"
#include "common/text.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using v1::Attempt;

// One oversized or badly encoded field would fail the whole stream, again after each reconnect.
void MakeSendable(v1::Ack& ack) {
  RejectIfOversized(ack);
  if (ack.ending() != Attempt::SUCCEEDED) {
    ack.clear_result();
    ack.clear_result_blob();
    ack.clear_memo();
    ack.clear_batch();
  }
  if (ack.ending() != Attempt::WAITING) ack.clear_wait();
  for (v1::Use& use : *ack.mutable_used()) use.set_pool(Shorten(use.pool(), kMaxNameBytes));
  for (v1::Ack& each : *ack.mutable_batch()) {
    each.clear_wait();
    MakeSendable(each);
  }
  if (!ack.batch().empty() && ack.ByteSizeLong() > kMaxBatchResultBytes) {
    ack.clear_batch();
    ack.set_ending(Attempt::FAILED);
    ack.set_error(
        fmt::format("a batch's results are over the limit of {} bytes", kMaxBatchResultBytes));
  }
  if (ack.ending() != Attempt::REDIRECTED) ack.clear_redirect();
  if (!ack.error().empty()) ack.set_error(ShortenMiddle(ack.error(), kMaxErrorBytes));
  if (!ack.pool().empty()) ack.set_pool(Shorten(ack.pool(), kMaxNameBytes));
}

v1::Ack HandedBack(uint64_t token) {
  v1::Ack ack;
  ack.set_token(token);
  ack.set_ending(Attempt::HANDED_BACK);
  return ack;
}

v1::Ack Interrupted(const v1::Ack& claimed, Attempt::Ending reason, Duration timeout) {
  v1::Ack ack;
  ack.set_token(claimed.token());
  *ack.mutable_used() = claimed.used();
  ack.set_no_retry(claimed.no_retry());
  ack.set_run_alone(claimed.run_alone());
  ack.set_interrupted(true);
  ack.set_ending(reason);
  if (reason == Attempt::TIMED_OUT) ack.set_error("timed out after " + FormatDuration(timeout));
  if (reason == Attempt::LOST) ack.set_error("the worker could not renew its lease");
  return ack;
}

}  // namespace

v1::WorkRequest Session::Open(Time now) {
  Advance(now);
  hello_.set_stream_number(hello_.stream_number() + 1);
  v1::WorkRequest request;
  v1::Hello& hello = *request.mutable_hello() = hello_;
  if (hello_.has_loaded()) hello_.mutable_loaded()->clear_loads();
  loaded_changed_ = false;
  const auto hold = [&](uint64_t token, uint64_t job_id) {
    hello.add_held(token);
    hello.add_held_jobs(job_id);
  };
  for (const uint64_t token : RunningTokens()) hold(token, running_.at(token).job_id);
  for (const Ended& ended : unconfirmed_) hold(ended.ack.token(), ended.job_id);
  sent_ = 0;
  output_.OnNewStream();
  request.set_draining(draining_);
  said_draining_ = draining_;
  lease_number_ = 0;
  heartbeat_at_ = kNever;
  asked_at_ = now;
  return request;
}

std::vector<const v1::Grant*> Session::Receive(const v1::WorkResponse& response, Time now) {
  Advance(now);
  if (response.has_lease()) {
    const v1::Lease& lease = response.lease();
    lease_number_ = lease.number();
    asked_at_ = kNever;
    heartbeat_at_ = now;
    if (lease.has_length()) {
      lease_start_ = TimeFromMicros(lease.sent_at());
      lease_length_ = FromProto(lease.length());
      lapsed_ = false;
      heartbeat_at_ = lease_start_ + lease_length_ / 4;
      Advance(now);
    } else {
      public_url_ = lease.public_url();
    }
  }
  for (const uint64_t token : response.confirmed()) {
    const auto ack = std::ranges::find(unconfirmed_, token,
                                       [](const Ended& ended) { return ended.ack.token(); });
    if (std::cmp_greater_equal(ack - unconfirmed_.begin(), sent_)) continue;
    unconfirmed_.erase(ack);
    --sent_;
    output_.OnConfirmed(token);
  }
  for (const auto& stored : response.stored()) output_.OnStored(stored.first, stored.second);
  std::vector<const v1::Grant*> start;
  start.reserve(response.grants_size());
  for (const v1::Grant& grant : response.grants()) {
    if (lapsed_ || draining_) {
      unconfirmed_.push_back({HandedBack(grant.token()), grant.job_id()});
      continue;
    }
    Running& work = running_[grant.token()];
    work.job_id = grant.job_id();
    if (grant.has_timeout()) work.timeout = FromProto(grant.timeout());
    if (grant.resources().empty() || !hello_.has_loaded()) StartTimeout(work, now);
    start.push_back(&grant);
  }
  // With work to lose it renews twice as often, to outlast a longer outage.
  if (!running_.empty() && heartbeat_at_ != kNever)
    heartbeat_at_ = std::min(heartbeat_at_, std::max(now, lease_start_ + lease_length_ / 8));
  for (const v1::Stop& stop : response.stops()) Stop(stop.token(), stop.reason());
  return start;
}

size_t Session::NextAck(size_t from) const {
  while (from < unconfirmed_.size() && output_.HasUnsent(unconfirmed_[from].ack.token())) ++from;
  return from;
}

bool Session::HasRequest(Time now) const {
  return NextAck(sent_) < unconfirmed_.size() || output_.CanSend() || SendAt() <= now ||
         draining_ != said_draining_ || loaded_changed_;
}

std::optional<v1::WorkRequest> Session::TakeRequest(Time now) {
  if (!HasRequest(now)) return std::nullopt;
  v1::WorkRequest request;
  request.set_draining(draining_);
  said_draining_ = draining_;
  output_.AddTo(request);
  for (size_t bytes = 0, next = NextAck(sent_);
       next < unconfirmed_.size() && bytes < kResponseBytes; next = NextAck(next + 1)) {
    if (next != sent_) std::swap(unconfirmed_[next], unconfirmed_[sent_]);
    const v1::Ack& ack = unconfirmed_[sent_++].ack;
    request.add_acks()->MergeFrom(ack);
    // These may have a field for every few bytes, and a request may have only so many.
    bytes += ack.ByteSizeLong() * (ack.has_wait() || !ack.batch().empty() ? 32 : 1);
  }
  for (size_t bytes = 0; report_at_ <= now && !unreported_.empty() && bytes < kResponseBytes;) {
    auto oldest = unreported_.extract(unreported_.begin());
    v1::Report& report = *request.add_reports();
    report.set_token(oldest.key());
    *report.mutable_log() = std::move(oldest.mapped());
    bytes += report.ByteSizeLong();
  }
  if (unreported_.empty()) report_at_ = kNever;
  if (std::exchange(loaded_changed_, false)) {
    *request.mutable_loaded() = hello_.loaded();
    hello_.mutable_loaded()->clear_loads();
  }
  if (heartbeat_at_ <= now) {
    request.mutable_heartbeat()->set_heard(lease_number_);
    request.mutable_heartbeat()->set_sent_at(ToMicros(now));
    heartbeat_at_ = kNever;
    asked_at_ = now;
  }
  return request;
}

// Soon enough to try another stream or two within the lease. A Hello waits for the disk, so it gets
// longer.
Time Session::SilentAt() const {
  const Time since = std::min(asked_at_, heartbeat_at_);
  if (since == kNever) return kNever;
  const Duration patience = std::min<Duration>(lease_length_ / 4, 10s);
  return since + std::max<Duration>(patience, lapsed_ || lease_number_ == 0 ? 5s : 1s);
}

void Session::Report(uint64_t token, const v1::JobLog& more, Time now) {
  Append(unreported_[token], more);
  report_at_ = std::min<Time>(report_at_, now + kReportEvery);
}

void Session::Emit(uint64_t token, v1::Chunk chunk) {
  output_.Add(token, std::move(chunk));
  if (running_.at(token).stopped) output_.Abandon(token);
}

void Session::ReportLoaded(const v1::Loaded& loaded) {
  if (!hello_.has_loaded()) return;
  hello_.mutable_loaded()->clear_resources();
  hello_.mutable_loaded()->MergeFrom(loaded);
  loaded_changed_ = true;
}

// The coordinator sends a Stop too, but perhaps over a broken stream.
void Session::StartTimeout(Running& work, Time now) {
  if (!work.timeout || work.timeout_at != kNever) return;
  work.timeout_at = now + *work.timeout;
  next_timeout_ = std::min(next_timeout_, work.timeout_at);
}

Attempt::Ending Session::Finish(v1::Ack&& ack, Time now) {
  Advance(now);
  const auto found = running_.find(ack.token());
  const Running work = found->second;
  running_.erase(found);

  // Work that was told to stop may claim success without having done its job.
  if (work.stopped) ack = Interrupted(ack, *work.stopped, work.timeout.value_or(Duration()));
  if (auto log = unreported_.extract(ack.token())) *ack.mutable_log() = std::move(log.mapped());
  MakeSendable(ack);
  unconfirmed_.push_back({std::move(ack), work.job_id});
  return unconfirmed_.back().ack.ending();
}

bool Session::HasMuchToResend() const {
  size_t bytes = output_.bytes();
  for (const Ended& ended : unconfirmed_) bytes += ended.ack.ByteSizeLong();
  return bytes > kLargeRequestBytes;
}

// In order, so that equal inputs give equal outputs.
std::vector<uint64_t> Session::RunningTokens() const {
  std::vector<uint64_t> tokens;
  tokens.reserve(running_.size());
  for (const auto& [token, work] : running_) tokens.push_back(token);
  std::ranges::sort(tokens);
  return tokens;
}

void Session::Stop(uint64_t token, Attempt::Ending reason) {
  const auto found = running_.find(token);
  if (found == running_.end() || found->second.stopped) return;
  found->second.stopped = reason;
  output_.Abandon(token);
  orders_.stop.push_back(token);
}

void Session::StopAll(Attempt::Ending reason) {
  for (const uint64_t token : RunningTokens()) Stop(token, reason);
}

void Session::Advance(Time now) {
  if (next_timeout_ <= now) {
    next_timeout_ = kNever;
    const auto earlier = std::ssize(orders_.stop);
    for (const auto& [token, work] : running_) {
      if (work.timeout_at <= now) {
        Stop(token, Attempt::TIMED_OUT);
      } else {
        next_timeout_ = std::min(next_timeout_, work.timeout_at);
      }
    }
    std::sort(orders_.stop.begin() + earlier, orders_.stop.end());
  }
  if (lapsed_ || now < StopAt()) return;
  lapsed_ = true;
  orders_.lapsed = !running_.empty();
  StopAll(Attempt::LOST);
}

Time Session::NextDeadline() const { return std::min(next_timeout_, lapsed_ ? kNever : StopAt()); }

}  // namespace weir
