#include "coordinator/loop/outbox.h"

#include <utility>

namespace weir::loop {

core::CallId Outbox::Add(std::shared_ptr<Recipient> recipient) {
  const std::lock_guard lock(mutex_);
  recipients_[++last_id_] = std::move(recipient);
  return last_id_;
}

void Outbox::Remove(core::CallId id) {
  const std::shared_ptr<Recipient> outlives_lock = Find(id);
  const std::lock_guard lock(mutex_);
  recipients_.erase(id);
}

std::shared_ptr<Recipient> Outbox::Find(core::CallId id) {
  const std::lock_guard lock(mutex_);
  const auto found = recipients_.find(id);
  return found == recipients_.end() ? nullptr : found->second;
}

void Outbox::Deliver(std::vector<core::Message> messages) {
  // Endings come last, because a grant's permits are idle until it arrives.
  for (const bool endings : {false, true}) {
    for (auto& [to, body] : messages) {
      auto* response = std::get_if<core::Response>(&body);
      const auto* status = std::get_if<absl::Status>(&body);
      if ((response != nullptr || status != nullptr) != endings) continue;
      const std::shared_ptr<Recipient> recipient = Find(to);
      if (!recipient) continue;
      if (response != nullptr) {
        recipient->Respond(std::move(*response));
      } else if (status != nullptr) {
        recipient->End(*status);
      } else if (const auto* allowed = std::get_if<core::AllowLease>(&body)) {
        recipient->Allow(*allowed);
      } else if (const auto* renewed = std::get_if<core::Renewed>(&body)) {
        recipient->Confirm(*renewed);
      } else {
        recipient->Send(std::get<core::Outgoing>(std::move(body)));
      }
    }
  }
}

std::vector<core::Message> Outbox::AnswersToHeartbeats() {
  std::unique_lock lock(mutex_);
  const auto recipients = recipients_;
  lock.unlock();
  std::vector<core::Message> answers;
  for (const auto& [id, recipient] : recipients) {
    if (const auto renewed = recipient->Unanswered()) answers.push_back({id, *renewed});
  }
  return answers;
}

void Outbox::DismissAll() {
  std::unique_lock lock(mutex_);
  const auto recipients = recipients_;
  lock.unlock();
  for (const auto& [id, recipient] : recipients) recipient->Dismiss();
}

}  // namespace weir::loop
