#include "coordinator/http/public.h"

#include <fmt/format.h>

#include <string>

#include "coordinator/cluster/replica.h"
#include "coordinator/core/tables/disk.h"

namespace weir::http {

std::optional<core::UrlTokens> TokensOf(api::CurrentTerm& current) {
  const std::optional<std::string> secret = current.With([&](api::Api* api) {
    if (api != nullptr) return api->store.Get(core::Table::kMeta, core::kUrlSecretRow);
    return current.replica != nullptr ? current.replica->ReadMeta(core::kUrlSecretRow)
                                      : std::nullopt;
  });
  if (!secret) return std::nullopt;
  return core::UrlTokens(*secret);
}

WebResponse ForAnySite(WebResponse response) {
  response.headers.emplace_back("Access-Control-Allow-Origin", "*");
  return response;
}

std::optional<WebResponse> ScreenMethod(const WebRequest& request, const char* method) {
  if (request.method == method) return std::nullopt;
  if (request.method == "OPTIONS") {
    return ForAnySite({.status = 204,
                       .headers = {{"Access-Control-Allow-Methods", method},
                                   {"Access-Control-Allow-Headers", "*, Authorization"},
                                   {"Access-Control-Max-Age", "7200"}}});
  }
  return ForAnySite({.status = 405,
                     .body = fmt::format("it takes {}\n", method),
                     .headers = {{"Allow", method}}});
}

WebResponse NoSuchUrl() {
  // A refusal before the body closes its connection, and a later one must look the same.
  return ForAnySite({.status = 404,
                     .body = "this URL is wrong, or no longer works\n",
                     .headers = {{"Connection", "close"}}});
}

}  // namespace weir::http
