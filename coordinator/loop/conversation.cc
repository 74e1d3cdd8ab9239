#include "coordinator/loop/conversation.h"

#include <utility>

#include "common/host_memory.h"
#include "common/job_log.h"
#include "common/limits.h"
#include "common/secrets.h"

namespace weir::loop {
namespace {

// Whatever workers say passes here, so no credential in it is stored or shown.
void Mask(v1::JobLog& log) {
  std::string& text = *log.mutable_text();
  if (text.size() > 2 * kMaxLogBytes) Append(log, {});
  text = MaskSecrets(std::move(text));
  if (!log.has_progress()) return;
  log.mutable_progress()->set_message(MaskedStart(log.progress().message(), kMaxProgressBytes));
}

void Mask(v1::Ack& ack) {
  if (!ack.error().empty()) ack.set_error(MaskedStart(ack.error(), kMaxErrorBytes));
  if (ack.has_log()) Mask(*ack.mutable_log());
  for (v1::Ack& each : *ack.mutable_batch()) Mask(each);
}

}  // namespace

void Conversation::Receive(v1::WorkRequest request, std::optional<v1::PermitSpec> permit) {
  if (ending_) return;
  if (request.has_hello() == std::exchange(greeted_, true)) {
    return End(
        absl::InvalidArgumentError("hello: must be in a stream's first message, and no other"));
  }
  for (v1::Report& report : *request.mutable_reports()) Mask(*report.mutable_log());
  for (v1::Ack& ack : *request.mutable_acks()) Mask(ack);
  bool open = true;
  if (request.has_hello()) {
    open = inbox_.Push(
        {id_,
         core::Connect{std::move(*request.mutable_hello()), holder_, std::move(permit), feeds_},
         caller_});
  }
  if (!request.reports().empty()) {
    size_t bytes = 0;
    for (const v1::Report& report : request.reports()) bytes += kKiB / 4 + report.ByteSizeLong();
    inbox_.PushOrDrop({id_, core::Reports{std::move(*request.mutable_reports())}}, bytes);
  }
  TakeOutput(request);
  if (request.has_loaded()) {
    open = inbox_.Push({id_, core::Acknowledge{.loaded = std::move(*request.mutable_loaded())}});
  }
  if (!request.acks().empty() || (request.draining() && !draining_)) {
    draining_ = draining_ || request.draining();
    unconfirmed_ += request.acks_size();
    open = PushAcks(*request.mutable_acks());
  }
  if (lease_number_ > 0 && request.heartbeat().heard() == lease_number_) {
    heard_length_ = sent_length_;
    const int64_t sent_at = request.heartbeat().sent_at();
    open = inbox_.Push({id_, core::Renew{length_, heard_length_,
                                         cluster_ ? std::optional(sent_at) : std::nullopt}});
    if (open) unanswered_ = {length_, sent_at};
    if (open && !cluster_) Confirm({length_, sent_at});
  }
  // An open stream is dismissed after the last commit, which may still have something for it.
  if (!open && lease_number_ == 0) End(StoppingError());
  if (unconfirmed_ + queue_.size() > 4 * kMaxSlots) {
    End(absl::ResourceExhaustedError("the worker sends without reading the responses"));
  }
}

void Conversation::TakeOutput(v1::WorkRequest& request) {
  using enum core::Feeds::Urgency;
  if (!request.output().empty() || request.flush_output()) {
    if (const auto urgency = feeds_->Add(request); urgency != kNone)
      inbox_.Push({id_, core::Emitting{.urgent = urgency == kNow}});
  }
  // An Ack must not pass its chunks. The core will end the stream, and both come again on the next.
  if (feeds_->overflowed()) request.clear_acks();
}

bool Conversation::PushAcks(google::protobuf::RepeatedPtrField<v1::Ack>& acks) {
  std::vector<v1::Ack*> all(acks.size());
  acks.ExtractSubrange(0, acks.size(), all.data());
  core::Acknowledge piece{.draining = draining_};
  size_t bytes = 0;
  for (v1::Ack* ack : all) {
    if (piece.acks.size() == kMaxAcksInCommand || bytes > kMaxAckBytesInCommand) {
      inbox_.Push({id_, std::exchange(piece, {.draining = draining_})});
      bytes = 0;
    }
    bytes += ack->ending() == v1::Attempt::SUCCEEDED && ack->batch().empty() ? ack->result().size()
                                                                             : ack->ByteSizeLong();
    piece.acks.AddAllocated(ack);
  }
  return inbox_.Push({id_, std::move(piece)});
}

void Conversation::Confirm(core::Renewed renewed) {
  if (ending_ || !unanswered_ || unanswered_->sent_at != renewed.sent_at) return;
  unanswered_.reset();
  sent_at_ = renewed.sent_at;
  SendLease(renewed.length);
}

void Conversation::SendLease(Duration length) {
  v1::Lease lease;
  lease.set_number(++lease_number_);
  if (lease_number_ == 1) {
    lease.mutable_features()->Add(kFeatures.begin(), kFeatures.end());
    lease.set_public_url(public_url_);
  }
  if (sent_at_) {
    sent_length_ = length;
    lease.set_sent_at(*sent_at_);
    *lease.mutable_length() = ToProto(length);
  }
  queue_.emplace_back().Add(lease);
  unsent_bytes_ += queue_.back().bytes().size();
}

void Conversation::Allow(core::AllowLease allowed) {
  // A shorter length waits for the next heartbeat: counted from the last, it might be over already.
  const bool longer = allowed.length > std::exchange(length_, allowed.length);
  if (!longer || ending_) return;
  // The last heartbeat's Renew may still be in the inbox, and would cut this Lease short.
  if (sent_at_) inbox_.Push({id_, core::Renew{length_, heard_length_}});
  SendLease(length_);
}

void Conversation::Respond(core::Outgoing response) {
  if (ending_) return;
  unsent_bytes_ += queue_.emplace_back(std::move(response)).bytes().size();
  if (unsent_bytes_ > ScaledToHost(kMaxUnreadBytes, kLeastUnreadBytes)) {
    End(absl::ResourceExhaustedError("the worker does not read its grants fast enough"));
  }
}

void Conversation::End(const absl::Status& status) {
  if (!status.ok()) queue_.clear();
  if (ending_) return;
  ending_ = status;
  inbox_.Push({id_, core::Hangup()});
}

std::optional<core::Outgoing> Conversation::TakeResponse() {
  if (queue_.empty()) return std::nullopt;
  core::Outgoing response = std::move(queue_.front());
  queue_.pop_front();
  unsent_bytes_ -= response.bytes().size();
  unconfirmed_ -= response.confirmed();
  return response;
}

}  // namespace weir::loop
