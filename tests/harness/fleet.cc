#include "tests/harness/fleet.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "common/status.h"

namespace weir::test {
namespace {

template <typename Stats>
Stats Named(const google::protobuf::RepeatedPtrField<Stats>& all, const std::string& name) {
  for (const Stats& stats : all) {
    if (stats.name() == name) return stats;
  }
  return {};
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string SlowDisk() { return "LD_PRELOAD=" WEIR_SLOW_DISK; }
std::string OddHost() { return "LD_PRELOAD=" WEIR_ODD_HOST; }

// Beside the binary, because the temporary folder may be in memory, where a sync costs nothing.
Fleet::Fleet() {
  std::string name = WEIR_BINARY "-fleet-XXXXXX";
  WEIR_CHECK(mkdtemp(name.data()) != nullptr);
  folder_ = std::filesystem::canonical(name);
}

void Fleet::Stop() {
  while (!processes_.empty()) processes_.pop_back();
}

Fleet::~Fleet() {
  Stop();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

Process& Fleet::StartCoordinator(const std::string& yaml, const Words& environment,
                                 const Words& flags) {
  coordinator_ = &Start(Words{"coordinator", "--data", Path("data"), "--listen", address_, "--http",
                              "127.0.0.1:0", "--config", Write("weir.yaml", yaml)} +
                            flags,
                        environment);
  const std::string rest = coordinator_->Await("coordinator is ready address=");
  address_ = rest.substr(0, rest.find(' '));
  url_ = coordinator_->Await(" http=");
  url_.erase(url_.find(' '));
  return *coordinator_;
}

Process& Fleet::StartWorker(const std::string& type, const Words& command, const Words& flags,
                            const Words& environment) {
  Process& worker =
      Start(Words{"worker", "--type", type} + flags + Words{"--"} + command, environment);
  worker.Await("connected to the coordinator address=");
  return worker;
}

Process& Fleet::Start(const Words& arguments, const Words& environment, const std::string& input) {
  return processes_.emplace_back(Words{binary.empty() ? WEIR_BINARY : binary} + arguments,
                                 environment + Words{"WEIR_ADDRESS=" + address_}, input);
}

Process& Fleet::StartScript(const std::string& script) {
  return processes_.emplace_back(
      Words{"bash", "-c", R"(PATH=${0%/*}:$PATH; cd "$1"; )" + script, WEIR_BINARY, folder_},
      Words{"WEIR_ADDRESS=" + address_});
}

Output Fleet::Weir(const Words& arguments, const std::string& input) {
  Process& process = Start(arguments, {}, input);
  const int code = process.Wait();
  return {code, process.out(), process.err()};
}

uint64_t Fleet::Submit(const std::string& type, const std::string& key) const {
  v1::JobSpec job = RawJob(type, "");
  job.set_key(key);
  return Must(client().Submit(job)).id();
}

v1::Job Fleet::Finished(uint64_t id) const { return Must(client().Wait(id, kPatience)); }

v1::PoolStats Fleet::Pool(const std::string& name) const {
  return Named(Must(client().Stats()).pools(), name);
}

v1::TypeStats Fleet::Type(const std::string& name) const {
  return Named(Must(client().Stats()).types(), name);
}

uint64_t Fleet::Succeeded(const std::string& type) const {
  return (*Type(type).mutable_finished())["SUCCEEDED"];
}

std::string Fleet::Write(const std::string& name, const std::string& bytes) const {
  std::filesystem::create_directories((folder_ / name).parent_path());
  std::ofstream(Path(name), std::ios::binary) << bytes;
  return Path(name);
}

std::string Fleet::Read(const std::string& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(Path(name), std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace weir::test
