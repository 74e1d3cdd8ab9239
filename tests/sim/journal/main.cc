// Simulates a cluster's replicas, with the real Leader, Standby and trimming, on a journal that
// delays, times out after succeeding, and drops or repeats entries. The others act in the middle of
// one's calls.
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <random>
#include <set>
#include <stdexcept>

#include "CLI/CLI.hpp"
#include "common/limits.h"
#include "coordinator/cluster/leader.h"
#include "coordinator/cluster/trimming.h"
#include "coordinator/core/tables/records.h"

namespace weir::cluster {
namespace {

using std::chrono::milliseconds;
using Store = std::map<std::string, std::string>;

constexpr size_t kMostBytes = 16 * kEntryOverheadBytes;

void Promise(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

struct Host {
  std::string name;
  Duration clock_offset{};
  Store store;
  uint64_t ever_stored = 0;
  store::Presence published;
  std::optional<Standby> standby;
  std::optional<Leader> leader;
  Time frozen_until;
  bool busy = false;
};

Position PositionIn(const std::string& bytes) { return core::Parse<Position>(bytes); }

class World : public Journal {
 public:
  explicit World(uint64_t seed) : random_(seed) {
    Position first;
    first.set_cluster("one");
    first.set_index(1);
    first.set_checksum(ChecksumOf({}, first, ""));
    head_ = first.SerializeAsString();
    trimmed_ = first;
    for (const char* name : {"a", "b", "c"}) {
      Host& host = hosts_.emplace_back();
      host.name = name;
      host.clock_offset = std::chrono::hours(Below(1'000));
      host.store[core::kPositionRow] = head_;
      *host.published.mutable_stored() = first;
      host.ever_stored = 1;
    }
  }

  void Run() {
    for (int step = 0; step < 300; ++step) StepAny();
    faulty_ = false;
    const size_t before = acknowledged_.size();
    for (int step = 0; acknowledged_.size() < before + 3; ++step) {
      Promise(step < 5'000, "the cluster recovers");
      StepAny();
    }
  }

  absl::StatusOr<bool> Append(const std::string& after, uint64_t index, const std::string& head,
                              const std::string& entry) override {
    const auto apply = [=, this] {
      if (head_ != after) return log_.contains(index) && log_[index] == entry;
      Promise(PositionIn(head).time() >= PositionIn(head_).time(),
              "the core's clock never goes back");
      head_ = head;
      log_[index] = entry;
      return true;
    };
    Delay();
    if (Fault(15)) {
      if (Fault(2)) late_.emplace_back(apply);
      return TimedOut();
    }
    const bool appended = apply();
    Delay();
    if (Fault(15)) return TimedOut();
    return appended;
  }

  absl::StatusOr<Reading> Read(uint64_t index) override {
    if (Fault(15)) return TimedOut();
    Reading reading{.head = head_, .trimmed = trimmed_.index()};
    for (auto it = log_.lower_bound(index); it != log_.end(); ++it) {
      if (Fault(30)) continue;
      reading.entries.insert(reading.entries.end(), Fault(30) ? 2 : 1, it->second);
    }
    Delay();
    return reading;
  }

 private:
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  bool Fault(uint64_t one_in) { return faulty_ && Below(one_in) == 0; }

  absl::Status TimedOut() {
    now_ += Fault(4) ? Duration(kAppendPatience) : Duration(kEtcdTry);
    return absl::UnavailableError("timed out");
  }

  void Delay() {
    for (uint64_t steps = Fault(12) ? Below(40) : 0; steps > 0; --steps) StepAny();
  }

  void StepAny() {
    now_ += milliseconds(Below(100));
    if (!late_.empty() && Below(5) == 0) {
      late_.front()();
      late_.pop_front();
    }
    Host& host = hosts_[Below(hosts_.size())];
    if (host.busy || now_ < host.frozen_until) return;
    host.busy = true;
    if (Fault(30)) {
      host.frozen_until = now_ + milliseconds(Below(4'000));
    } else if (Fault(60)) {
      host.leader.reset();  // It crashes.
      host.standby.reset();
    } else {
      host.leader ? Lead(host) : StandBy(host);
    }
    if (Below(3) == 0)
      *host.published.mutable_stored() = PositionIn(host.store[core::kPositionRow]);
    host.busy = false;
  }

  Keep KeepOf(Host& host) {
    return [&host](const core::Changes& changes, const std::string& position) {
      host.store[core::kPositionRow] = position;
      for (const auto& [row, value] : changes[0]) host.store[row] = value.value();
      Promise(host.store["first"] == host.store["last"], "a store has whole commits");
      host.ever_stored =
          std::max(host.ever_stored, PositionIn(host.store[core::kPositionRow]).index());
    };
  }

  void StandBy(Host& host) {
    const auto clock = [&host, this] { return now_ + host.clock_offset; };
    if (!host.standby)
      host.standby.emplace(*this, KeepOf(host), PositionIn(host.store[core::kPositionRow]));
    const absl::Status status = host.standby->Poll(clock);
    Promise(!absl::IsFailedPrecondition(status), "a standby can read what a leader wrote");
    if (absl::IsOutOfRange(status)) return Seed(host);
    if (!host.standby->MayClaim()) return;
    host.leader.emplace(*this, KeepOf(host), *host.standby, clock);
    host.standby.reset();
    const std::vector<std::string> told = acknowledged_;
    if (!host.leader->Claim(host.name, random_()).ok()) return host.leader.reset();
    if (!host.leader->ahead()) host.leader->set_ahead(-host.clock_offset);
    Promise(terms_.insert(host.leader->position().term()).second, "a term has one leader");
    for (const std::string& row : told)
      Promise(host.store.contains(row), "nothing acknowledged is lost");
  }

  void Seed(Host& host) {
    const auto leader =
        std::ranges::find_if(hosts_, [](const Host& each) { return each.leader.has_value(); });
    if (leader == hosts_.end()) return;
    host.store = leader->store;
    KeepOf(host)({}, leader->store[core::kPositionRow]);
    host.standby.reset();
  }

  void Lead(Host& host) {
    if (Fault(40)) {
      host.leader->HandOver().IgnoreError();
      return host.leader.reset();
    }
    if (Below(4) == 0) return Trim();
    const bool deposed = PositionIn(head_).term() > host.leader->position().term();
    const std::string row = fmt::format("commit {}", ++commits_);
    const bool renews = Below(3) == 0;
    core::Changes changes;
    if (!renews) {
      core::Rows& rows = MetaRows(changes);
      rows[row] = rows["first"] = rows["last"] = row;
      if (Fault(25)) rows["large"] = std::string(2 * kMaxEntryBytes, 'x');
    }
    if (!host.leader->Commit(changes).ok()) return host.leader.reset();
    Promise(!deposed, "a deposed leader says nothing");
    if (!renews) acknowledged_.push_back(row);
  }

  void Trim() {
    std::vector<store::Presence> members;
    members.reserve(hosts_.size());
    for (const Host& host : hosts_) members.push_back(host.published);
    trimmed_ = TrimPoint(members, trimmed_, PositionIn(head_), kMostBytes);
    log_.erase(log_.begin(), log_.upper_bound(trimmed_.index()));
    const auto has = [&](const Host& host) { return host.ever_stored >= trimmed_.index(); };
    Promise(std::ranges::count_if(hosts_, has) >= 2, "what is trimmed is on two disks");
  }

  std::mt19937_64 random_;
  bool faulty_ = true;
  Time now_ = Time() + std::chrono::hours(1);
  std::string head_;
  Position trimmed_;
  std::map<uint64_t, std::string> log_;
  std::deque<std::function<bool()>> late_;
  std::deque<Host> hosts_;
  uint64_t commits_ = 0;
  std::vector<std::string> acknowledged_;
  std::set<uint64_t> terms_;
};

}  // namespace
}  // namespace weir::cluster

int main(int argc, char** argv) try {
  uint64_t from = 1;
  uint64_t seeds = 1'000;
  CLI::App flags;
  flags.allow_extras()->add_option("--seeds", seeds, "How many to run");
  flags.add_option("--from", from, "The first");
  CLI11_PARSE(flags, argc, argv);
  for (uint64_t seed = from; seed < from + seeds; ++seed) {
    try {
      weir::cluster::World(seed).Run();
    } catch (const std::runtime_error& broken) {
      fmt::print("seed {} broke promise \"{}\"\n", seed, broken.what());
      return 1;
    }
  }
  fmt::print("{} seeds passed\n", seeds);
  return 0;
} catch (...) {
  return 2;
}
