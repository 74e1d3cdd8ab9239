// The last part of a callback URL, as Grant.callback_key in workers.proto specifies it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir {

inline constexpr size_t kCallbackKeyBytes = 32;
inline constexpr size_t kCallbackNonceBytes = 12;

std::string CallbackToken(std::string_view key, std::string_view nonce, std::string_view name);
// With a random nonce.
std::string NewCallbackToken(std::string_view key, std::string_view name);

}  // namespace weir
