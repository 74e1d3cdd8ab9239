#include "tests/sim/cluster/etcd.h"

#include <algorithm>
#include <array>

#include "common/limits.h"
#include "coordinator/core/tables/records.h"
#include "tests/sim/cluster/fiber.h"
#include "tests/sim/evidence.h"

namespace weir::sim {
namespace {

absl::Status TimedOut() {
  Fiber::Sleep(kEtcdTry);
  return absl::UnavailableError("timed out");
}

}  // namespace

Etcd::Etcd(World& in) : world(in), fault_odds(world.Pick(std::array{0, 15, 60, 300})) {
  data.head.set_cluster("one");
  data.head.set_index(1);
  data.head.set_checksum(cluster::ChecksumOf({}, data.head, ""));
  data.trimmed = data.head;
  data.hashes.resize(2);
}

bool Etcd::Append(const std::string& after, const std::string& head, const std::string& entry,
                  const std::shared_ptr<Flight>& flight) {
  const auto next = core::Parse<Position>(head);
  if (data.head.SerializeAsString() != after)
    return data.log.contains(next.index()) && data.log.at(next.index()) == entry;
  Require(!restored, Rule::kNothingLost,
          "{} leads from an old snapshot of etcd, though another replica knows better",
          next.leader());
  Require(next.time() >= data.head.time(), Rule::kLimitHolds, "the core's clock goes back");
  const bool claims = next.term() != data.head.term();
  const bool lands = flight && !next.unfinished();
  data.head = next;
  data.log[next.index()] = entry;
  data.hashes.push_back(lands ? flight->hash : data.hashes.back());
  if (lands) (last_landed = flight)->landed = true;
  if (claims) on_claim();
  return true;
}

std::vector<store::Presence> Etcd::Members() const {
  std::vector<store::Presence> members;
  members.reserve(data.members.size());
  for (const auto& [address, member] : data.members) members.push_back(member);
  return members;
}

bool EtcdLink::IsCut() const { return world_.now() < std::max(cut_until, etcd_.away_until); }

void EtcdLink::Travel() const {
  const bool slow = world_.now() < etcd_.slow_until || Fault();
  Fiber::Sleep(slow ? world_.Between(20ms, world_.OneIn(8) ? 3s : 400ms)
                    : world_.Between(100us, 10ms));
}

absl::Status EtcdLink::Reach() {
  Travel();
  return IsCut() || Fault() ? TimedOut() : absl::OkStatus();
}

absl::StatusOr<bool> EtcdLink::Append(const std::string& after, uint64_t /*index*/,
                                      const std::string& head, const std::string& entry) {
  const auto apply = [=, this, flight = committing] {
    return etcd_.Append(after, head, entry, flight);
  };
  Travel();
  if (IsCut() || Fault()) {
    if (!world_.healed && world_.OneIn(IsCut() ? 10 : 2)) {
      world_.Fault("late appends");
      world_.After(world_.Between(0s, 5s), apply);
    }
    return TimedOut();
  }
  const bool appended = apply();
  Travel();
  if (!IsCut() && !Fault()) return appended;
  world_.Fault("appends whose answer is lost");
  return TimedOut();
}

absl::StatusOr<cluster::Journal::Reading> EtcdLink::Read(uint64_t index) {
  if (IsCut() || Fault()) return TimedOut();
  const Etcd::Data& data = etcd_.data;
  Reading reading{.head = data.head.SerializeAsString(), .trimmed = data.trimmed.index()};
  for (auto next = data.log.lower_bound(index); next != data.log.end(); ++next) {
    if (!Fault()) reading.entries.insert(reading.entries.end(), Fault() ? 2 : 1, next->second);
  }
  Travel();
  return reading;
}

}  // namespace weir::sim
