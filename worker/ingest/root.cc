#include "worker/ingest/root.h"

#include <filesystem>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"
#include "worker/ingest/file_job.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

std::string WithoutDots(const std::string& folder) {
  std::error_code ignored;
  fs::path path;
  for (const fs::path& name : fs::absolute(folder, ignored)) {
    if (name == "..") {
      path = fs::canonical(path / name, ignored);
    } else if (!name.empty() && name != ".") {
      path /= name;
    }
  }
  return path;
}

// A note is this, and then the length of the key's root.
std::string ViaPrefix(const std::string& path) {
  const Sha256::Sum sum = Sha256().Add(path).Finish();
  return absl::BytesToHexString({sum.data(), 8}) + ":";
}

}  // namespace

absl::StatusOr<Root> Root::Open(const std::string& folder) {
  Root root;
  std::error_code error;
  root.key_root_ = fs::canonical(folder, error);
  if (!error && !fs::is_directory(root.key_root_, error))
    error.assign(ENOTDIR, std::generic_category());
  if (error) return SystemError("cannot watch " + Quote(folder), error.value());
  if (!IsUtf8(root.key_root_))
    return Invalid("cannot watch {}: its own path must be UTF-8", Quote(root.key_root_));
  root.path_ = WithoutDots(folder);
  if (!IsUtf8(root.path_)) root.path_ = root.key_root_;
  root.linked_ = root.path_ != root.key_root_;
  return root;
}

absl::StatusOr<bool> Root::Recall(const Client& client, const std::string& type) {
  if (!linked_) return false;
  const std::string prefix = ViaPrefix(path_);
  const std::string target = WholePath(key_root_, "");
  std::optional<std::string> noted;
  bool target_has_keys = false;
  bool target_is_taken = false;
  const auto look = [&](const v1::ListKeysResponse::Key& key) {
    const std::string via = FileVersion::Parse(key.version()).via;
    if (size_t size = 0;
        via.starts_with(prefix) && absl::SimpleAtoi(via.substr(prefix.size()), &size)) {
      noted = key.key().substr(0, size);
    }
    if (key.key().starts_with(target)) (via.empty() ? target_has_keys : target_is_taken) = true;
  };
  WEIR_RETURN_IF_ERROR(client.ListKeys(type, "", look));
  std::error_code ignored;
  // A symlink further up is mostly a fixture of one host, which workers on others would not have.
  const bool own_name = target_is_taken || (!target_has_keys && fs::is_symlink(path_, ignored));
  key_root_ = noted.value_or(own_name ? path_ : key_root_);
  return !noted;
}

std::string Root::via() const {
  return linked_ ? ViaPrefix(path_) + std::to_string(key_root_.size()) : "";
}

}  // namespace weir
