#pragma once

#include <string>

#include "absl/strings/ascii.h"
#include "cli/command.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::cli {

// The flags that select jobs.
class FilterFlags {
 public:
  void Declare(Flags& flags) {
    flags.Add("--type", *filter_.mutable_type(), "Only jobs of this type")
        .Add("--state", state_, "Only jobs in this state")
        .Add("--key", *filter_.mutable_key(), "Only jobs with this key");
  }

  absl::StatusOr<v1::Filter> Read() const {
    if (!filter_.type().empty()) {
      WEIR_RETURN_IF_ERROR(At("--type", CheckName(filter_.type())));
    }
    WEIR_RETURN_IF_ERROR(At("--key", CheckText(filter_.key(), kMaxKeyBytes)));
    v1::Job::State state = v1::Job::STATE_UNSPECIFIED;
    if (!state_.empty() && !v1::Job::State_Parse(absl::AsciiStrToUpper(state_), &state)) {
      return Invalid(
          "--state: {} is not one of waiting, scheduled, queued, running, succeeded, failed, "
          "cancelled and "
          "superseded",
          Quote(state_));
    }
    v1::Filter filter = filter_;
    filter.set_state(state);
    return filter;
  }

 private:
  v1::Filter filter_;
  std::string state_;
};

}  // namespace weir::cli
