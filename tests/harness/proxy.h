#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "common/fd.h"

namespace weir::test {

// A link to a port on loopback that can be cut. As on a real network, a cut closes nothing: bytes
// just stop arriving until it is mended.
class Proxy {
 public:
  enum class Link : uint8_t { kWhole, kCut, kNoReplies, kSlow };  // The last is 4 Mbit/s.
  enum class Way : uint8_t { kRequest, kReply };

  // `target` is "127.0.0.1:PORT".
  explicit Proxy(const std::string& target);

  const std::string& address() const { return address_; }
  void Set(Link link) { link_ = link; }
  // Cuts the link once, just before `text` would have passed.
  void CutAt(Way way, std::string text);
  bool IsCut() const { return link_ == Link::kCut; }
  // Closes every connection, as the death of the target would.
  void HangUp();

 private:
  struct End {
    Fd socket;
    std::string last;  // What it has just sent, in case the text has begun there.
  };

  void Serve(const std::stop_token& stop, int target_port);
  bool Relay(End& from, const End& to, Way way);

  std::string address_;
  Fd listener_;
  std::atomic<Link> link_ = Link::kWhole;
  std::mutex mutex_;
  std::optional<std::pair<Way, std::string>> cut_at_;
  std::vector<std::pair<End, End>> pairs_;  // The caller's, and the target's.
  std::jthread thread_;
};

}  // namespace weir::test
