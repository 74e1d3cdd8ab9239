#include "coordinator/api/keys.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::api {
namespace {

// In the order of their bits.
constexpr std::array<std::string_view, 5> kNames = {"submit", "work", "read", "declare", "admin"};

Sha256::Sum Hash(std::string_view key) {
  thread_local Sha256 sha;
  return sha.Add(key).Finish();
}

constexpr const char* kForm =
    "write ROLE[,ROLE...]:KEY with no spaces, where a role is submit, work, read, declare or "
    "admin; it may "
    "go "
    "on with :name=NAME, :tenants=A,B, :types=A,B and :pools=A,B";

absl::StatusOr<Sha256::Sum> HashOfPlain(const std::string& key) {
  // Anything else is more likely a quote, a variable or a second entry than part of a key.
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("-._~+/=").find(c) != std::string_view::npos;
  };
  if (key.size() >= kMinApiKeyBytes && key.size() <= kMaxApiKeyBytes &&
      std::ranges::all_of(key, allowed)) {
    return Hash(key);
  }
  return Invalid(
      "a key must be {} to {} letters, digits or -._~+/=, with no quotes, and a space before the "
      "next "
      "entry or a comment; make one with `weir key new`",
      kMinApiKeyBytes, kMaxApiKeyBytes);
}

absl::StatusOr<Sha256::Sum> HashIn(const std::string& hex) {
  Sha256::Sum sum;
  if (hex.size() != 2 * sum.size() || !std::ranges::all_of(hex, absl::ascii_isxdigit)) {
    return Invalid("sha256: must be followed by the key's hash, as {} hex digits", 2 * sum.size());
  }
  absl::HexStringToBytes(hex).copy(sum.data(), sum.size());
  return sum;
}

// Null unless it is that of a list.
google::protobuf::RepeatedPtrField<std::string>* ListOf(const std::string& field, v1::ApiKey& key) {
  if (field == "tenants") return key.mutable_confinement()->mutable_tenants();
  if (field == "types") return key.mutable_confinement()->mutable_types();
  return field == "pools" ? key.mutable_confinement()->mutable_pools() : nullptr;
}

std::string FieldOf(const std::string& part) {
  return part.find('=') == std::string::npos
             ? ""
             : absl::AsciiStrToLower(part.substr(0, part.find('=')));
}

// It would otherwise be taken for a key that is not confined.
bool IsField(const std::string& part) {
  v1::ApiKey unused;
  return FieldOf(part) == "name" || ListOf(FieldOf(part), unused) != nullptr;
}

absl::Status CheckValue(const std::string& field, const std::string& value) {
  if (field == "types" || field == "pools") {
    if (CheckName(value).ok()) return absl::OkStatus();
    return Invalid("{}: each must be 1 to {} letters, digits, '_', '-' or '.'", field,
                   kMaxNameBytes);
  }
  if (!value.empty() && CheckText(value, kMaxNameBytes).ok() && Escape(value) == value &&
      value.find_first_of(" ,;=#$*\"'") == std::string::npos) {
    return absl::OkStatus();
  }
  return Invalid("{}: must be 1 to {} bytes, with no space and none of ,:;=#$*\"'", field,
                 kMaxNameBytes);
}

absl::Status ReadField(const std::string& part, v1::ApiKey& key) {
  const std::string field = FieldOf(part);
  if (!IsField(part)) {
    return Invalid(
        "after the key may come only name=, tenants=, types= and pools=; put a space before the "
        "next "
        "entry");
  }
  const std::string value = part.substr(field.size() + 1);
  auto* list = ListOf(field, key);
  if (list == nullptr ? !key.name().empty() : !list->empty())
    return Invalid("{}: is given twice", field);
  if (list == nullptr) {
    key.set_name(value);
    return CheckValue(field, value);
  }
  const std::set<std::string> values = absl::StrSplit(value, ',');
  if (values.size() > kMaxConfinedTo) return Invalid("{}: the most is {}", field, kMaxConfinedTo);
  for (const std::string& each : values) WEIR_RETURN_IF_ERROR(CheckValue(field, each));
  list->Add(values.begin(), values.end());
  return absl::OkStatus();
}

}  // namespace

