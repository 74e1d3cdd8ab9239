#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "common/settings.h"
#include "coordinator/cluster/election.h"
#include "coordinator/cluster/elector.h"
#include "coordinator/cluster/leadership.h"
#include "coordinator/cluster/membership.h"
#include "coordinator/cluster/router.h"
#include "coordinator/cluster/self_check.h"
#include "coordinator/store/purger.h"
#include "coordinator/store/store.h"

namespace weir::cluster {

// With these, a standby that makes a call for somebody else says whose it is.
inline constexpr const char* kPeerKeyHeader = "weir-peer-key";
inline constexpr const char* kCallerHeader = "weir-caller";

// One coordinator's part in a cluster: it seeds its store if it must, stands by, and leads when
// nobody else does. Thread-safe.
class Replica {
 public:
  struct Options {
    std::string folder;
    EtcdOptions etcd;
    ListenAddress listen;
    std::string advertise;                  // Empty for `listen`.
    TlsFiles peer_tls;                      // For calls to the leader.
    std::function<ConfigPtr()> own_config;  // Null while its file is refused.
    std::function<void()> apply_own_config;
    // Serves for one term: it calls Lead, and returns when that has.
    std::function<absl::Status(Store&, Replica&, const std::string& peer_key)> serve;
  };

  // Refuses a folder that is not of etcd's cluster. It goes on without an etcd that is only away.
  static absl::StatusOr<std::unique_ptr<Replica>> Start(Options options);
  ~Replica() { Stop(); }
  // A leader hands over first.
  void Stop();

  const std::string& address() const { return address_; }
  v1::Cluster Describe() const { return members_->Describe(router_->leader().value_or("")); }
  // Why it can't serve a call, by itself or through the leader.
  absl::Status Trouble() const;
  // The API key that replicas use with each other.
  std::string peer_key() const { return members_->secret(); }
  bool IsPeerKey(const std::string& key) const { return !key.empty() && key == peer_key(); }
  // For a standby that knows one.
  absl::StatusOr<Endpoint> LeaderEndpoint() const;
  // From its own store, which may be behind, or not yet seeded.
  std::optional<std::string> ReadMeta(std::string_view row) const;

  // The rest are for `serve`.

  std::shared_ptr<Leadership> leadership() const;
  // Passes connections to `server` until the term must end.
  void Lead(Front::Server server, loop::Outbox& outbox);
  // The IP address behind a connection from `peer`, which is IP:PORT, if a standby passes it on.
  std::optional<std::string> CallerBehind(const std::string& peer) const {
    return router_->CallerBehind(peer);
  }
  // Fails while it leads, but etcd has taken no commit for seconds.
  absl::Status Outage() const;
  bool IsJournalFull() const { return members_->IsJournalFull(); }
  absl::Status CheckHasStandby() const { return members_->CheckHasStandby(); }

 private:
  explicit Replica(Options options) : options_(std::move(options)) {}

  absl::Status Open();
  void Run();
  absl::Status SeedStore();
  absl::Status StandBy();
  absl::Status Poll(Standby& standby);
  absl::Status LeadFrom(const Standby& standby);
  store::Answer Answer() const;
  void Meet(const EtcdJournal::Overview& overview);
  void Housekeep(const std::stop_token& stop);

  const Options options_;
  std::string address_;
  std::unique_ptr<EtcdJournal> journal_;
  std::unique_ptr<Membership> members_;
  PeerCodec codec_;
  Peers peers_{codec_};
  SeenTerms seen_terms_;
  std::optional<Elector> elector_;
  std::optional<SelfCheck> self_check_;
  std::unique_ptr<Store> store_;   // Null until it has been seeded.
  std::optional<Purger> purger_;   // Of `store_`. It lasts through terms, so it delays no takeover.
  std::optional<Duration> ahead_;  // The core's clock, from one Standby to the next.
  Duration seed_pause_{};
  Time seed_again_at_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> in_outage_ = false;

  mutable std::mutex store_mutex_;  // To replace `store_`, or to use it from another thread.
  mutable std::mutex mutex_;
  std::shared_ptr<Leadership> leadership_;  // Null unless it leads.

  std::unique_ptr<Router> router_;
  std::jthread housekeeper_;
  std::thread thread_;
};

}  // namespace weir::cluster
