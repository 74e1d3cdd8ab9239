#include "coordinator/rpc/unary.h"

#include <atomic>
#include <memory>
#include <optional>

#include "common/limits.h"
#include "coordinator/rpc/wire.h"

namespace weir::rpc {

class UnaryCalls::Call final : public loop::Recipient {
 public:
  Call(UnaryCalls& calls, grpc::CallbackServerContext& context, grpc::ByteBuffer& response)
      : calls_(calls), context_(context), response_(response) {}

  void Start(const api::Method& method, const api::Call& request) {
    if (ended_) return;
    is_patient_ = method.kind == api::Method::Kind::kWaits || method.IsForWorkers();
    calls_.api_.Start(method, request, id, *this);
    if (cancelled_) calls_.api_.inbox.Withdraw(id);  // Cancel's own may have come too soon.
  }

  void Respond(core::Response&& response) override {
    if (ended_.exchange(true)) return;
    // Calls that share a response are answered one after another, and share its bytes too.
    thread_local std::pair<std::weak_ptr<const void>, grpc::ByteBuffer> last;
    if (last.first.lock() != response) {
      const size_t size = response->ByteSizeLong();
      // gRPC's own quota covers what is small beside the call itself.
      const std::optional<grpc::Slice> slice =
          size <= kSmallResponseBytes ? SliceOf(*response, size)
                                      : calls_.unread_->Serialize(context_.peer(), *response, size);
      if (!slice)
        return Finish({grpc::UNAVAILABLE,
                       "the answer was dropped, because too many earlier ones have not been read"});
      last = {response, grpc::ByteBuffer(&*slice, 1)};
    }
    response_ = last.second;
    Finish(grpc::Status::OK);
  }

  void End(const absl::Status& status) override {
    if (!ended_.exchange(true)) Finish(ToGrpc(status));
  }

  void GiveUp(const absl::Status& status) override {
    if (!is_patient_) End(status);
  }

  void Dismiss() override { End(loop::StoppingError()); }

  void Cancel() {
    cancelled_ = true;
    if (!ended_) calls_.api_.inbox.Withdraw(id);
    End(absl::CancelledError());
  }

  std::atomic<core::CallId> id = 0;  // It may be dismissed as soon as it is added.
  grpc::ServerUnaryReactor* reactor = nullptr;
  Capacity::Place place;

 private:
  // The call's context and response may be gone afterwards.
  void Finish(const grpc::Status& status) {
    calls_.api_.outbox.Remove(id);
    reactor->Finish(status);
  }

  UnaryCalls& calls_;
  grpc::CallbackServerContext& context_;
  grpc::ByteBuffer& response_;
  std::atomic<bool> ended_ = false;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> is_patient_ = true;
};

// For calls that wait. The rest use gRPC's own reactor, which spares each a change of thread.
class UnaryCalls::Cancellable final : public grpc::ServerUnaryReactor {
 public:
  explicit Cancellable(std::shared_ptr<Call> call) : call_(std::move(call)) {}

 private:
  void OnCancel() override { call_->Cancel(); }
  void OnDone() override { delete this; }

  const std::shared_ptr<Call> call_;
};

grpc::ServerUnaryReactor* UnaryCalls::Start(const api::Method& method,
                                            grpc::CallbackServerContext& context,
                                            const grpc::ByteBuffer& request,
                                            grpc::ByteBuffer& response) {
  const auto call = std::make_shared<Call>(*this, context, response);
  const size_t bytes = request.Length();
  const bool large = bytes >= kLargeRequestBytes;
  const bool waits = method.kind == api::Method::Kind::kWaits;
  const absl::StatusOr<Capacity::Place> place = waits ? capacity_.TakePlace() : Capacity::Place();
  call->place = place.value_or(nullptr);
  call->reactor = large || call->place ? new Cancellable(call) : context.DefaultReactor();
  call->id = api_.outbox.Add(call);
  const absl::StatusOr<api::Access> access = api_.keys.Authorize(KeyOf(context), method.roles);
  const auto start = [&method, call, request, access, deadline = context.deadline(),
                      address = method.MayBeAudited() ? AddressOf(api_, context) : ""] {
    call->Start(method, {Bytes(request).view(), *access, deadline, address});
  };
  // Or gRPC would hold it for as long as the call waits. The buffer is this call's alone and is not
  // itself const, and gRPC has no other way to free the request of a method that takes bytes.
  const_cast<grpc::ByteBuffer&>(request).Clear();
  if (!access.ok()) {
    call->End(access.status());
  } else if (!place.ok()) {
    call->End(place.status());
  } else if (!large) {
    start();
  } else {
    LargeRequests& queue = method.Submits() ? large_submissions_ : large_others_;
    if (const absl::Status status = queue.Offer(bytes, start); !status.ok()) call->End(status);
  }
  return call->reactor;
}

}  // namespace weir::rpc
