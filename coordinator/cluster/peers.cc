#include "coordinator/cluster/peers.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <random>
#include <utility>

#include "common/clock.h"
#include "common/fd.h"

namespace weir::cluster {
namespace {

// It is added to a takeover from a frozen leader.
constexpr std::chrono::milliseconds kAnswerPatience{250};
// Longer, so that a replica on a busy host is not taken for a stopped one.
constexpr std::chrono::seconds kRunningPatience{2};
constexpr std::chrono::seconds kResolveEvery{2};

struct Exchange {
  // Returns false once it is over.
  bool Continue(const std::string& question) {
    if (!std::exchange(sent, true)) {
      return std::cmp_equal(send(socket.get(), question.data(), question.size(), MSG_NOSIGNAL),
                            question.size());
    }
    std::array<char, PeerCodec::kMaxFrameBytes> buffer;
    const ssize_t size = recv(socket.get(), buffer.data(), buffer.size() - reply.size(), 0);
    if (size > 0) reply.append(buffer.data(), size);
    return size > 0 && !PeerCodec::FrameSize(reply);
  }

  std::string address;
  Fd socket;
  bool sent = false;
  std::string reply;
};

Fd StartConnecting(const ListenAddress& to) {
  Fd fd(socket(to.socket.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto* address = reinterpret_cast<const sockaddr*>(&to.socket);
  if (connect(fd.get(), address, sizeof to.socket) != 0 && errno != EINPROGRESS) return Fd();
  return fd;
}

void RunExchanges(std::vector<Exchange>& exchanges, const std::string& question,
                  Duration patience) {
  for (const Time until = SteadyNow() + patience;;) {
    std::vector<pollfd> polled;
    bool open = false;
    for (const Exchange& each : exchanges) {
      polled.push_back({each.socket.get(), each.sent ? short{POLLIN} : short{POLLOUT}, 0});
      open = open || each.socket;
    }
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - SteadyNow()).count();
    if (!open || left <= 0) return;
    poll(polled.data(), polled.size(), static_cast<int>(left));
    for (size_t i = 0; i < polled.size(); ++i) {
      if (polled[i].revents != 0 && !exchanges[i].Continue(question)) exchanges[i].socket = Fd();
    }
  }
}

std::vector<store::Answer> AskEach(const std::map<std::string, ListenAddress>& replicas,
                                   const PeerCodec& codec, Duration patience) {
  std::random_device random;
  store::PeerMessage question;
  question.set_nonce(uint64_t{random()} << 32 | random());
  const std::string frame = codec.Encode(question);
  if (frame.empty()) return {};
  std::vector<Exchange> exchanges;
  exchanges.reserve(replicas.size());
  for (const auto& [address, to] : replicas)
    exchanges.push_back({.address = address, .socket = StartConnecting(to)});
  RunExchanges(exchanges, frame, patience);

  std::vector<store::Answer> answers;
  for (const Exchange& each : exchanges) {
    const std::optional<store::PeerMessage> reply = codec.Decode(each.reply);
    // Another replica may answer: a name can move, and an older standby passes everything on.
    if (reply && reply->nonce() == question.nonce() &&
        reply->answer().presence().address() == each.address) {
      answers.push_back(reply->answer());
    }
  }
  return answers;
}

}  // namespace

void Peers::Know(const std::vector<std::string>& addresses) {
  const std::lock_guard lock(mutex_);
  for (const std::string& address : addresses) has_new_ |= known_.try_emplace(address).second;
  if (has_new_) changed_.notify_one();
}

void Peers::Resolve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    for (auto& [address, resolved] : known_) {
      lock.unlock();
      const absl::StatusOr<ListenAddress> found = ListenAddress::Resolve(address);
      lock.lock();
      if (found.ok()) resolved = *found;
    }
    changed_.wait_for(lock, stop, kResolveEvery, [&] { return std::exchange(has_new_, false); });
  }
}

std::vector<store::Answer> Peers::Ask(const std::vector<std::string>& addresses) {
  Know(addresses);
  std::map<std::string, ListenAddress> replicas;
  for (const std::string& address : addresses) {
    const std::lock_guard lock(mutex_);
    if (const std::optional<ListenAddress>& to = known_.at(address)) replicas.emplace(address, *to);
  }
  return AskEach(replicas, codec_, kAnswerPatience);
}

bool IsRunningAt(const std::string& address, const std::string& secret) {
  const absl::StatusOr<ListenAddress> resolved = ListenAddress::Resolve(address);
  PeerCodec codec;
  codec.SetSecret(secret);
  return resolved.ok() && !AskEach({{address, *resolved}}, codec, kRunningPatience).empty();
}

}  // namespace weir::cluster
