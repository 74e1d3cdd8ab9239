#include "tests/harness/proxy.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "tests/harness/sockets.h"

namespace weir::test {

Proxy::Proxy(const std::string& target) {
  auto [listener, port] = Listen();
  listener_ = std::move(listener);
  address_ = "127.0.0.1:" + std::to_string(port);
  thread_ =
      std::jthread([this, to = PortOf(target)](const std::stop_token& stop) { Serve(stop, to); });
}

void Proxy::CutAt(Way way, std::string text) {
  const std::lock_guard lock(mutex_);
  cut_at_.emplace(way, std::move(text));
}

void Proxy::HangUp() {
  const std::lock_guard lock(mutex_);
  pairs_.clear();
}

// Returns false once either end has closed.
bool Proxy::Relay(End& from, const End& to, Way way) {
  const Link link = link_;
  if (link == Link::kCut || (link == Link::kNoReplies && way == Way::kReply)) return true;
  std::array<char, 65536> buffer;
  const size_t most = link == Link::kSlow ? 5'000 : buffer.size();
  const ssize_t size = recv(from.socket.get(), buffer.data(), most, MSG_PEEK | MSG_DONTWAIT);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  const std::string* text = cut_at_ && cut_at_->first == way ? &cut_at_->second : nullptr;
  if (text != nullptr &&
      (from.last + std::string(buffer.data(), size)).find(*text) != std::string::npos) {
    cut_at_.reset();
    link_ = Link::kCut;
    return true;
  }
  const ssize_t sent = send(to.socket.get(), buffer.data(), size, MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent < 0) return errno == EAGAIN;
  const size_t kept = text != nullptr ? text->size() : 0;
  from.last.append(buffer.data(), kept > 0 ? sent : 0);
  from.last.erase(0, from.last.size() - std::min(from.last.size(), kept));
  return recv(from.socket.get(), buffer.data(), sent, 0) == sent;
}

void Proxy::Serve(const std::stop_token& stop, int target_port) {
  while (!stop.stop_requested()) {
    const Link link = link_;
    std::vector<pollfd> fds;
    std::unique_lock lock(mutex_);
    if (link != Link::kCut) fds.push_back({listener_.get(), POLLIN, 0});
    for (const auto& [caller, target] : pairs_) {
      if (link != Link::kCut) fds.push_back({caller.socket.get(), POLLIN, 0});
      if (link == Link::kWhole || link == Link::kSlow)
        fds.push_back({target.socket.get(), POLLIN, 0});
    }
    lock.unlock();
    if (link == Link::kSlow) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    poll(fds.data(), fds.size(), /*timeout=*/10);

    if (IsCut()) continue;
    lock.lock();
    while (Fd caller{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      if (Fd target = Connect(target_port))
        pairs_.emplace_back(End{std::move(caller)}, End{std::move(target)});
    }
    std::erase_if(pairs_, [&](auto& pair) {
      return !Relay(pair.first, pair.second, Way::kRequest) ||
             !Relay(pair.second, pair.first, Way::kReply);
    });
  }
}

}  // namespace weir::test
