// The journal: one true log, and each replica's unreliable way to it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "coordinator/cluster/entries.h"
#include "coordinator/cluster/journal.h"
#include "tests/sim/world.h"

namespace weir::sim {

using cluster::Position;

// Of all the rows in a store.
using StoreHash = uint64_t;

// A round on its way to the journal.
struct Flight {
  core::Changes changes;
  StoreHash hash = 0;  // Once they are stored.
  bool landed = false;
  bool announced = false;
};

struct Etcd {
  // What a snapshot has.
  struct Data {
    Position head;
    Position trimmed;
    std::map<uint64_t, std::string> log;
    std::map<std::string, store::Presence> members;
    std::vector<StoreHash> hashes;  // By index: what a store must have there.
  };

  explicit Etcd(World& in);

  // `flight` is the round that the entry is of, if any.
  bool Append(const std::string& after, const std::string& head, const std::string& entry,
              const std::shared_ptr<Flight>& flight);
  std::vector<store::Presence> Members() const;

  World& world;
  const uint32_t fault_odds;  // Of each call.
  Data data;
  Time away_until;
  Time slow_until;
  bool restored = false;  // It lacks acknowledged commits.
  std::shared_ptr<Flight> last_landed;
  std::function<void()> on_claim;
};

// Its calls block, so they are for a Fiber.
class EtcdLink final : public cluster::Journal {
 public:
  explicit EtcdLink(Etcd& etcd) : etcd_(etcd) {}

  absl::StatusOr<bool> Append(const std::string& after, uint64_t index, const std::string& head,
                              const std::string& entry) override;
  absl::StatusOr<Reading> Read(uint64_t index) override;
  // Any other call. If it gets through, the caller uses the data itself.
  absl::Status Reach();

  Time cut_until;
  std::shared_ptr<Flight> committing;

 private:
  bool Fault() const { return !world_.healed && world_.OneIn(etcd_.fault_odds); }
  bool IsCut() const;
  void Travel() const;

  Etcd& etcd_;
  World& world_ = etcd_.world;
};

}  // namespace weir::sim
