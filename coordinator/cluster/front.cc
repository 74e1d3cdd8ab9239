#include "coordinator/cluster/front.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/limits.h"
#include "common/status.h"
#include "coordinator/cluster/diagnosis.h"

namespace weir::cluster {
namespace {

constexpr int kStreamSocket = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

void TurnOn(int fd, int level, int option) {
  const int on = 1;
  setsockopt(fd, level, option, &on, sizeof on);
}

const sockaddr* SocketOf(const ListenAddress& address) {
  return reinterpret_cast<const sockaddr*>(&address.socket);
}

// As IP:PORT, spelt as gRPC does.
std::string PeerOf(int fd) {
  ListenAddress peer;
  socklen_t size = sizeof peer.socket;
  getpeername(fd, reinterpret_cast<sockaddr*>(&peer.socket), &size);
  peer.port = ntohs(reinterpret_cast<const sockaddr_in6&>(peer.socket).sin6_port);
  const std::string text = absl::StrReplaceAll(peer.Numeric(), {{"[", ""}, {"]", ""}});
  const bool is_ipv4 = absl::StrContains(text, '.');
  return is_ipv4 ? std::string(absl::StripPrefix(text, "::ffff:")) : text;
}

std::string IpOf(const std::string& peer) { return peer.substr(0, peer.rfind(':')); }

}  // namespace

absl::StatusOr<std::unique_ptr<Front>> Front::Listen(const ListenAddress& address,
                                                     const PeerCodec& codec) {
  std::unique_ptr<Front> front(new Front(codec));
  front->listener_ = Fd(socket(address.socket.ss_family, kStreamSocket, 0));
  const int fd = front->listener_.get();
  TurnOn(fd, SOL_SOCKET, SO_REUSEADDR);
  const int off = 0;
  setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  sockaddr_in6 bound{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof bound;
  if (bind(fd, SocketOf(address), sizeof address.socket) != 0 || listen(fd, SOMAXCONN) != 0 ||
      getsockname(fd, reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    return SystemError("--listen: cannot listen on " + address.Text());
  }
  front->port_ = ntohs(bound.sin6_port);
  front->poller_ = Fd(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
  WEIR_CHECK(epoll_ctl(front->poller_.get(), EPOLL_CTL_ADD, fd, &event) == 0);
  return front;
}

Front::~Front() = default;

void Front::Open(std::function<store::Answer()> answer, std::function<absl::Status()> trouble) {
  answer_ = std::move(answer);
  trouble_ = std::move(trouble);
  thread_ = std::jthread(std::bind_front(&Front::Run, this));
}

std::optional<std::string> Front::CallerBehind(const std::string& peer) const {
  const std::lock_guard lock(callers_mutex_);
  const auto found = callers_.find(peer);
  return found == callers_.end() ? std::nullopt : std::optional(found->second);
}

void Front::Close() {
  const std::lock_guard lock(mutex_);
  listener_ = Fd();
  server_ = nullptr;
  sides_.clear();
}

void Front::Route(Server server, std::optional<ListenAddress> leader) {
  const std::lock_guard lock(mutex_);
  server_ = std::move(server);
  leader_ = std::move(leader);
  std::erase_if(sides_, [](const auto& entry) { return entry.second.other >= 0; });
  std::vector<int> held;
  held.reserve(sides_.size());
  for (const auto& [fd, side] : sides_) {
    if (side.greeted) held.push_back(fd);
  }
  for (const int fd : held) Place(fd);
}

void Front::Run(const std::stop_token& stop) {
  constexpr std::chrono::milliseconds kTick(100);
  Time swept_at;
  for (std::array<epoll_event, 64> events{}; !stop.stop_requested();) {
    const int count = epoll_wait(poller_.get(), events.data(), events.size(), kTick.count());
    const std::lock_guard lock(mutex_);
    for (int i = 0; i < count; ++i) {
      const int fd = events[i].data.fd;
      if (fd == listener_.get()) Accept();
      if (!sides_.contains(fd)) continue;
      const Side& side = sides_.at(fd);
      if (side.greeted ? side.other >= 0 && !Move(fd, events[i].events) : !Greet(fd)) Drop(fd);
    }
    if (const Time now = SteadyNow(); now >= swept_at + kTick) {
      swept_at = now;
      const absl::Status trouble = trouble_();
      std::erase_if(sides_, [&](const auto& entry) {
        const Side& side = entry.second;
        return side.held_until < now || (side.other < 0 && AnswerIfAsked(entry.first, trouble));
      });
      Accept();  // It may have run out of files before.
    }
  }
}

void Front::Accept() {
  for (int fd = 0;
       (fd = accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
    TurnOn(fd, IPPROTO_TCP, TCP_NODELAY);
    sides_[fd] = {.socket = Fd(fd),
                  .held_until = SteadyNow() + kHoldConnection,
                  .greeted = false,
                  .peer = PeerOf(fd)};
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
    epoll_ctl(poller_.get(), EPOLL_CTL_ADD, fd, &event);
  }
}

// Takes the frame that another replica's connection begins with. Returns false once the connection
// has ended.
bool Front::Greet(int fd) {
  Side& side = sides_.at(fd);
  std::array<char, PeerCodec::kMaxFrameBytes> buffer;
  const ssize_t size = recv(fd, buffer.data(), buffer.size(), MSG_PEEK);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  if (PeerCodec::BeginsFrame(buffer[0])) {
    const std::optional<size_t> whole =
        PeerCodec::FrameSize({buffer.data(), static_cast<size_t>(size)});
    if (!whole) return true;
    recv(fd, buffer.data(), *whole, 0);
    std::optional<store::PeerMessage> message = codec_.Decode({buffer.data(), *whole});
    if (!message || message->has_answer()) return false;
    if (!message->has_caller()) {
      *message->mutable_answer() = answer_();
      const std::string reply = codec_.Encode(*message);
      send(fd, reply.data(), reply.size(), MSG_NOSIGNAL);
      return false;
    }
    side.caller = message->caller();
  }
  side.greeted = true;
  epoll_ctl(poller_.get(), EPOLL_CTL_DEL, fd, nullptr);
  Place(fd);
  return true;
}

void Front::Place(int fd) {
  Side& near = sides_.at(fd);
  if (server_) {
    std::unique_lock lock(callers_mutex_);
    callers_.erase(near.peer);
    if (!near.caller.empty()) callers_[near.peer] = near.caller;
    lock.unlock();
    server_(near.socket.Release());
    sides_.erase(fd);
  } else if (leader_) {
    Fd far(socket(leader_->socket.ss_family, kStreamSocket, 0));
    TurnOn(far.get(), IPPROTO_TCP, TCP_NODELAY);
    if (connect(far.get(), SocketOf(*leader_), sizeof leader_->socket) != 0 && errno != EINPROGRESS)
      return Drop(fd);
    near.other = far.get();
    near.held_until = kNever;
    store::PeerMessage preface;
    preface.set_caller(near.caller.empty() ? IpOf(near.peer) : near.caller);
    sides_[near.other] = {.socket = std::move(far),
                          .other = fd,
                          .unwritten = names_callers_ ? codec_.Encode(preface) : ""};
    for (const int each : {fd, near.other}) Watch(each, EPOLL_CTL_ADD);
  }
}

// A side is read only while the other has nothing left to write.
void Front::Watch(int fd, int operation) {
  const Side& side = sides_.at(fd);
  epoll_event event{.events = (sides_.at(side.other).unwritten.empty() ? EPOLLIN : 0U) |
                              (side.unwritten.empty() ? 0U : EPOLLOUT),
                    .data = {.fd = fd}};
  epoll_ctl(poller_.get(), operation, fd, &event);
}

// Returns false once the connection has ended.
bool Front::Move(int fd, uint32_t events) {
  Side& side = sides_.at(fd);
  Side& other = sides_.at(side.other);
  const auto waiting = [&] { return std::pair(side.unwritten.empty(), other.unwritten.empty()); };
  const auto before = waiting();
  if (other.unwritten.empty()) {
    std::array<char, 64 * kKiB> buffer;
    const ssize_t size = recv(fd, buffer.data(), buffer.size(), 0);
    if (size == 0 || (size < 0 && errno != EAGAIN)) return false;
    if (size > 0) other.unwritten.assign(buffer.data(), size);
  } else if ((events & (EPOLLERR | EPOLLHUP)) != 0) {
    return false;
  }
  for (Side* to : {&side, &other}) {
    if (to->unwritten.empty()) continue;
    const ssize_t size =
        send(to->socket.get(), to->unwritten.data(), to->unwritten.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) return false;
    if (size > 0) to->unwritten.erase(0, size);
  }
  if (waiting() != before) {
    for (const int each : {fd, side.other}) Watch(each, EPOLL_CTL_MOD);
  }
  return true;
}

void Front::Drop(int fd) {
  sides_.erase(sides_.at(fd).other);
  sides_.erase(fd);
}

}  // namespace weir::cluster
