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
      } else if (auto* page = std::get_if<core::OutputPage>(&body)) {
        recipient->Show(std::move(*page));
      } else {
        recipient->Send(std::get<core::Outgoing>(std::move(body)));
      }
    }
  }
}

Outbox::Recipients Outbox::All() {
  const std::lock_guard lock(mutex_);
  return recipients_;
}

std::vector<core::Message> Outbox::AnswersToHeartbeats() {
  std::vector<core::Message> answers;
  for (const auto& [id, recipient] : All()) {
    if (const auto renewed = recipient->Unanswered()) answers.push_back({id, *renewed});
  }
  return answers;
}

void Outbox::DismissAll() {
  for (const auto& [id, recipient] : All()) recipient->Dismiss();
}

void Outbox::GiveUpAll(const absl::Status& status) {
  for (const auto& [id, recipient] : All()) recipient->GiveUp(status);
}

}  // namespace weir::loop
