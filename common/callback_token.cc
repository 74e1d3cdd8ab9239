#include "common/callback_token.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>

#include "absl/strings/escaping.h"
#include "common/status.h"

namespace weir {

std::string CallbackToken(std::string_view key, std::string_view nonce, std::string_view name) {
  constexpr size_t kPublicBytes = 16;
  constexpr size_t kMacBytes = 16;
  const std::string_view secret = key.substr(kPublicBytes);
  const std::string text = std::string(nonce).append(name);
  std::array<unsigned char, EVP_MAX_MD_SIZE> mac{};
  WEIR_CHECK(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
                  reinterpret_cast<const unsigned char*>(text.data()), text.size(), mac.data(),
                  nullptr) != nullptr);
  std::string token(key.substr(0, kPublicBytes));
  token.append(nonce).append(mac.begin(), mac.begin() + kMacBytes).append(name);
  return absl::WebSafeBase64Escape(token);
}

std::string NewCallbackToken(std::string_view key, std::string_view name) {
  std::array<unsigned char, kCallbackNonceBytes> nonce{};
  WEIR_CHECK(RAND_bytes(nonce.data(), nonce.size()) == 1);
  return CallbackToken(key, std::string(nonce.begin(), nonce.end()), name);
}

}  // namespace weir
