#include "coordinator/cluster/diagnosis.h"

#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/fd.h"
#include "common/net/listen.h"
#include "common/pause.h"
#include "common/status.h"

namespace weir::cluster {
namespace {

constexpr std::string_view kWhyQuestion = "weir why?\n";

struct Diagnosis {
  const char* sign;  // In the cause.
  const char* phrase;
};

// The first that fits.
constexpr auto kDiagnoses = std::to_array<Diagnosis>({
    {"from the bucket", "the journal's bucket can't be read"},
    {"database space exceeded", "etcd has reached its quota"},
    {"etcdserver: no leader", "etcd has lost the majority of its members"},
    {"permission denied", "etcd refuses Weir's user"},
    {"authentication failed", "etcd refuses Weir's user"},
    {"user name is empty", "etcd refuses Weir's user"},
    {"etcd at ", "etcd does not answer"},
    {"etcd has gone back", "etcd has gone back in time"},
    {"etcd has no cluster", "etcd has no cluster"},
    {"and etcd has", "etcd has another cluster"},
    {"use a newer weir", "a newer weir is needed"},
    {"", "no replica leads"},
});

std::string Receive(int fd, int flags) {
  std::array<char, 64> bytes{};
  const ssize_t size = recv(fd, bytes.data(), bytes.size(), flags);
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// Empty if no waiting replica is there.
std::string AskWhy(const std::string& address) {
  const absl::StatusOr<ListenAddress> resolved = ListenAddress::Resolve(address);
  if (!resolved.ok()) return "";
  const Fd fd(socket(resolved->socket.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = 1};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(fd.get(), SOL_SOCKET, option, &patience, sizeof patience);
  const auto* to = reinterpret_cast<const sockaddr*>(&resolved->socket);
  if (connect(fd.get(), to, sizeof resolved->socket) != 0) return "";
  send(fd.get(), kWhyQuestion.data(), kWhyQuestion.size(), MSG_NOSIGNAL);
  const std::string answer = Receive(fd.get(), 0);
  return std::ranges::count(kDiagnoses, answer, &Diagnosis::phrase) > 0 ? answer : "";
}

std::string CausesAt(const std::string& addresses) {
  std::map<std::string, std::vector<std::string>> by_answer;
  const std::vector<std::string> replicas =
      absl::StrSplit(addresses, absl::ByAnyChar(", "), absl::SkipEmpty());
  for (const std::string& address : replicas) {
    if (const std::string answer = AskWhy(address); !answer.empty())
      by_answer[answer].push_back(address);
  }
  return absl::StrJoin(by_answer, "; ", [](std::string* text, const auto& said) {
    *text += fmt::format("at {}, {}", absl::StrJoin(said.second, " and "), said.first);
  });
}

}  // namespace

bool AnswerIfAsked(int fd, const absl::Status& cause) {
  if (Receive(fd, MSG_PEEK | MSG_DONTWAIT) != kWhyQuestion) return false;
  Receive(fd, MSG_DONTWAIT);  // Or closing would reset the connection.
  const std::string phrase = std::ranges::find_if(kDiagnoses, [&](const Diagnosis& each) {
                               return absl::StrContains(cause.message(), each.sign);
                             })->phrase;
  send(fd, phrase.data(), phrase.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  return true;
}

absl::Status Diagnosed(const std::string& addresses, const absl::Status& error) {
  if (!absl::IsUnavailable(error) || !absl::StrContains(error.message(), "the coordinator at "))
    return error;
  const std::string causes = CausesAt(addresses);
  if (causes.empty()) return error;
  // A call that was cut off may have been carried out, which its error says.
  const bool was_sent = !absl::StartsWith(error.message(), "cannot reach");
  return Error(Code::kUnavailable, "{}; {}. The replicas' logs say more",
               was_sent ? MessageOf(error) : "the cluster is up but can't serve", causes);
}

std::jthread WarnWhileWaiting(const std::string& addresses,
                              std::function<void(const std::string&)> warn) {
  return std::jthread([addresses, warn = std::move(warn)](const std::stop_token& stop) {
    for (std::string last; PauseThread(stop, std::chrono::seconds(1));) {
      const std::string causes = CausesAt(addresses);
      if (!causes.empty() && causes != std::exchange(last, causes)) warn(causes + "; still trying");
    }
  });
}

}  // namespace weir::cluster
