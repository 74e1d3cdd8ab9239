#include "worker/fetch/body.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "common/limits.h"
#include "common/sha256.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

// The key's hash makes it unique, and the end of the URL's path makes it recognizable.
std::string FileName(const std::string& key, const std::string& url) {
  std::string hint = url.substr(0, url.find_first_of("?#"));
  hint.erase(0, hint.find_last_of("/@") + 1);
  hint.erase(0, hint.size() - std::min(hint.size(), kMaxFileHintBytes));
  std::ranges::replace_if(
      hint, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; }, '_');
  const Sha256::Sum sum = Sha256().Add(key).Finish();
  return absl::BytesToHexString({sum.data(), 12}) + (hint.empty() ? "" : "-") + hint;
}

}  // namespace

absl::Status TooBigError() {
  return Error(Code::kOutOfRange,
               "the body does not fit in a result of {} bytes; give the worker --output DIR to "
               "save bodies as files",
               kMaxResultBytes);
}

Body::Body(const std::string& folder, const v1::Grant& grant, const std::string& url)
    : folder_(folder) {
  if (folder.empty()) return;
  const std::string name = FileName(grant.job().key(), url);
  path_ = std::filesystem::path(folder) / name;
  partial_path_ = std::filesystem::path(folder) / fmt::format(".{}.{}.part", name, grant.token());
}

Body::~Body() {
  if (file_) unlink(partial_path_.c_str());
}

absl::Status Body::Open() {
  if (!file_)
    file_ = Fd(open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  return file_ ? absl::OkStatus() : SystemError("cannot write in " + folder_);
}

absl::Status Body::Add(std::string_view bytes) {
  size_ += bytes.size();
  if (folder_.empty()) {
    bytes_.append(bytes);
    return size_ <= kMaxResultBytes ? absl::OkStatus() : TooBigError();
  }
  WEIR_RETURN_IF_ERROR(Open());
  while (!bytes.empty()) {
    const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
    if (written < 0) return SystemError("cannot write " + path_);
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status Body::Finish(v1::FetchResult& result) {
  result.set_size(size_);
  if (folder_.empty()) {
    const bool text = IsUtf8(bytes_) && bytes_.find('\0') == std::string::npos;
    text ? result.set_body(std::move(bytes_)) : result.set_raw_body(std::move(bytes_));
    return absl::OkStatus();
  }
  // Synced, because the job's success will outlast a power cut.
  WEIR_RETURN_IF_ERROR(Open());
  const Fd folder(open(folder_.c_str(), O_RDONLY | O_CLOEXEC));
  if (fsync(file_.get()) != 0 || std::rename(partial_path_.c_str(), path_.c_str()) != 0 ||
      fsync(folder.get()) != 0) {
    return SystemError("cannot write " + path_);
  }
  file_ = Fd();
  result.set_file(path_);
  return absl::OkStatus();
}

bool Body::CanReuse(const v1::FetchResult& earlier) const {
  std::error_code ignored;
  return earlier.file() == path_ &&
         (path_.empty() || std::filesystem::file_size(path_, ignored) == earlier.size());
}

}  // namespace weir
