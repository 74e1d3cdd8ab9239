#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "common/settings.h"
#include "coordinator/cluster/etcd_journal.h"
#include "coordinator/cluster/front.h"
#include "coordinator/cluster/leader.h"
#include "coordinator/store/store.h"
#include "weir/v1/admin.pb.h"

namespace weir::cluster {

// One coordinator's part in a cluster: it seeds its store if it must, stands by, and leads when
// nobody else does. Thread-safe.
class Replica {
 public:
  struct Options {
    std::string folder;
    EtcdOptions etcd;
    ListenAddress listen;
    std::string advertise;  // Empty for `listen`.
    TlsFiles peer_tls;      // For calls to the leader.
    std::function<ConfigPtr()> own_config;
    // Serves for one term: it calls Lead, and returns when that has.
    std::function<absl::Status(Store&, Replica&, const std::string& peer_key)> serve;
  };

  // Refuses a folder that is not of etcd's cluster. It goes on without an etcd that is only away.
  static absl::StatusOr<std::unique_ptr<Replica>> Start(Options options);
  ~Replica() { Stop(); }
  // A leader hands over first.
  void Stop();

  const std::string& address() const { return address_; }
  v1::Cluster Describe() const;
  // Why it can't serve a call, by itself or through the leader.
  absl::Status Trouble() const;
  // For a standby that knows one.
  absl::StatusOr<Endpoint> LeaderEndpoint() const;

  // The rest are for `serve`.

  std::optional<Duration> ahead();
  void SetAhead(Duration ahead);
  // Passes connections to `server` until the term must end.
  void Lead(Front::Server server);
  // Returns false if the term has ended, and nothing may be said.
  bool Commit(const core::Changes& changes);
  void HandOver();
  // A leader whose loop has hung falls silent, so that another takes over.
  void SetBusySince(Time time) { busy_since_ = time; }
  bool IsJournalFull() const { return full_; }
  absl::Status CheckHasStandby() const;
  void EndTerm();

 private:
  explicit Replica(Options options) : options_(std::move(options)) {}

  absl::Status Open();
  void Run();
  absl::Status SeedStore();
  absl::Status StandBy();
  absl::Status LeadFrom(const Standby& standby);
  void Beat(const std::stop_token& stop);
  void Housekeep(const std::stop_token& stop);
  void ExitIfStuck();
  void Follow(const Position& head);
  void Note(const Position& seen, const Position& stored);
  void CompareConfig();
  void SetTrouble(const absl::Status& trouble);
  void Pause(Duration length);

  const Options options_;
  std::string address_;
  std::unique_ptr<EtcdJournal> journal_;
  std::unique_ptr<Front> front_;
  std::unique_ptr<Store> store_;  // Null until it has been seeded.
  Time claim_after_;
  Time compared_at_;

  std::mutex leader_mutex_;  // Before `mutex_`.
  std::optional<Leader> leader_;
  std::atomic<Time> busy_since_ = kNever;
  std::atomic<bool> full_ = false;
  std::atomic<bool> stopping_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  store::Presence member_;
  EtcdJournal::Overview overview_;
  uint64_t etcd_bytes_ = 0;
  std::optional<Position> followed_;
  bool leading_ = false;
  bool ending_term_ = false;
  Time stuck_since_ = kNever;
  Time warned_at_;
  absl::Status trouble_ = absl::UnavailableError("it has just started");

  std::jthread housekeeper_;
  std::thread thread_;
};

}  // namespace weir::cluster
