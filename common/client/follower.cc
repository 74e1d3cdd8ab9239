#include "common/client/channel.h"
#include "common/client/job_waits.h"
#include "weir/client.h"

namespace weir {

class Follower::Impl {
 public:
  explicit Impl(const Client& client)
      : connection(client.connection_), waits(connection->endpoint, *connection->jobs) {}

  const std::shared_ptr<Client::Connection> connection;
  JobWaits waits;
};

Follower::Follower(const Client& client) : impl_(std::make_unique<Impl>(client)) {}

Follower::~Follower() = default;

void Follower::Follow(uint64_t id, Callback finished) {
  if (const absl::Status& usable = impl_->connection->usable; !usable.ok()) return finished(usable);
  impl_->waits.Add(id, std::move(finished));
}

}  // namespace weir
