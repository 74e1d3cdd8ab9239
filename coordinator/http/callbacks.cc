#include "coordinator/http/callbacks.h"

#include <fmt/format.h>

#include <chrono>
#include <string>

#include "absl/strings/numbers.h"
#include "common/limits.h"
#include "coordinator/cluster/replica.h"
#include "coordinator/http/public.h"
#include "coordinator/http/standby.h"
#include "weir/v1/jobs.pb.h"

namespace weir::http {
namespace {

WebResponse SignalTooLarge() {
  return ForAnySite(
      {413, fmt::format("the body is over the limit of {} bytes\n", kMaxSignalBytes)});
}

// Providers send a webhook again after a 429 or a 5xx.
WebResponse SendAgainLater(unsigned status) {
  return ForAnySite(
      {.status = status, .body = "try again later\n", .headers = {{"Retry-After", "2"}}});
}

}  // namespace

std::optional<WebResponse> ScreenCallback(api::CurrentTerm& current, const WebRequest& request) {
  if (auto answer = ScreenMethod(request, "POST")) return answer;
  if (size_t length = 0;
      absl::SimpleAtoi(request.Header("Content-Length"), &length) && length > kMaxSignalBytes) {
    return SignalTooLarge();
  }
  const std::optional<core::UrlTokens> tokens = TokensOf(current);
  if (!tokens) return SendAgainLater(503);
  if (!tokens->ReadCallback(request.path.substr(kCallbackPrefix.size()))) return NoSuchUrl();
  return std::nullopt;
}

WebResponse TakeCallback(api::CurrentTerm& current, const WebRequest& request) {
  if (request.body.size() > kMaxSignalBytes) return SignalTooLarge();
  v1::SendSignalRequest signal;
  signal.set_callback_token(request.path.substr(kCallbackPrefix.size()));
  signal.set_raw(request.body);
  const std::string bytes = signal.SerializeAsString();
  const api::Method& method = *api::FindMethod("/weir.v1.Jobs/SendSignal");
  const absl::Status status = current.With([&](api::Api* api) {
    if (api == nullptr) {
      const std::string key = current.replica != nullptr ? current.replica->peer_key() : "";
      return AskLeader(current, method, bytes, key, request.Address()).status();
    }
    const auto deadline = std::chrono::system_clock::now() + kHttpCallTimeout;
    return api->Ask(method, {bytes, {api::kSubmit}, deadline, request.Address()}).status();
  });
  if (status.ok()) return ForAnySite({.body = "ok\n"});
  if (absl::IsNotFound(status)) return NoSuchUrl();
  return SendAgainLater(absl::IsResourceExhausted(status) ? 429 : 503);
}

}  // namespace weir::http
