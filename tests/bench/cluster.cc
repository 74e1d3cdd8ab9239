#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "absl/strings/str_join.h"
#include "common/status.h"
#include "tests/bench/bench.h"
#include "tests/harness/s3_server.h"

namespace weir::bench {
namespace {

// Three coordinators and three members of etcd. The first coordinator leads.
class Cluster : public System {
 public:
  explicit Cluster(const std::string& config = PlainConfig(), const Words& environment = {})
      : System({WEIR_BUILD "/weir_bench_weir"}) {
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
    std::ofstream(fleet().Path("cluster.yaml")) << config;
    const auto replica = [&](size_t i) {
      addresses.push_back("127.0.0.1:" + ChoosePort());
      return Words{"env"} + environment +
             Words{WEIR_BUILD "/weir", "coordinator", "--data",   data(i),
                   "--etcd",           etcd,          "--listen", addresses[i],
                   "--http",           "127.0.0.1:0", "--config", fleet().Path("cluster.yaml")};
    };
    StartServer(replica(0), "leading");
    for (size_t i : {1, 2}) standbys_.emplace_back(last_standby_ = replica(i)).Await("is seeded");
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

  // Returns a process that says when it "is seeded".
  const Process& ReplaceStandby() {
    standbys_.pop_back();
    std::filesystem::remove_all(fleet().Path("replica2"));
    return standbys_.emplace_back(last_standby_);
  }

  double EtcdMemory() const {
    double most = 0;
    for (const auto& member : etcd_) most = std::max(most, ResidentBytes(*member));
    return most;
  }

 private:
  Words last_standby_;
  std::array<std::optional<Process>, 3> etcd_;
  std::list<Process> standbys_;
};

Load Large(size_t jobs) { return {.jobs = jobs, .bytes = 1'000'000, .batch = 2}; }

// It runs `load` over and over.
void SoakCluster(const std::string& what, Load load) {
  Cluster cluster(PlainConfig() + "retention: 5s");
  std::vector<double> memory;
  std::vector<double> disk;
  const double start = Now();
  {
    const std::jthread sampler([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::seconds(1))) {
        memory.push_back(cluster.EtcdMemory());
        disk.push_back(FolderBytes(cluster.fleet().Path("etcd0/member/snap")));
      }
    });
    for (; Now() < start + Scaled(1'800); load.first = load.end()) cluster.Run(load);
  }
  Report(what, "jobs/s", {"Weir", {load.first / (Now() - start)}});
  for (const auto& [name, samples] : {std::pair("memory", memory), {"database", disk}}) {
    Peaks peaks;
    peaks.Add(samples);
    Compare(fmt::format("The peak of an etcd member's {} during that", name), "MB",
            {peaks.last, peaks.middle}, AtMost(1.2));
  }
}

}  // namespace

void Replicated() {
  Series cluster{"cluster"};
  Series lone{"lone"};
  Series peer{"JetStream 2.10"};
  for (int round = 0; round < Rounds(); ++round) {
    cluster.Add(Cluster().Run(Jobs(200'000)).rate());
    lone.Add(Weir().Run(Jobs(200'000)).rate());
    if (WithPeers()) peer.Add(JetStream(JetStream::kNewReplicated).Run(Jobs(50'000)).rate());
  }
  Compare("Lifecycle with three replicas and three members of etcd", "jobs/s", {cluster, lone},
          AtLeast(1.0 / 3));
  if (WithPeers()) Compare("The same, against three replicas of a peer", "jobs/s", {cluster, peer});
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

void Join() {
  Cluster cluster;
  Load load = Large(Scaled(2'150));
  cluster.Run(load);
  const auto next = [&] {
    return cluster.Run(load = {.first = load.end(), .jobs = Scaled(100'000)}).rate();
  };
  Series before{"before"};
  Series during{"meanwhile"};
  while (std::ssize(before.rounds) < Rounds()) before.Add(next());
  const double start = Now();
  const Process& joiner = cluster.ReplaceStandby();
  while (joiner.err().find("is seeded") == std::string::npos) during.Add(next());
  Compare("Lifecycle while an empty replica joins a store of 2 GiB", "jobs/s", {during, before},
          AtLeast(0.5));
  Report("Until it has its copy", "s", {"Weir", {Now() - start}});
}

void ClusterBucket() {
  Fleet folder;
  const S3Server s3(folder.Path("s3"));
  const std::string config = PlainConfig() + "retention: 5s\n";
  std::vector<Series> rates = {{"with a bucket"}, {"without"}};
  std::vector<Series> memory = rates;
  const auto measure = [&](Cluster& cluster, size_t series) {
    rates[series].Add(cluster.Run(Large(Scaled(1'500))).rate());
    memory[series].Add(cluster.EtcdMemory() / 1e6);
  };
  for (int round = 0; round < Rounds(); ++round) {
    {
      Cluster cluster(config + "blobs: s3://bucket/weir", s3.environment());
      measure(cluster, 0);
      Eventually("the journal has left the bucket", [&] { return s3.Keys().empty(); });
    }
    Cluster cluster(config);
    measure(cluster, 1);
  }
  Report("A cluster with a bucket, and payloads of 1 MB", "jobs/s", rates[0], AtLeast(5 * 16.5));
  Compare("The same, against a cluster without one", "jobs/s", rates);
  Report("An etcd member's memory after that, with a bucket", "MB", memory[0], AtMost(1'000));
  Report("The same, without one", "MB", memory[1]);
}

void ClusterSoak() {
  SoakCluster("Lifecycle in a cluster, for 30 minutes", {.jobs = 1'000'000, .backlog = 20'000});
}

void ClusterSoakLarge() {
  SoakCluster("A cluster with payloads of 1 MB, for 30 minutes", Large(500));
}

}  // namespace weir::bench