std::optional<Roles> RolesIn(const std::string& names) {
  Roles roles = 0;
  for (const auto name : absl::StrSplit(names, ',')) {
    const auto* found = std::ranges::find(kNames, absl::AsciiStrToLower(name));
    if (found == kNames.end()) return std::nullopt;
    roles |= 1U << (found - kNames.begin());
  }
  return roles;
}

std::string NamesOf(Roles roles) {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kNames.size(); ++i) {
    if ((roles >> i & 1) != 0) names.push_back(kNames[i]);
  }
  return fmt::format("{}", fmt::join(names, " or "));
}

absl::Status Keys::Add(std::string_view text, const std::string& source) {
  bool any = false;
  const std::string file = std::filesystem::path(source).filename();
  const std::vector<std::string> lines = absl::StrSplit(WithPlainLineEnds(WithoutBom(text)), '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string where = fmt::format("{}:{}", source, i + 1);
    const std::string line(absl::StripAsciiWhitespace(lines[i]));
    if (line.find('\0') != std::string::npos) return Invalid("{}: save the file as UTF-8", where);
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    for (size_t j = 0; j < words.size() && !words[j].starts_with('#'); ++j) {
      const std::string place =
          fmt::format("{}:{}{}", ToUtf8(file), i + 1, j == 0 ? "" : fmt::format(".{}", j + 1));
      WEIR_RETURN_IF_ERROR(At(where, AddEntry(words[j], place)));
      any = true;
    }
  }
  if (any) return absl::OkStatus();
  return Invalid("{} has no keys; make one with `weir key new`", source);
}

absl::Status Keys::AddEntry(const std::string& entry, const std::string& place) {
  const std::vector<std::string> parts = absl::StrSplit(entry, ':');
  const std::optional<Roles> roles = RolesIn(parts[0]);
  if (!roles || parts.size() < 2 || parts[1].empty() || IsField(parts[1]))
    return Invalid("{}", kForm);
  const bool hashed = parts.size() > 2 && absl::EqualsIgnoreCase(parts[1], "sha256");
  WEIR_ASSIGN_OR_RETURN(const Sha256::Sum hash, hashed ? HashIn(parts[2]) : HashOfPlain(parts[1]));
  const auto key = std::make_shared<v1::ApiKey>();
  for (size_t i = hashed ? 3 : 2; i < parts.size(); ++i)
    WEIR_RETURN_IF_ERROR(ReadField(parts[i], *key));
  if (key->name().empty()) key->set_name(place);

  if (entries_.size() == kMaxApiKeys) return Invalid("over the limit of {} keys", kMaxApiKeys);
  Access& access = entries_.try_emplace(hash, Access{0, key}).first->second;
  if (access.key->confinement().SerializeAsString() != key->confinement().SerializeAsString()) {
    return Invalid("an earlier entry has the same key, and confines it in another way");
  }
  access.roles |= *roles;
  return absl::OkStatus();
}

Access Keys::Find(std::string_view key) const {
  const auto found = entries_.find(Hash(key));
  return found == entries_.end() ? Access() : found->second;
}

std::string HashedKey(std::string_view key) {
  const Sha256::Sum sum = Hash(key);
  return "sha256:" + absl::BytesToHexString({sum.data(), sum.size()});
}

std::string KeyIn(const std::string& authorization, const std::string& x_api_key) {
  constexpr const char* kScheme = "bearer ";
  // A proxy in front may put a token of its own into Authorization.
  if (!x_api_key.empty() || !absl::StartsWithIgnoreCase(authorization, kScheme)) return x_api_key;
  return std::string(
      absl::StripAsciiWhitespace(authorization.substr(std::string_view(kScheme).size())));
}

}  // namespace weir::api
