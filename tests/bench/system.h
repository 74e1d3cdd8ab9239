// The systems that are measured. Each starts a fresh server on loopback, with its data beside the
// build, and kills it when it goes.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "tests/bench/timeline.h"
#include "tests/harness/fleet.h"

namespace weir::bench {

using namespace weir::test;

class System {
 public:
  // Starts the load's workers unless StartWorkers has, submits it, and stops them.
  Timeline Run(const Load& load);
  void StartWorkers(const Load& load);

  Fleet& fleet() { return fleet_; }
  Process& server() { return server_ ? *server_ : fleet_.coordinator(); }

  // CPU seconds during the last Run, its warm-up included.
  struct Cpu {
    double server = 0;
    double workers = 0;
    double producer = 0;
  };
  const Cpu& cpu() const { return cpu_; }

 protected:
  explicit System(Words driver) : driver_(std::move(driver)) {}

  // Takes a free port as the server's, and returns it.
  std::string ChoosePort();
  void StartServer(const Words& command, const std::string& ready);
  Words Driver(const std::string& role, Load load, const std::string& ledger) const;

  std::string address_;

 private:
  const Words driver_;
  Fleet fleet_;
  std::optional<Process> server_;
  std::list<Process> workers_;
  Cpu cpu_;
};

// The config of a type "bench" with a pool of this limit.
std::string PlainConfig(size_t limit = Load().limit);

class Weir : public System {
 public:
  explicit Weir(std::string config = PlainConfig(), Words environment = {},
                Words driver = {WEIR_BUILD "/weir_bench_weir"}, std::string binary = "");
  // The coordinator of that binary, or of this build if it is empty.
  static Weir Of(std::string binary, std::string config = PlainConfig(), Words environment = {}) {
    return Weir(std::move(config), std::move(environment), {WEIR_BUILD "/weir_bench_weir"},
                std::move(binary));
  }
  // Stops the coordinator with this signal, and returns the seconds until a new one has answered a
  // request that passes through its commit loop.
  double Restart(int signal);

 private:
  const std::string config_;
  const Words environment_;
};

struct Echo : System {
  Echo();
};

// In peers.cc. scripts/bench.sh installs them.

// The path of a peer's program.
std::string Installed(const std::string& program);

class JetStream : public System {
 public:
  enum Kind : uint8_t { kOld, kNew, kNewSynced, kNewReplicated };
  explicit JetStream(Kind kind);

 private:
  std::list<Process> others_;
};

Words PythonDriver(const std::string& file);

struct OnRedis : System {
  explicit OnRedis(Words driver);
};

struct BullMq : OnRedis {
  BullMq() : OnRedis({"node", WEIR_DRIVERS "/bullmq.js"}) {}
};

struct Graphile : System {
  Graphile();
  ~Graphile();
};

}  // namespace weir::bench
