#include "coordinator/api/keys.h"

#include <fmt/ranges.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/limits.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::api {
namespace {

// In the order of their bits.
constexpr std::array<std::string_view, 4> kNames = {"submit", "work", "read", "admin"};

Sha256::Sum Hash(std::string_view key) {
  thread_local Sha256 sha;
  return sha.Add(key).Finish();
}

}  // namespace

std::string NamesOf(Roles roles) {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kNames.size(); ++i) {
    if ((roles >> i & 1) != 0) names.push_back(kNames[i]);
  }
  return fmt::format("{}", fmt::join(names, " or "));
}

absl::Status Keys::Add(std::string_view text, const std::string& source) {
  const size_t before = entries_.size();
  const std::vector<std::string> lines = absl::StrSplit(WithPlainLineEnds(WithoutBom(text)), '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string where = fmt::format("{}:{}", source, i + 1);
    const std::string line(absl::StripAsciiWhitespace(lines[i]));
    if (line.find('\0') != std::string::npos) return Invalid("{}: save the file as UTF-8", where);
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    for (const std::string& word : words) {
      if (word.starts_with('#')) break;
      WEIR_RETURN_IF_ERROR(At(where, AddOne(word)));
    }
  }
  if (entries_.size() > before) return absl::OkStatus();
  return Invalid("{} has no keys; write ROLE:KEY, such as admin:$(openssl rand -hex 24)", source);
}

absl::Status Keys::AddOne(const std::string& word) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(word, absl::MaxSplits(':', 1));
  const auto& [names, key] = sides;
  Roles roles = 0;
  for (const auto name : absl::StrSplit(names, ',')) {
    const auto* found = std::ranges::find(kNames, absl::AsciiStrToLower(name));
    if (found == kNames.end() || key.empty()) {
      return Invalid(
          "write ROLE[,ROLE...]:KEY with no spaces, where a role is submit, work, read or admin");
    }
    roles |= 1U << (found - kNames.begin());
  }
  // Anything else is more likely a quote, a variable or a second entry than part of a key.
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("-._~+/=").find(c) != std::string_view::npos;
  };
  if (key.size() < kMinApiKeyBytes || key.size() > kMaxApiKeyBytes ||
      !std::ranges::all_of(key, allowed)) {
    return Invalid(
        "a key must be {} to {} letters, digits or -._~+/=, with no quotes, and a space before "
        "whatever follows; make one with `openssl rand -hex 24`",
        kMinApiKeyBytes, kMaxApiKeyBytes);
  }
  if (entries_.size() == kMaxApiKeys) return Invalid("over the limit of {} keys", kMaxApiKeys);
  entries_.push_back({Hash(key), roles});
  return absl::OkStatus();
}

Roles Keys::RolesOf(std::string_view key) const {
  const Sha256::Sum hash = Hash(key);
  Roles roles = 0;
  for (const Entry& entry : entries_) {
    roles |= entry.roles *
             static_cast<Roles>(CRYPTO_memcmp(hash.data(), entry.hash.data(), hash.size()) == 0);
  }
  return roles;
}

std::string KeyIn(const std::string& authorization, const std::string& x_api_key) {
  constexpr const char* kScheme = "bearer ";
  // A proxy in front may put a token of its own into Authorization.
  if (!x_api_key.empty() || !absl::StartsWithIgnoreCase(authorization, kScheme)) return x_api_key;
  return std::string(
      absl::StripAsciiWhitespace(authorization.substr(std::string_view(kScheme).size())));
}

}  // namespace weir::api
