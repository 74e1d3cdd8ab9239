#include "coordinator/api/api.h"

#include <atomic>
#include <future>

#include "common/status.h"

namespace weir::api {
namespace {

// About what a transport holds for any open call.
constexpr size_t kCallBytes = 4096;

class Waiter final : public loop::Recipient {
 public:
  void Respond(core::Response&& response) override { Set(std::move(response)); }
  void End(const absl::Status& status) override { Set(status); }
  void Dismiss() override { Set(loop::StoppingError()); }

  std::promise<absl::StatusOr<core::Response>> answer;

 private:
  void Set(absl::StatusOr<core::Response> value) {
    if (!set_.exchange(true)) answer.set_value(std::move(value));
  }

  std::atomic<bool> set_ = false;
};

}  // namespace

void Api::SetKeys(Keys keys) {
  const std::lock_guard lock(mutex_);
  keys_ = std::make_shared<const Keys>(std::move(keys));
}

std::shared_ptr<const Keys> Api::keys() const {
  const std::lock_guard lock(mutex_);
  return keys_;
}

absl::StatusOr<Access> Api::Authorize(std::string_view key, Roles enough) const {
  const std::shared_ptr<const Keys> known = keys();
  if (known->empty()) return Access{kAdmin};
  if (key.empty()) {
    return absl::UnauthenticatedError(
        "the coordinator needs an API key; set WEIR_API_KEY, or send it as a bearer token or in "
        "X-API-Key");
  }
  Access access = known->Find(key);
  if (access.roles == 0)
    return absl::UnauthenticatedError("the coordinator does not know this API key");
  if ((access.roles & (enough | kAdmin)) != 0) return access;
  return Error(Code::kPermissionDenied, "this needs an API key with the role {}",
               NamesOf(enough | kAdmin));
}

absl::Status Api::Reauthorize(std::string_view key, Roles enough, const Access& first) const {
  WEIR_ASSIGN_OR_RETURN(const Access now, Authorize(key, enough));
  const auto text_of = [](const Access& access) {
    return core::Caller{access.key}.confinement().SerializeAsString();
  };
  if (now.key == first.key || text_of(now) == text_of(first)) return absl::OkStatus();
  return absl::UnavailableError("the API key's confinement has changed; connect again");
}

absl::StatusOr<core::Response> Api::Offer(const Method& method, const Call& call, core::CallId id) {
  WEIR_ASSIGN_OR_RETURN(Prepared prepared, method.prepare({call, inbox.config(), vitals}));
  if (auto* response = std::get_if<core::Response>(&prepared)) return std::move(*response);
  auto& [command, bytes] = std::get<Pending>(prepared);
  command.from = id;
  command.caller = {call.access.key, call.address};
  WEIR_RETURN_IF_ERROR(inbox.Offer(std::move(command), kCallBytes + bytes));
  return nullptr;
}

void Api::Start(const Method& method, const Call& call, core::CallId id,
                loop::Recipient& recipient) {
  absl::StatusOr<core::Response> response = Offer(method, call, id);
  if (!response.ok()) return recipient.End(response.status());
  if (*response) recipient.Respond(*std::move(response));
}

absl::StatusOr<core::Response> Api::Ask(const Method& method, const Call& call) {
  const auto waiter = std::make_shared<Waiter>();
  auto answer = waiter->answer.get_future();
  const core::CallId id = outbox.Add(waiter);
  Start(method, call, id, *waiter);
  if (answer.wait_for(call.deadline - std::chrono::system_clock::now()) !=
      std::future_status::ready) {
    waiter->End(
        absl::UnavailableError("the coordinator's disk is not answering; the outcome is unknown"));
  }
  outbox.Remove(id);
  return answer.get();
}

}  // namespace weir::api
