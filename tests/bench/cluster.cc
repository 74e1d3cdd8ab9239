#include <array>
#include <csignal>
#include <fstream>

#include "absl/strings/str_join.h"
#include "common/status.h"
#include "tests/bench/bench.h"

namespace weir::bench {
namespace {

// Three coordinators and three members of etcd. The first coordinator leads.
class Cluster : public System {
 public:
  Cluster() : System({WEIR_BUILD "/weir_bench_weir"}) {
    Words peers, members, urls, addresses;
    for (size_t i = 0; i < etcd_.size(); ++i) {
      peers.push_back("http://127.0.0.1:" + ChoosePort());
      members.push_back(fmt::format("{}={}", i, peers[i]));
      urls.push_back("http://127.0.0.1:" + ChoosePort());
    }
    for (size_t i = 0; i < etcd_.size(); ++i) {
      etcd_[i].emplace(Words{"etcd",
                             "--name",
                             std::to_string(i),
                             "--data-dir",
                             fleet().Path(fmt::format("etcd{}", i)),
                             "--initial-cluster",
                             absl::StrJoin(members, ","),
                             "--listen-peer-urls",
                             peers[i],
                             "--initial-advertise-peer-urls",
                             peers[i],
                             "--listen-client-urls",
                             urls[i],
                             "--advertise-client-urls",
                             urls[i],
                             "--heartbeat-interval=50",
                             "--election-timeout=500",
                             "--pre-vote",
                             "--snapshot-count=1000",
                             "--quota-backend-bytes=8589934592"});
    }
    const std::string etcd = absl::StrJoin(urls, ",");
    const auto data = [&](size_t i) { return fleet().Path(fmt::format("replica{}", i)); };
    WEIR_CHECK(fleet().Weir({"cluster", "init", "--data", data(0), "--etcd", etcd}).code == 0);
    std::ofstream(fleet().Path("cluster.yaml")) << PlainConfig();
    const auto replica = [&](size_t i) {
      addresses.push_back("127.0.0.1:" + ChoosePort());
      return Words{WEIR_BUILD "/weir", "coordinator", "--data",   data(i),
                   "--etcd",           etcd,          "--listen", addresses[i],
                   "--http",           "127.0.0.1:0", "--config", fleet().Path("cluster.yaml")};
    };
    StartServer(replica(0), "leading");
    for (size_t i : {1, 2}) standbys_.emplace_back(replica(i)).Await("is seeded");
    address_ = absl::StrJoin(addresses, ",");
  }

  // From signalling the leader, and etcd's leader unless it is SIGTERM, until a new job has run.
  double SecondsWithoutGrants(int signal) {
    const Process worker(
        {WEIR_BUILD "/weir", "worker", "--address", address_, "--type", "probe", "--", "true"});
    const Client client{Endpoint(address_)};
    const auto probe = [&](const char* payload) {
      WEIR_CHECK(Must(client.Call(JsonJob("probe", payload))).job().state() == v1::Job::SUCCEEDED);
    };
    probe("1");
    const auto last_won = [](const std::optional<Process>& member) {
      const std::string log = member->err();
      const size_t at = log.rfind("became leader at term ");
      return at == std::string::npos ? 0 : std::stoi(log.substr(log.find("term ", at) + 5));
    };
    const Process& member = **std::ranges::max_element(etcd_, {}, last_won);
    const double start = Now();
    server().Signal(signal);
    if (signal != SIGTERM) member.Signal(signal);
    probe("2");
    return Now() - start;
  }

 private:
  std::array<std::optional<Process>, 3> etcd_;
  std::list<Process> standbys_;
};

}  // namespace

void Replicated() {
  Series cluster{"cluster"};
  Series lone{"lone"};
  for (int round = 0; round < Rounds(); ++round) {
    cluster.Add(Cluster().Run(Jobs(200'000)).rate());
    lone.Add(Weir().Run(Jobs(200'000)).rate());
  }
  Compare("Lifecycle with three replicas and three members of etcd", "jobs/s", {cluster, lone},
          AtLeast(1.0 / 3));
}

void Failover() {
  const auto measure = [](const char* fate, int signal, size_t jobs, double most) {
    Series gap{"Weir"};
    for (int round = 0; round < Rounds(); ++round) {
      Cluster cluster;
      cluster.Run({.jobs = Scaled(jobs), .workers = 0});
      gap.Add(cluster.SecondsWithoutGrants(signal));
    }
    Report(fmt::format("No grants after the leader is {}, with {} waiting", fate,
                       Pretty(Scaled(jobs))),
           "s", gap, AtMost(most));
  };
  measure("stopped", SIGTERM, 100'000, 1);
  measure("killed", SIGKILL, 100'000, 3);
  measure("frozen", SIGSTOP, 100'000, 3);
  measure("killed", SIGKILL, 1'000'000, 5);
}

}  // namespace weir::bench
