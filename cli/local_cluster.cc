#include "cli/local_cluster.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <filesystem>
#include <mutex>

#include "cli/output.h"
#include "common/net/listen.h"
#include "common/status.h"
#include "coordinator/cluster/folder.h"

namespace weir::cli {
namespace {

constexpr std::chrono::seconds kStartAgainAfter{5};
constexpr int kNotFound = 127;

// The child ends with the calling thread, and is out of reach of the terminal's signals.
pid_t Spawn(std::vector<std::string> command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  const pid_t pid = fork();
  WEIR_CHECK(pid >= 0);
  if (pid > 0) return pid;
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  execvp(words[0], words.data());
  _exit(kNotFound);
}

}  // namespace

LocalCluster::~LocalCluster() {
  while (!children_.empty()) children_.pop_back();  // etcd goes last.
}

void LocalCluster::Keep(std::string name, std::vector<std::string> command) {
  children_.emplace_back([name = std::move(name),
                          command = std::move(command)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!stop.stop_requested()) {
      const pid_t pid = Spawn(command);
      PrintError(fmt::format("{} is process {}", name, pid));
      {
        const std::stop_callback end(stop, [pid] { kill(pid, SIGTERM), kill(pid, SIGCONT); });
        siginfo_t ended{};
        waitid(P_PID, pid, &ended, WEXITED | WNOWAIT);
      }
      int status = 0;
      waitpid(pid, &status, 0);
      if (WEXITSTATUS(status) == kNotFound)
        return PrintError(command[0] + " is not in PATH; install it");
      std::condition_variable_any().wait_for(lock, stop, kStartAgainAfter, [] { return false; });
    }
  });
}

absl::Status LocalCluster::Start(const Coordinator::Options& options, uint32_t replicas) {
  const absl::StatusOr<ListenAddress> listen = ListenAddress::Resolve(options.listen);
  WEIR_RETURN_IF_ERROR(At("--listen", listen.status()));
  const int first = static_cast<int>(listen->port);
  if (!listen->loopback || first == 0 || first > 65'000 || !options.http.empty()) {
    return Invalid(
        "--replicas needs a --listen on loopback with a port from 1 to 65000, and no --http");
  }
  const std::filesystem::path data = options.data_folder;
  const std::string etcd = "http://" + listen->WithPort(first + 8);
  const std::string peer = "http://" + listen->WithPort(first + 9);
  Keep("etcd", {"etcd", "--data-dir", data / "etcd", "--listen-client-urls", etcd,
                "--advertise-client-urls", etcd, "--listen-peer-urls", peer,
                "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
                "--snapshot-count=1000", "--logger=zap", "--log-level=error"});
  cluster::EtcdOptions where;
  where.urls = etcd;
  WEIR_ASSIGN_OR_RETURN(const auto journal, cluster::EtcdJournal::Connect(where));
  const absl::Status made = cluster::Init(data / "replica-0", *journal, /*recover=*/false).status();
  if (!absl::IsAlreadyExists(made)) WEIR_RETURN_IF_ERROR(made);

  const std::string self = program_invocation_name;  // In the archive, /proc/self/exe is a loader.
  for (int i = 0; i < static_cast<int>(replicas); ++i) {
    const std::string address = listen->WithPort(first + 10 * i);
    const std::string http = listen->WithPort(first + 10 * i + 1);
    std::vector<std::string> command = {
        self,    "coordinator", "--etcd", etcd,     "--listen",
        address, "--http",      http,     "--data", data / fmt::format("replica-{}", i)};
    if (!options.config_file.empty())
      command.insert(command.end(), {"--config", options.config_file});
    if (!options.public_url.empty())
      command.insert(command.end(), {"--public-url", options.public_url});
    Keep(fmt::format("the replica at {}, with its dashboard at http://{},", address, http),
         std::move(command));
    addresses_ += (i == 0 ? "" : ",") + address;
  }
  PrintError("to reach any of them, export WEIR_ADDRESS=" + addresses_);
  return absl::OkStatus();
}

}  // namespace weir::cli
