#include "common/sha256.h"

#include <openssl/evp.h>

#include "common/status.h"

namespace weir {
namespace {

void Start(EVP_MD_CTX* context) {
  // Fetched once: OpenSSL's implicit lookup costs more than hashing a small payload.
  static const EVP_MD* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  WEIR_CHECK(EVP_DigestInit_ex(context, algorithm, nullptr) == 1);
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) { Start(context_.get()); }

Sha256& Sha256::Add(std::string_view bytes) {
  WEIR_CHECK(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

Sha256::Sum Sha256::Finish() {
  Sum sum;
  auto* out = reinterpret_cast<unsigned char*>(sum.data());
  WEIR_CHECK(EVP_DigestFinal_ex(context_.get(), out, nullptr) == 1);
  Start(context_.get());
  return sum;
}

std::string Sha256::Digest() {
  const Sum sum = Finish();
  return {sum.begin(), sum.end()};
}

}  // namespace weir
