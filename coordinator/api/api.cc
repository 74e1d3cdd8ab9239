#include "coordinator/api/api.h"

#include <atomic>
#include <future>

#include "common/status.h"
#include "common/text.h"
#include "coordinator/cluster/replica.h"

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

void AnswerIfKnown(absl::StatusOr<core::Response> offered, loop::Recipient& recipient) {
  if (!offered.ok()) return recipient.End(offered.status());
  if (*offered) recipient.Respond(*std::move(offered));
}

}  // namespace

absl::StatusOr<core::Response> Api::Offer(const Method& method, const Call& call, core::CallId id) {
  WEIR_ASSIGN_OR_RETURN(Prepared prepared, method.prepare({call, inbox.config(), &vitals}));
  if (auto* response = std::get_if<core::Response>(&prepared)) return std::move(*response);
  if (replica != nullptr && !method.IsForWorkers()) WEIR_RETURN_IF_ERROR(replica->Outage());
  auto& pending = std::get<Pending>(prepared);
  pending.command.from = id;
  pending.command.caller.key = call.access.key;
  pending.command.caller.address = call.address;
  return Offer(std::move(pending));
}

absl::StatusOr<core::Response> Api::Offer(Pending pending) {
  WEIR_RETURN_IF_ERROR(inbox.Offer(std::move(pending.command), kCallBytes + pending.bytes));
  return nullptr;
}

void Api::Start(const Method& method, const Call& call, core::CallId id,
                loop::Recipient& recipient) {
  AnswerIfKnown(Offer(method, call, id), recipient);
}

absl::StatusOr<core::Response> Api::Ask(const Method& method, const Call& call) {
  return Ask([&](core::CallId id) { return Offer(method, call, id); }, call.deadline);
}

absl::StatusOr<core::Response> Api::Ask(
    absl::FunctionRef<absl::StatusOr<core::Response>(core::CallId)> offer,
    std::chrono::system_clock::time_point deadline) {
  const auto waiter = std::make_shared<Waiter>();
  auto answer = waiter->answer.get_future();
  const core::CallId id = outbox.Add(waiter);
  AnswerIfKnown(offer(id), *waiter);
  if (answer.wait_for(deadline - std::chrono::system_clock::now()) != std::future_status::ready) {
    waiter->End(
        absl::UnavailableError("the coordinator's disk is not answering; the outcome is unknown"));
  }
  outbox.Remove(id);
  return answer.get();
}

absl::StatusOr<core::Response> Api::Purge(const Call& call) {
  Call patient = call;
  patient.deadline = Call().deadline;
  WEIR_ASSIGN_OR_RETURN(const core::Response prepared,
                        Ask(*FindMethod("/weir.v1.Admin/Purge"), patient));
  auto response =
      std::make_shared<v1::PurgeResponse>(static_cast<const v1::PurgeResponse&>(*prepared));
  for (const std::string& place : store.Purge(stop_token())) response->add_remains(ToUtf8(place));
  return response;
}

void Api::Stop() {
  stop_.request_stop();
  storage.Stop();
  inbox.Close();
}

}  // namespace weir::api
