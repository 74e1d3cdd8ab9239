#include "tests/sim/senders.h"

#include <utility>

#include "common/callback_token.h"
#include "common/limits.h"
#include "coordinator/core/pipelines/signals.h"
#include "coordinator/core/state/calls.h"

namespace weir::sim {

void Senders::Send(uint64_t job_id, const std::string& name) {
  v1::SendSignalRequest request;
  request.set_id(job_id);
  Send(std::move(request), name, world_.healed ? core::Caller() : menu_.NewCaller());
}

void Senders::Expect(const v1::Grant& grant, const std::string& name) {
  v1::SendSignalRequest request;
  for (uint32_t signals = world_.Below(5); signals > 0; --signals) {
    // Otherwise it goes the way of the last, so that a callback is used again.
    if (request.ByteSizeLong() == 0 || world_.OneIn(2)) {
      request.Clear();
      if (world_.OneIn(3)) {
        request.set_callback_token(
            CallbackToken(grant.callback_key(), fmt::format("{:12}", ++callbacks_), name));
      } else if (world_.OneIn(3) && grant.job().type() != "allow" && !grant.job().key().empty()) {
        request.set_type(grant.job().type());
        request.set_key(grant.job().key());
        request.set_tenant(grant.job().tenant());
      } else {
        request.set_id(grant.job_id());
      }
    }
    world_.After(world_.Between(0s, world_.OneIn(2) ? 500ms : 5s),
                 [this, request, name] { Send(request, name, {}); });
  }
}

void Senders::Send(v1::SendSignalRequest request, const std::string& name,
                   const core::Caller& from) {
  const std::string number = std::to_string(++sent_);
  request.set_raw(name + number + std::string(sent_ % 5 == 0 ? kMaxInlineResultBytes : 0, '.'));
  if (request.callback_token().empty()) {
    request.set_name(name);
    if (!world_.OneIn(4)) request.set_request_id(number);
  }
  const auto send = [this, request, from] {
    host_.Call(core::CallTo<core::SendSignal>(request), {}, from);
  };
  send();
  if (request.request_id().empty() || world_.healed) return;
  for (uint32_t repeats = world_.Below(3); repeats > 0; --repeats)
    world_.After(world_.Between(0s, 5s), send);
}

}  // namespace weir::sim
