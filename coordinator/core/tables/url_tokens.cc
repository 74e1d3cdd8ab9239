#include "coordinator/core/tables/url_tokens.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "absl/strings/escaping.h"
#include "common/sha256.h"
#include "common/status.h"
#include "coordinator/core/tables/disk.h"

namespace weir::core {
namespace {

constexpr size_t kUrlSecretBytes = 32;
constexpr size_t kAesBlockBytes = 16;
constexpr size_t kTokenMacBytes = 16;
constexpr size_t kTokenHeadBytes = kAesBlockBytes + kCallbackNonceBytes + kTokenMacBytes;

const unsigned char* AsUnsigned(const char* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

// AES on a single block is a keyed permutation. It serves to derive keys too, as it costs a grant
// far less than an HMAC would.
auto NewBlockCipher(std::string_view secret, std::string_view purpose, bool encrypts) {
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher(EVP_CIPHER_CTX_new(),
                                                                    EVP_CIPHER_CTX_free);
  const Sha256::Sum key = Sha256().Add(secret).Add(purpose).Finish();
  WEIR_CHECK(EVP_CipherInit_ex(cipher.get(), EVP_aes_256_ecb(), nullptr, AsUnsigned(key.data()),
                               nullptr, encrypts ? 1 : 0) == 1);
  EVP_CIPHER_CTX_set_padding(cipher.get(), 0);
  return cipher;
}

void CipherBlock(EVP_CIPHER_CTX* cipher, const char* in, char* out) {
  int size = 0;
  WEIR_CHECK(EVP_CipherUpdate(cipher, reinterpret_cast<unsigned char*>(out), &size, AsUnsigned(in),
                              kAesBlockBytes) == 1);
}

}  // namespace

std::string UrlTokens::NewSecret() {
  std::array<unsigned char, kUrlSecretBytes> bytes{};
  WEIR_CHECK(RAND_bytes(bytes.data(), bytes.size()) == 1);
  return {bytes.begin(), bytes.end()};
}

UrlTokens::UrlTokens(std::string_view secret)
    : hide_(NewBlockCipher(secret, "owner", /*encrypts=*/true)),
      reveal_(NewBlockCipher(secret, "owner", /*encrypts=*/false)),
      callback_keys_(NewBlockCipher(secret, "callback", /*encrypts=*/true)),
      output_keys_(NewBlockCipher(secret, "output", /*encrypts=*/true)) {}

std::array<char, kCallbackKeyBytes> UrlTokens::CallbackKey(const Owner& owner) const {
  return KeyOf(owner, callback_keys_);
}

// It has the layout of a callback's, with the time as its nonce and no name.
std::string UrlTokens::OutputToken(const Output& output) const {
  const auto key = KeyOf(output.owner, output_keys_);
  std::string nonce = NumberRow(output.expires_at.time_since_epoch().count());
  nonce.resize(kCallbackNonceBytes);
  return CallbackToken({key.data(), key.size()}, nonce, "");
}

std::optional<UrlTokens::Callback> UrlTokens::ReadCallback(std::string_view token) const {
  return Read(token, callback_keys_);
}

std::optional<UrlTokens::Output> UrlTokens::ReadOutput(std::string_view token) const {
  const std::optional<Callback> read = Read(token, output_keys_);
  if (!read) return std::nullopt;
  return Output{read->owner, WallTime(Duration(NumberOf(read->nonce)))};
}

std::array<char, kCallbackKeyBytes> UrlTokens::KeyOf(const Owner& owner,
                                                     const Cipher& for_use) const {
  const std::array<uint64_t, 2> block = {htobe64(owner.job_id),
                                         htobe64(ToMicros(owner.first_submitted_at))};
  const auto* plain = reinterpret_cast<const char*>(block.data());
  std::array<char, kCallbackKeyBytes> key{};
  CipherBlock(hide_.get(), plain, key.data());
  CipherBlock(for_use.get(), plain, &key[kAesBlockBytes]);
  return key;
}

std::optional<UrlTokens::Callback> UrlTokens::Read(std::string_view token,
                                                   const Cipher& for_use) const {
  std::string bytes;
  if (!absl::WebSafeBase64Unescape(std::string(token), &bytes) || bytes.size() < kTokenHeadBytes)
    return std::nullopt;
  std::string plain(kAesBlockBytes, '\0');
  CipherBlock(reveal_.get(), bytes.data(), plain.data());
  const auto micros = static_cast<int64_t>(NumberOf(plain.substr(sizeof(uint64_t))));
  Callback callback{.owner = {NumberOf(plain), TimeFromMicros(micros)},
                    .name = bytes.substr(kTokenHeadBytes),
                    .nonce = bytes.substr(kAesBlockBytes, kCallbackNonceBytes)};
  const auto key = KeyOf(callback.owner, for_use);
  const std::string right = CallbackToken({key.data(), key.size()}, callback.nonce, callback.name);
  if (right.size() != token.size() || CRYPTO_memcmp(right.data(), token.data(), right.size()) != 0)
    return std::nullopt;
  return callback;
}

}  // namespace weir::core
