#include "tests/bench/system.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/bench/usage.h"
#include "tests/harness/sockets.h"

namespace weir::bench {
namespace {

void Finish(Process& driver) {
  if (driver.Wait() != 0) throw std::runtime_error("a driver failed:\n" + driver.err());
}

}  // namespace

std::string System::ChoosePort() {
  std::string port = std::to_string(Listen().second);
  address_ = "127.0.0.1:" + port;
  return port;
}

void System::StartServer(const Words& command, const std::string& ready) {
  server_.emplace(command).Await(ready);
}

Words System::Driver(const std::string& role, Load load, const std::string& ledger) const {
  load.address = address_;
  load.ledger = fleet_.Path(ledger);
  return driver_ + Words{role, ToJson(load)};
}

void System::StartWorkers(const Load& load) {
  while (workers_.size() < load.workers) {
    workers_.emplace_back(Driver("work", load, std::to_string(workers_.size()))).Await("ready");
  }
}

Timeline System::Run(const Load& load) {
  StartWorkers(load);
  // Or this round's syncs would pay for what the last one left unwritten.
  syncfs(Fd(open(fleet_.Path("").c_str(), O_RDONLY | O_CLOEXEC)).get());

  cpu_ = {.server = -CpuSeconds(server())};
  for (const Process& worker : workers_) cpu_.workers -= CpuSeconds(worker);
  Process producer(Driver("submit", load, "submissions"));
  // Process::Wait would give up after a minute, and take the CPU clock away.
  siginfo_t ended{};
  waitid(P_PID, producer.pid(), &ended, WEXITED | WNOWAIT);
  cpu_.producer = CpuSeconds(producer);
  cpu_.server += CpuSeconds(server());
  for (const Process& worker : workers_) cpu_.workers += CpuSeconds(worker);
  Finish(producer);

  std::vector<Span> submissions;
  AppendLedger(fleet_.Path("submissions"), submissions);
  std::vector<Span> runs;
  for (; !workers_.empty(); workers_.pop_back()) {
    workers_.back().Signal(SIGTERM);
    Finish(workers_.back());
    AppendLedger(fleet_.Path(std::to_string(workers_.size() - 1)), runs);
  }
  return {load, std::move(submissions), runs};
}

std::string PlainConfig(size_t limit) {
  return fmt::format("pools: {{work: {}}}\ntypes: {{bench: {{pools: [work]}}}}\n", limit);
}

Weir::Weir(std::string config, Words environment, Words driver, std::string binary)
    : System(std::move(driver)), config_(std::move(config)), environment_(std::move(environment)) {
  fleet().binary = std::move(binary);
  fleet().StartCoordinator(config_, environment_);
  address_ = fleet().address();
}

double Weir::Restart(int signal) {
  server().Signal(signal);
  server().Wait();
  const double start = Now();
  fleet().StartCoordinator(config_, environment_);
  Must(fleet().client().Stats());
  return Now() - start;
}

Echo::Echo() : System({WEIR_BUILD "/weir_bench_echo"}) {
  ChoosePort();
  StartServer(Driver("work", {}, "unused"), "ready");
}

}  // namespace weir::bench
