// The URLs that let outsiders reach one job with no API key.
#pragma once

#include <optional>
#include <string>

#include "coordinator/core/state/context.h"

namespace weir::core {

UrlTokens::Owner UrlOwnerOf(const Context& c, const Job& job);

absl::StatusOr<v1::GetOutputUrlResponse> GetOutputUrl(const Context& c, const v1::Confinement& key,
                                                      const store::OutputUrlCall& call);
// The job whose output the token may read now. NOT_FOUND, whatever is wrong with it.
absl::StatusOr<uint64_t> JobOfOutputToken(const Context& c, const std::string& token);

// Nothing unless the token is unused, and its job unfinished.
std::optional<UrlTokens::Callback> OpenCallback(const Context& c, const std::string& token);

}  // namespace weir::core
