#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/callback_token.h"
#include "common/clock.h"

struct evp_cipher_ctx_st;

namespace weir::core {

// Makes and checks the tokens in callback URLs and output URLs, from the store's secret. A token
// starts with its job, encrypted, and has a MAC under a key of that job's own. workers.proto gives
// the layout. It is cheap to make one of these, and only one thread may use it at a time.
class UrlTokens {
 public:
  // A data folder that is rolled back by hand uses ids again, so an id alone names no job.
  struct Owner {
    bool operator==(const Owner&) const = default;

    uint64_t job_id = 0;
    Time first_submitted_at;
  };
  struct Callback {
    Owner owner;
    std::string name;
    std::string nonce;
  };
  struct Output {
    Owner owner;
    WallTime expires_at;
  };

  static std::string NewSecret();
  explicit UrlTokens(std::string_view secret);

  // For Grant.callback_key.
  std::array<char, kCallbackKeyBytes> CallbackKey(const Owner& owner) const;
  std::string OutputToken(const Output& output) const;

  // Nothing if the token is not this store's. They don't check that it is unused or unexpired.
  std::optional<Callback> ReadCallback(std::string_view token) const;
  std::optional<Output> ReadOutput(std::string_view token) const;

 private:
  using Cipher = std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)>;

  std::array<char, kCallbackKeyBytes> KeyOf(const Owner& owner, const Cipher& for_use) const;
  std::optional<Callback> Read(std::string_view token, const Cipher& for_use) const;

  Cipher hide_;
  Cipher reveal_;
  Cipher callback_keys_;
  Cipher output_keys_;
};

}  // namespace weir::core
