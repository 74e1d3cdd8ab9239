#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "weir/store/journal.pb.h"

namespace weir::cluster {

// Frames the messages between replicas, and signs them with the cluster's secret. A frame is a
// byte that begins neither HTTP/2 nor TLS, two bytes of length, an HMAC and a PeerMessage.
// Thread-safe.
class PeerCodec {
 public:
  static constexpr size_t kMaxFrameBytes = 16'384;

  static bool BeginsFrame(char first);
  // The size of the frame that `bytes` begin with, if they have all of it.
  static std::optional<size_t> FrameSize(std::string_view bytes);

  void SetSecret(const std::string& secret);
  // Both give nothing until it has the secret.
  std::string Encode(const store::PeerMessage& message) const;
  std::optional<store::PeerMessage> Decode(std::string_view frame) const;

 private:
  std::string Sign(std::string_view bytes) const;

  mutable std::mutex mutex_;
  std::string secret_;
};

}  // namespace weir::cluster
