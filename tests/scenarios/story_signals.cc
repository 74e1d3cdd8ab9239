// The commands for signals and URLs.
#include <fmt/format.h>

#include "common/callback_token.h"
#include "coordinator/api/signals.h"
#include "coordinator/core/jobs/urls.h"
#include "tests/scenarios/story.h"

namespace weir::testing {
namespace {

class RoomyHost final : public api::Host {
 public:
  absl::Status CheckRoomForJobs(const v1::Config& /*config*/) const override { return {}; }
  absl::Status CheckCanStepDown() const override { return {}; }
  v1::GetCoordinatorResponse Describe(const v1::Config& /*config*/) const override { return {}; }
  const std::string& public_url() const override { return url_; }

 private:
  const std::string url_ = "http://weir";
};

absl::StatusOr<v1::SendSignalResponse> OpenOutputLink(const core::Context& c,
                                                      const v1::Confinement& /*key*/,
                                                      const v1::ReadOutputRequest& request) {
  WEIR_ASSIGN_OR_RETURN(const uint64_t id, core::JobOfOutputToken(c, request.url_token()));
  v1::SendSignalResponse response;
  response.set_job_id(id);
  return response;
}

}  // namespace

bool Story::RunSignals(const std::string& verb, Words& words) {
  const auto ask = [&]<typename Response>(auto prepare, const auto& request, auto show) {
    const RoomyHost host;
    const std::string bytes = request.SerializeAsString();
    absl::StatusOr<api::Prepared> prepared = prepare({{bytes}, nullptr, &host});
    if (!prepared.ok()) return Say({Render(prepared.status())});
    Ask<Response>(std::get<core::Call>(std::get<api::Pending>(*prepared).command.request), show);
  };
  const auto send = [&](v1::SendSignalRequest& request) {
    const std::string value = Words::Expand(words.HasNext() ? words.Next() : "");
    value.starts_with('{') ? request.set_json(value) : request.set_raw(value);
    ask.operator()<v1::SendSignalResponse>(api::SendSignal, request, [&](const auto& sent) {
      Say({fmt::format("sent to {}", sent.job_id())});
    });
  };
  v1::SendSignalRequest signal;
  if (verb == "signal") {
    signal.set_type(words.Text("type"));
    signal.set_key(words.Text("key"));
    signal.set_tenant(words.Text("tenant"));
    signal.set_request_id(words.Text("request_id"));
    if (signal.type().empty()) signal.set_id(words.NextNumber());
    signal.set_name(words.Next());
    send(signal);
  } else if (verb == "post") {
    signal.set_callback_token(url_tokens_.at(words.Next()));
    send(signal);
  } else if (verb == "callback-url") {
    std::string& token = url_tokens_[words.Next()];
    const auto [sender, held] = Sender(words.Next());
    const std::string& key = sender->held.at(held).callback_key();
    const std::string name = words.Next();
    key.empty() ? Say({"it has no callback key"}) : void(token = NewCallbackToken(key, name));
  } else if (verb == "output-url") {
    std::string& token = url_tokens_[words.Next()];
    v1::GetOutputUrlRequest request;
    request.set_id(words.NextNumber());
    if (const auto length = words.Length("for")) *request.mutable_valid_for() = ToProto(*length);
    ask.operator()<v1::GetOutputUrlResponse>(api::GetOutputUrl, request, [&](const auto& made) {
      token = made.url().substr(made.url().rfind('/') + 1);
    });
  } else if (verb == "open-url") {
    v1::ReadOutputRequest request;
    request.set_url_token(url_tokens_.at(words.Next()));
    Ask<v1::SendSignalResponse>(core::CallTo<OpenOutputLink>(request), [&](const auto& opened) {
      Say({fmt::format("job {}", opened.job_id())});
    });
  } else {
    return false;
  }
  return true;
}

}  // namespace weir::testing
