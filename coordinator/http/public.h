// What the routes that need no API key have in common. Their answers tell nothing of a job.
#pragma once

#include <optional>
#include <string_view>

#include "common/net/web_server.h"
#include "coordinator/api/current_term.h"
#include "coordinator/core/tables/url_tokens.h"

namespace weir::http {

inline constexpr std::string_view kCallbackPrefix = "/callbacks/";
inline constexpr std::string_view kOutputPrefix = "/output/";

// From this replica's own store, so that a forged token costs the leader nothing. There is none
// while the store has yet to get its secret.
std::optional<core::UrlTokens> TokensOf(api::CurrentTerm& current);

// Lets the pages of any site read the response.
WebResponse ForAnySite(WebResponse response);
// Answers any request whose method is not `method`, such as a browser's preflight.
std::optional<WebResponse> ScreenMethod(const WebRequest& request, const char* method);
// For every token that is wrong, used or ended.
WebResponse NoSuchUrl();

}  // namespace weir::http
