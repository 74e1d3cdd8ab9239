#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "common/sha256.h"
#include "weir/v1/admin.pb.h"

namespace weir::api {

// A set of roles.
using Roles = unsigned;
inline constexpr Roles kSubmit = 1;
inline constexpr Roles kWork = 2;
inline constexpr Roles kRead = 4;
inline constexpr Roles kDeclare = 8;
inline constexpr Roles kAdmin = 16;  // May do everything.

// Reads "submit,read".
std::optional<Roles> RolesIn(const std::string& names);
// "submit or admin".
std::string NamesOf(Roles roles);

// What a key may do.
struct Access {
  Roles roles = 0;
  std::shared_ptr<const v1::ApiKey> key;  // Null if the coordinator has none.
};

// The API keys that a coordinator accepts. It keeps only their hashes.
class Keys {
 public:
  // Adds at least one entry, "ROLE[,ROLE...]:KEY[:FIELD=VALUE[,VALUE...]...]", in which KEY may be
  // what HashedKey returns. White space separates them, and a word that starts with "#" starts a
  // comment. An error names `source` and the line, and never quotes the text.
  absl::Status Add(std::string_view text, const std::string& source);
  // `place` names a key whose entry has no name.
  absl::Status AddEntry(const std::string& entry, const std::string& place);

  bool empty() const { return entries_.empty(); }
  // No roles for an unknown key. Only hashes are compared, so the time that it takes tells of no
  // key.
  Access Find(std::string_view key) const;

 private:
  absl::flat_hash_map<Sha256::Sum, Access> entries_;
};

// "sha256:HEX".
std::string HashedKey(std::string_view key);

// The key in a request with these two headers, either of which may be empty.
std::string KeyIn(const std::string& authorization, const std::string& x_api_key);

}  // namespace weir::api
