#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "common/status.h"
#include "tests/bench/system.h"

namespace weir::bench {
namespace {

namespace fs = std::filesystem;

// PostgreSQL does not run as root. Returns the words to put before its commands.
Words Unprivileged(const fs::path& folder) {
  if (geteuid() != 0) return {};
  const passwd* nobody = getpwnam("nobody");
  WEIR_CHECK(nobody != nullptr && chown(folder.c_str(), nobody->pw_uid, nobody->pw_gid) == 0);
  return {"setpriv", "--reuid=nobody", fmt::format("--regid={}", nobody->pw_gid), "--clear-groups",
          "--pdeathsig=keep"};
}

}  // namespace

std::string Installed(const std::string& program) {
  std::string path = WEIR_BUILD "/peers/bin/" + program;
  if (fs::exists(path)) return path;
  throw std::runtime_error(path + " is missing; run scripts/bench.sh, or give --nopeers");
}

JetStream::JetStream(Kind kind)
    : System({"env", kind == kNewReplicated ? "REPLICAS=3" : "REPLICAS=1",
              WEIR_BUILD "/weir_bench_jetstream"}) {
  Words routes;
  while (kind == kNewReplicated && routes.size() < 3) routes.push_back("127.0.0.1:" + ChoosePort());
  const auto server = [&](size_t i) {
    const std::string name = fmt::format("nats{}", i);
    std::string config = fmt::format(
        "server_name: {}\nlisten: 127.0.0.1:{}\njetstream {{store_dir: \"{}\"{}}}\n", name,
        ChoosePort(), fleet().Path(name), kind == kNewSynced ? ", sync_interval: always" : "");
    if (!routes.empty()) {
      config += fmt::format("cluster {{name: bench, listen: {}, routes: [\"nats://{}\"]}}\n",
                            routes[i], fmt::join(routes, "\", \"nats://"));
    }
    return Words{Installed(kind == kOld ? "nats-server" : "nats-server-new"), "--config",
                 fleet().Write(name + ".conf", config)};
  };
  for (size_t i = 1; i < routes.size(); ++i) others_.emplace_back(server(i));
  StartServer(server(0), routes.empty() ? "Server is ready" : "metadata leader");
}

Words PythonDriver(const std::string& file) {
  return {"env", "PYTHONPATH=" WEIR_DRIVERS "/../../../sdk/python", "/usr/bin/python3", "-B",
          WEIR_DRIVERS "/" + file};
}

OnRedis::OnRedis(Words driver) : System(std::move(driver)) {
  StartServer({Installed("redis-server"), "--dir", fleet().Path(""), "--bind", "127.0.0.1",
               "--port", ChoosePort(), "--appendonly", "yes", "--appendfsync", "always", "--save",
               "", "--auto-aof-rewrite-percentage", "0", "--maxmemory-policy", "noeviction"},
              "Ready to accept connections");
}

Graphile::Graphile() : System({"node", WEIR_DRIVERS "/graphile.js"}) {
  const Words user = Unprivileged(fleet().Path(""));
  const std::string data = fleet().Path("data");
  Process initdb(user + Words{Installed("initdb"), "--no-sync", "--no-locale", "--encoding=UTF8",
                              "--auth=trust", "--username=bench", data});
  if (initdb.Wait() != 0) throw std::runtime_error("initdb failed:\n" + initdb.err());
  StartServer(user + Words{Installed("postgres"), "-D", data, "-h", "127.0.0.1", "-p", ChoosePort(),
                           "--unix_socket_directories=", "--shared_buffers=512MB",
                           "--max_wal_size=4GB", "--jit=off"},
              "ready to accept connections");
}

// SIGKILL would leave its shared memory behind.
Graphile::~Graphile() {
  server().Signal(SIGQUIT);
  server().Wait();
}

}  // namespace weir::bench
