#pragma once

#include <concepts>
#include <map>
#include <utility>

#include "coordinator/api/methods.h"
#include "coordinator/core/report/explain.h"
#include "coordinator/core/state/calls.h"

namespace weir::testing {

// What a command asks for. An RPC's own request becomes what the table of methods makes of it.
struct Request {
  using Body = decltype(core::Command::request);

  // NOLINTBEGIN(google-explicit-constructor)
  template <std::convertible_to<Body> Command>
  Request(Command command) : body(std::move(command)) {}
  Request(const google::protobuf::Message& message, api::Roles roles = api::kAdmin)
      : body(Prepare(message, roles)) {}
  // NOLINTEND(google-explicit-constructor)

  Body body;

 private:
  static Body Prepare(const google::protobuf::Message& message, api::Roles roles) {
    // The table first asks the host about its cluster, and there is none here.
    if (const auto* explain = dynamic_cast<const v1::ExplainRequest*>(&message))
      return core::CallTo<core::Explain>(*explain);
    static const auto kByRequest = [] {
      std::map<const google::protobuf::Descriptor*, const api::Method*> methods;
      for (const api::Method& each : api::Methods())
        methods[each.descriptor().input_type()] = &each;
      return methods;
    }();
    const std::string bytes = message.SerializeAsString();
    api::Prepared prepared =
        kByRequest.at(message.GetDescriptor())->prepare({{bytes, {roles}}}).value();
    return std::move(std::get<api::Pending>(prepared).command.request);
  }
};

// Null if it asks for anything else.
template <typename Message>
const Message* RequestIn(const Request::Body& body) {
  const auto* call = std::get_if<core::Call>(&body);
  return call == nullptr ? nullptr : dynamic_cast<const Message*>(call->request.get());
}

}  // namespace weir::testing
