#include "coordinator/cluster/peer_codec.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>
#include <cstdint>

namespace weir::cluster {
namespace {

constexpr char kFrameMark = '\xFE';
constexpr size_t kFrameHeadBytes = 3;
constexpr size_t kSignatureBytes = 32;

}  // namespace

bool PeerCodec::BeginsFrame(char first) { return first == kFrameMark; }

std::optional<size_t> PeerCodec::FrameSize(std::string_view bytes) {
  if (bytes.size() < kFrameHeadBytes) return std::nullopt;
  const size_t size =
      kFrameHeadBytes + kSignatureBytes +
      (size_t{static_cast<uint8_t>(bytes[1])} << 8 | static_cast<uint8_t>(bytes[2]));
  return size <= bytes.size() ? std::optional(size) : std::nullopt;
}

void PeerCodec::SetSecret(const std::string& secret) {
  const std::lock_guard lock(mutex_);
  secret_ = secret;
}

std::string PeerCodec::Sign(std::string_view bytes) const {
  const std::lock_guard lock(mutex_);
  std::array<unsigned char, kSignatureBytes> signature{};
  if (secret_.empty() || HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                              signature.data(), nullptr) == nullptr) {
    return "";
  }
  return {signature.begin(), signature.end()};
}

std::string PeerCodec::Encode(const store::PeerMessage& message) const {
  const std::string bytes = message.SerializeAsString();
  const std::string signature = Sign(bytes);
  if (signature.empty()) return "";
  const std::string head{kFrameMark, static_cast<char>(bytes.size() >> 8),
                         static_cast<char>(bytes.size())};
  return head + signature + bytes;
}

std::optional<store::PeerMessage> PeerCodec::Decode(std::string_view frame) const {
  if (FrameSize(frame) != frame.size()) return std::nullopt;
  const std::string bytes(frame.substr(kFrameHeadBytes + kSignatureBytes));
  const std::string signature = Sign(bytes);
  store::PeerMessage message;
  if (signature.empty() ||
      CRYPTO_memcmp(signature.data(), &frame[kFrameHeadBytes], kSignatureBytes) != 0 ||
      !message.ParseFromString(bytes)) {
    return std::nullopt;
  }
  return message;
}

}  // namespace weir::cluster
