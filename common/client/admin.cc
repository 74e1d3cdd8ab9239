// The calls of the Admin service.
#include <algorithm>

#include "common/client/invoke.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "weir/client.h"

namespace weir {
namespace {

using Admin = v1::Admin::Stub;

struct PoolAndKey {
  std::string pool;
  std::string key;
};

// Reads "NAME[:KEY]".
absl::StatusOr<PoolAndKey> ParsePoolAndKey(const std::string& text, size_t max_key_bytes) {
  const size_t colon = text.find(':');
  PoolAndKey target{.pool = text.substr(0, colon)};
  WEIR_RETURN_IF_ERROR(At("name", CheckName(target.pool)));
  if (colon == std::string::npos) return target;
  target.key = text.substr(colon + 1);
  // As from "tokens:$CUSTOMER" with nothing in the variable, which must not mean every customer.
  if (target.key.empty()) return Invalid("key: is empty; for the whole pool, leave out the colon");
  WEIR_RETURN_IF_ERROR(At("key", CheckText(target.key, max_key_bytes)));
  return target;
}

absl::Status SetPoolAndKey(const auto& connection, const std::string& text, auto& request) {
  WEIR_ASSIGN_OR_RETURN(const PoolAndKey target, ParsePoolAndKey(text, kMaxSetKeyBytes));
  request.set_name(target.pool);
  request.set_key(target.key);
  return target.key.empty() ? absl::OkStatus() : CheckNotOlder(connection, "to set one key");
}

}  // namespace

absl::StatusOr<v1::StatsResponse> Client::Stats() const {
  return Invoke(*connection_, &Admin::Stats, v1::StatsRequest());
}

absl::StatusOr<v1::GetPoolResponse> Client::GetPool(const std::string& name) const {
  WEIR_ASSIGN_OR_RETURN(const PoolAndKey target, ParsePoolAndKey(name, kMaxKeyBytes));
  v1::GetPoolRequest request;
  request.set_name(target.pool);
  request.set_key_text(target.key);
  return Invoke(*connection_, &Admin::GetPool, request);
}

absl::StatusOr<v1::GetHistoryResponse> Client::GetHistory(const std::string& pool) const {
  WEIR_RETURN_IF_ERROR(At("pool", CheckText(pool, kMaxNameBytes)));
  v1::GetHistoryRequest request;
  request.set_pool(pool);
  return Invoke(*connection_, &Admin::GetHistory, request);
}

absl::StatusOr<v1::GetCoordinatorResponse> Client::GetCoordinator() const {
  return Invoke(*connection_, &Admin::GetCoordinator, v1::GetCoordinatorRequest());
}

absl::StatusOr<v1::SetPoolResponse> Client::SetPool(const std::string& name, uint32_t limit) const {
  return SetRate(name, "", limit);
}

absl::StatusOr<v1::SetPoolResponse> Client::SetRate(const std::string& name,
                                                    const std::string& rate, uint32_t limit) const {
  WEIR_RETURN_IF_ERROR(At("rate", CheckText(rate, kMaxNameBytes)));
  v1::SetPoolRequest request;
  WEIR_RETURN_IF_ERROR(SetPoolAndKey(*connection_, name, request));
  request.set_limit(limit);
  request.set_rate(rate);
  return Invoke(*connection_, &Admin::SetPool, request);
}

absl::StatusOr<v1::ResetPoolResponse> Client::ResetPool(const std::string& name) const {
  v1::ResetPoolRequest request;
  WEIR_RETURN_IF_ERROR(SetPoolAndKey(*connection_, name, request));
  return Invoke(*connection_, &Admin::ResetPool, request);
}

absl::Status Client::SetPaused(const v1::SetPausedRequest& request) const {
  return Invoke(*connection_, &Admin::SetPaused, request).status();
}

absl::StatusOr<v1::ReleaseResponse> Client::Release(uint64_t token, bool force) const {
  v1::ReleaseRequest request;
  request.set_token(token);
  request.set_force(force);
  return Invoke(*connection_, &Admin::Release, request);
}

absl::StatusOr<v1::Schedule> Client::SetSchedule(const std::string& name,
                                                 const v1::ScheduleConfig& config) const {
  WEIR_RETURN_IF_ERROR(At("name", CheckName(name)));
  WEIR_RETURN_IF_ERROR(At("cron", CheckText(config.cron(), kMaxKeyBytes)));
  WEIR_RETURN_IF_ERROR(At("zone", CheckText(config.zone(), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(At("job", CheckSpec(config.job())));
  v1::SetScheduleRequest request;
  request.set_name(name);
  *request.mutable_config() = config;
  WEIR_ASSIGN_OR_RETURN(const auto response, Invoke(*connection_, &Admin::SetSchedule, request));
  return response.schedule();
}

absl::StatusOr<std::vector<v1::Schedule>> Client::ListSchedules() const {
  std::vector<v1::Schedule> schedules;
  WEIR_RETURN_IF_ERROR(EachPage(
      *connection_, &Admin::ListSchedules, v1::ListSchedulesRequest(), [&](const auto& page) {
        schedules.insert(schedules.end(), page.schedules().begin(), page.schedules().end());
        return true;
      }));
  return schedules;
}

absl::StatusOr<v1::ControlScheduleResponse> Client::ControlSchedule(
    const std::string& name, v1::ControlScheduleRequest::Action action) const {
  WEIR_RETURN_IF_ERROR(At("name", CheckName(name)));
  v1::ControlScheduleRequest request;
  request.set_name(name);
  request.set_action(action);
  return Invoke(*connection_, &Admin::ControlSchedule, request);
}

absl::Status Client::StepDown() const {
  return Invoke(*connection_, &Admin::StepDown, v1::StepDownRequest()).status();
}

absl::StatusOr<v1::DeclareResponse> Client::Declare(const v1::DeclareRequest& request) const {
  return Invoke(*connection_, &Admin::Declare, request);
}

absl::Status Client::ListAudit(const std::string& text,
                               const std::function<bool(const v1::AuditEntry&)>& visit) const {
  WEIR_RETURN_IF_ERROR(At("text", CheckText(text, kMaxKeyBytes)));
  v1::ListAuditRequest request;
  request.set_text(text);
  return EachPage(*connection_, &Admin::ListAudit, request,
                  [&](const auto& page) { return std::ranges::all_of(page.entries(), visit); });
}

absl::StatusOr<v1::PurgeResponse> Client::Purge() const {
  return Invoke(*connection_, &Admin::Purge, v1::PurgeRequest());
}

absl::Status Client::Backup(const std::function<absl::Status(std::string_view)>& write,
                            bool* lacks_values) const {
  WEIR_RETURN_IF_ERROR(connection_->Reach(Deadline::max()));
  grpc::ClientContext context;
  AddApiKey(connection_->endpoint, context);
  const auto reader = connection_->stubs()->admin->Backup(&context, {});
  absl::Status written;
  for (v1::BackupResponse next; written.ok() && reader->Read(&next);) {
    written = write(next.piece());
    if (next.lacks_values() && lacks_values != nullptr) *lacks_values = true;
  }
  if (!written.ok()) context.TryCancel();
  written.Update(Explained(connection_->endpoint, reader->Finish()));
  return written;
}

}  // namespace weir
