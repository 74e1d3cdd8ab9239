#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "common/status.h"
#include "tests/bench/system.h"

namespace weir::bench {
namespace {

namespace fs = std::filesystem;

std::string Installed(const std::string& program) {
  std::string path = WEIR_BUILD "/peers/bin/" + program;
  if (fs::exists(path)) return path;
  throw std::runtime_error(path + " is missing; run scripts/bench.sh, or give --nopeers");
}

// PostgreSQL does not run as root. Returns the words to put before its commands.
Words Unprivileged(const fs::path& folder) {
  if (geteuid() != 0) return {};
  const passwd* nobody = getpwnam("nobody");
  WEIR_CHECK(nobody != nullptr && chown(folder.c_str(), nobody->pw_uid, nobody->pw_gid) == 0);
  return {"setpriv", "--reuid=nobody", fmt::format("--regid={}", nobody->pw_gid), "--clear-groups",
          "--pdeathsig=keep"};
}

}  // namespace

JetStream::JetStream() : System({WEIR_BUILD "/weir_bench_jetstream"}) {
  StartServer({Installed("nats-server"), "--jetstream", "--store_dir", fleet().Path("data"),
               "--addr", "127.0.0.1", "--port", ChoosePort()},
              "Server is ready");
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
