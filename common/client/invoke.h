// How the client makes a unary call.
#pragma once

#include <algorithm>
#include <chrono>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "common/client/channel.h"
#include "common/status.h"

namespace weir {

inline Deadline DeadlineAfter(Client::Timeout timeout) {
  return timeout ? std::chrono::system_clock::now() + *timeout : Deadline::max();
}

inline Client::Timeout TimeLeft(Deadline deadline) {
  if (deadline == Deadline::max()) return std::nullopt;
  return std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::system_clock::now());
}

// Whether the request does no harm if it has in fact been carried out already.
template <typename Request>
bool MayRepeat(const Request& request) {
  if constexpr (std::is_same_v<Request, v1::SubmitRequest>) return !request.request_id().empty();
  if constexpr (std::is_same_v<Request, v1::ControlScheduleRequest>)
    return request.action() != Request::RUN;
  return !std::is_same_v<Request, v1::CallRequest> &&
         !std::is_same_v<Request, v1::StepDownRequest> &&
         !std::is_same_v<Request, v1::RetryRequest> && !std::is_same_v<Request, v1::ReleaseRequest>;
}

// In a cluster it tries again until a leader answers, if that is safe.
template <typename Connection, typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Invoke(const Connection& connection,
                                grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, Deadline deadline = Deadline::max()) {
  Response response;
  const auto call = [&](const Stubs& to) {
    Stub& stub = *std::get<Stub*>(
        std::tuple(to.jobs.get(), to.admin.get(), to.permits.get(), to.workers.get()));
    grpc::ClientContext context;
    context.set_deadline(deadline);
    AddApiKey(connection.endpoint, context);
    return Explained(connection.endpoint, (stub.*method)(&context, request, &response));
  };
  WEIR_RETURN_IF_ERROR(
      connection.Attempt(deadline, MayRepeat(request), request.ByteSizeLong(), call));
  return response;
}

// For a field that an older coordinator would ignore, and so do the wrong thing.
absl::Status CheckNotOlder(const auto& connection, std::string_view what) {
  if (connection.is_current) return absl::OkStatus();
  WEIR_ASSIGN_OR_RETURN(const v1::GetFeaturesResponse response,
                        Invoke(connection, &v1::Jobs::Stub::GetFeatures, v1::GetFeaturesRequest()));
  connection.is_current = std::ranges::count(response.features(), v1::RESOURCES) > 0;
  if (connection.is_current) return absl::OkStatus();
  return Error(Code::kUnimplemented, "the coordinator at {} is too old {}; upgrade it",
               connection.endpoint.address, what);
}

absl::Status CheckKnowsSequence(const auto& connection, const auto& job_or_filter) {
  return job_or_filter.sequence().empty() ? absl::OkStatus()
                                          : CheckNotOlder(connection, "for sequences");
}

// Sends the request for one page after another, for as long as `take` returns true.
template <typename Method, typename Request>
absl::Status EachPage(const auto& connection, Method method, Request request, auto take) {
  if constexpr (requires { request.filter(); })
    WEIR_RETURN_IF_ERROR(CheckKnowsSequence(connection, request.filter()));
  do {
    WEIR_ASSIGN_OR_RETURN(const auto page, Invoke(connection, method, request));
    if (!take(page)) break;
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return absl::OkStatus();
}

}  // namespace weir
