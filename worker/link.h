#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "weir/endpoint.h"
#include "weir/v1/workers.pb.h"

namespace weir {

// One Work or Hold stream, on a connection of its own, so that a changed address is found afresh.
// One thread may read while another writes, and any may cancel.
class Link {
 public:
  // `large` is as for NewChannel.
  static std::unique_ptr<Link> ForWorker(const Endpoint& endpoint, bool large);
  // `permit` is sent with the first message.
  static std::unique_ptr<Link> ForHolder(const Endpoint& endpoint,
                                         std::optional<v1::PermitSpec> permit);
  virtual ~Link() = default;

  // These block, and return false once the stream has ended.
  virtual void Connect() = 0;
  virtual bool Write(v1::WorkRequest request) = 0;
  virtual bool Read(v1::WorkResponse& response) = 0;

  // After Connect: whether there were replicas to choose from.
  virtual bool HasChoice() const = 0;

  virtual void Cancel() = 0;
  // Why it ended. Call it after Read has returned false and writing has stopped.
  virtual absl::Status Finish() = 0;
};

absl::Status Leave(const Endpoint& endpoint, const std::string& instance, bool crashed);

}  // namespace weir
