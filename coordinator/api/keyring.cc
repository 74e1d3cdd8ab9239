#include "coordinator/api/keyring.h"

#include <utility>

#include "common/status.h"
#include "coordinator/core/tables/caller.h"

namespace weir::api {

void Keyring::SetPeerKey(const std::string& key) {
  const std::lock_guard lock(mutex_);
  peer_ = Keys();
  peer_.AddEntry("admin:" + key, "a replica").IgnoreError();
}

void Keyring::Set(Keys keys) {
  const std::lock_guard lock(mutex_);
  keys_ = std::make_shared<const Keys>(std::move(keys));
}

std::shared_ptr<const Keys> Keyring::keys() const {
  const std::lock_guard lock(mutex_);
  return keys_;
}

absl::StatusOr<Access> Keyring::Authorize(std::string_view key, Roles enough) const {
  const std::shared_ptr<const Keys> known = keys();
  if (known->empty()) return Access{kAdmin};
  if (key.empty()) {
    return absl::UnauthenticatedError(
        "the coordinator needs an API key; set WEIR_API_KEY, or send it as a bearer token or in "
        "X-API-Key");
  }
  Access access = known->Find(key);
  if (access.roles == 0) {
    const std::lock_guard lock(mutex_);
    access = peer_.Find(key);
  }
  if (access.roles == 0)
    return absl::UnauthenticatedError("the coordinator does not know this API key");
  if ((access.roles & (enough | kAdmin)) != 0) return access;
  return Error(Code::kPermissionDenied, "this needs an API key with the role {}",
               NamesOf(enough | kAdmin));
}

absl::Status Keyring::Reauthorize(std::string_view key, Roles enough, const Access& first) const {
  WEIR_ASSIGN_OR_RETURN(const Access now, Authorize(key, enough));
  const auto text_of = [](const Access& access) {
    return core::Caller{access.key}.confinement().SerializeAsString();
  };
  if (now.key == first.key || text_of(now) == text_of(first)) return absl::OkStatus();
  return absl::UnavailableError("the API key's confinement has changed; connect again");
}

}  // namespace weir::api
