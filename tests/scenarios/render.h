// What the core says, in the words of a transcript.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "coordinator/core/state/commands.h"

namespace weir::testing {

using Events = std::vector<std::string>;

// "1..3 7 5".
std::string Ranges(const std::vector<uint64_t>& numbers);

std::string Render(const absl::Status& status);
std::string Render(const v1::Job& job);
std::string Render(const v1::Outcomes& outcomes);
std::string Render(const v1::Schedule& schedule);
std::string Render(const v1::PoolStats& pool);
std::string Render(const v1::TypeStats& type);
std::string Render(const v1::TenantStats& tenant);
std::string Render(const v1::BlobStats& blobs);
std::string Render(const v1::CountResponse& count);
std::string Render(const v1::AuditEntry& entry);
std::string Render(const v1::WorkerStats& worker);
std::string Render(const v1::StuckGrant& stuck);
std::string Render(const v1::ResourceStats& resource);
std::string Render(const v1::Suggestion& suggestion);
std::string Render(const v1::GetHistoryResponse::Step& step);

Events Render(const google::protobuf::RepeatedPtrField<v1::Answer>& answers);
Events Render(const core::LogLine& line);
// A message for the agent or the caller called `name`.
Events Render(const core::Message& message, const std::string& name);

}  // namespace weir::testing
