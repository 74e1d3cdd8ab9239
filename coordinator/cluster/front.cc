#include "coordinator/cluster/front.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <array>
#include <vector>

#include "common/limits.h"
#include "common/status.h"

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

}  // namespace

absl::StatusOr<std::unique_ptr<Front>> Front::Listen(const ListenAddress& address) {
  std::unique_ptr<Front> front(new Front());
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
  front->thread_ = std::jthread(std::bind_front(&Front::Run, front.get()));
  return front;
}

Front::~Front() = default;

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
  for (const auto& [fd, side] : sides_) held.push_back(fd);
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
      if (sides_.contains(fd) && sides_.at(fd).other >= 0 && !Move(fd, events[i].events)) Drop(fd);
    }
    if (const Time now = SteadyNow(); now >= swept_at + kTick) {
      swept_at = now;
      std::erase_if(sides_, [&](const auto& entry) { return entry.second.held_until < now; });
      Accept();  // It may have run out of files before.
    }
  }
}

void Front::Accept() {
  for (int fd = 0;
       (fd = accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
    TurnOn(fd, IPPROTO_TCP, TCP_NODELAY);
    sides_[fd] = {.socket = Fd(fd), .held_until = SteadyNow() + kHoldConnection};
    Place(fd);
  }
}

void Front::Place(int fd) {
  Side& near = sides_.at(fd);
  if (server_) {
    server_(near.socket.Release());
    sides_.erase(fd);
  } else if (leader_) {
    Fd far(socket(leader_->socket.ss_family, kStreamSocket, 0));
    TurnOn(far.get(), IPPROTO_TCP, TCP_NODELAY);
    if (connect(far.get(), SocketOf(*leader_), sizeof leader_->socket) != 0 && errno != EINPROGRESS)
      return Drop(fd);
    near.other = far.get();
    near.held_until = kNever;
    sides_[near.other] = {.socket = std::move(far), .other = fd};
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
