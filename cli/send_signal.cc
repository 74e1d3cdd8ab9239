// `weir signal`.
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "cli/command.h"
#include "cli/output.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/exec/spool.h"

namespace weir::cli {
namespace {

class SignalCommand : public Command {
  void Declare(Flags& flags) override {
    flags.Add("id", id_, "The job; leave it out with --type and --key")
        .Add("name", name_, "The signal's name")
        .Add("value", json_, "Its value, as JSON")
        .Add("--raw", raw_, "Its value, as plain text")
        .Add("--file", file_, "A file whose bytes are its value; - is stdin")
        .Add("--type", type_, "With --key: the type of an unfinished job")
        .Add("--key", key_, "That job's key")
        .Add("--tenant", tenant_, "That job's tenant")
        .Add("--request-id", request_id_, "Within 10 minutes, a repeat with this id sends nothing")
        .Coordinator()
        .Json()
        .Notes(R"(A signal that comes before the job waits for it is kept.
  weir signal 7 approved '{"by":"finance"}'
  weir signal --type order --key A-1042 paid)");
  }

  Exit Run(const Globals& globals) override {
    v1::SendSignalRequest request;
    WEIR_RETURN_IF_ERROR(SetJob(request));
    if (!name_) return Invalid("give the signal's name, as in: weir signal 7 approved");
    request.set_name(*name_);
    WEIR_RETURN_IF_ERROR(SetValue(request));
    request.set_request_id(request_id_);
    WEIR_ASSIGN_OR_RETURN(const v1::SendSignalResponse response,
                          Client(globals.endpoint).SendSignal(std::move(request)));
    const std::string& awaited = response.awaited_signal();
    PrintAs(globals.json, response,
            fmt::format("sent {} to job {}{}", *name_, response.job_id(),
                        awaited.empty() ? "" : ", which is still waiting for " + awaited));
    return 0;
  }

  absl::Status SetJob(v1::SendSignalRequest& request) {
    const bool by_key = !type_.empty() || !key_.empty() || !tenant_.empty();
    if (by_key ? type_.empty() || key_.empty() || json_ : !id_)
      return Invalid("give either an id, or --type and --key");
    if (by_key) {
      json_ = std::exchange(name_, id_);  // With no id, the other arguments are one place early.
      request.set_type(type_);
      request.set_key(key_);
      request.set_tenant(tenant_);
      return absl::OkStatus();
    }
    uint64_t id = 0;
    if (!absl::SimpleAtoi(*id_, &id)) return Invalid("id: {} is not a job's id", Quote(*id_));
    request.set_id(id);
    return absl::OkStatus();
  }

  absl::Status SetValue(v1::SendSignalRequest& request) const {
    if ((json_ && raw_) || (file_ && (json_ || raw_)))
      return Invalid("give one value: JSON, --raw TEXT or --file FILE");
    if (json_) request.set_json(*json_);
    if (raw_) request.set_raw(*raw_);
    if (!file_) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(const Spool value, Spool::Read(*file_));
    if (value.size() > kMaxSignalBytes)
      return Invalid("value: {} bytes is over the limit of {}", value.size(), kMaxSignalBytes);
    request.set_raw(value.bytes());
    return absl::OkStatus();
  }

  std::optional<std::string> id_, name_, json_, raw_, file_;
  std::string type_, key_, tenant_, request_id_;
};

}  // namespace

std::unique_ptr<Command> NewSignal() { return std::make_unique<SignalCommand>(); }

}  // namespace weir::cli
