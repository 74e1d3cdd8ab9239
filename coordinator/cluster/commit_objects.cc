#include "coordinator/cluster/commit_objects.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/limits.h"
#include "common/sha256.h"
#include "common/status.h"
#include "coordinator/blobs/objects.h"
#include "coordinator/blobs/storage.h"

namespace weir::cluster {
namespace {

constexpr uint32_t kFirstFormatWithObjects = 3;  // Older replicas refuse its entries.
constexpr uint64_t kNoOffset = std::numeric_limits<uint64_t>::max();
// How far beats may move the head while an object is written. Any object is larger, so its entry
// ends beyond the offset in its name.
constexpr size_t kRoomForBeats = 16 * kEntryOverheadBytes;
static_assert(kRoomForBeats < kMaxEtcdValueBytes);

std::string JournalFolder(const std::string& blobs, const std::string& cluster) {
  return fmt::format("{}/journal/{}/", std::string(absl::StripSuffix(blobs, "/")), cluster);
}

std::string ObjectName(const std::string& folder, uint64_t offset) {
  return fmt::format("{}{:020}-{}", folder, offset, blobs::NewId());
}

bool HasLargeValue(const core::Changes& changes) {
  return std::ranges::any_of(changes, [](const core::Rows& rows) {
    return std::ranges::any_of(rows, [](const auto& row) {
      return row.second && row.second->size() > kMaxEtcdValueBytes;
    });
  });
}

absl::Status BucketIsSlow() {
  return Error(Code::kUnavailable, "a write takes over {}s", kBucketPatience.count());
}

}  // namespace

std::optional<store::Entry::Object> CommitObjects::Put(const core::Changes& changes,
                                                       const std::string& blobs,
                                                       const Position& head) {
  const std::string folder = blobs.empty() ? "" : JournalFolder(blobs, head.cluster());
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(folder_, folder) != folder) write_problem_ = absl::OkStatus();
    if (folder.empty()) return std::nullopt;
    folders_.try_emplace(folder);
    if (!write_problem_.ok()) return std::nullopt;
  }
  const bool is_busy = write_.valid() && write_.wait_for(Duration()) == std::future_status::timeout;
  if (is_busy || head.format() < kFirstFormatWithObjects || !HasLargeValue(changes))
    return std::nullopt;

  const auto commit = std::make_shared<const std::string>(Serialized(changes));
  store::Entry::Object object;
  object.set_offset(head.offset() + kRoomForBeats);
  object.set_name(ObjectName(folder, object.offset()));
  object.set_size(commit->size());
  write_ = std::async(std::launch::async, [this, folder, object, commit] {
    absl::Status status = Write(object.name(), *commit);
    NoteObject(folder, object.offset());
    return status;
  });
  object.set_sha256(Sha256().Add(*commit).Digest());
  const absl::Status status =
      write_.wait_for(kBucketPatience) == std::future_status::ready ? write_.get() : BucketIsSlow();
  if (status.ok()) return object;
  const std::lock_guard lock(mutex_);
  write_problem_ = status;
  folders_[folder].time = SteadyNow() + kTryBucketEvery;
  return std::nullopt;
}

absl::Status CommitObjects::Fetch(std::vector<std::string>& entries) {
  absl::Status status;
  size_t ready = 0;
  for (size_t bytes = 0; ready < entries.size() && bytes < kMaxJournalReadBytes; ++ready) {
    std::string& serialized = entries[ready];
    if (store::Entry entry; serialized.size() < kMaxEtcdValueBytes &&
                            entry.ParseFromString(serialized) && entry.has_object()) {
      const std::string& name = entry.object().name();
      NoteObject(name.substr(0, name.rfind('/') + 1), entry.object().offset());
      absl::StatusOr<std::string> part = Read(entry.object());
      if (!part.ok()) {
        if (ready > 0) break;
        status = Error(Code::kUnavailable, "cannot read entry {} from the bucket, at {}: {}",
                       entry.position().index(), name, MessageOf(part.status()));
        break;
      }
      entry.set_part(*std::move(part));
      entry.clear_object();
      serialized = entry.SerializeAsString();
    }
    bytes += serialized.size();
  }
  entries.resize(ready);
  const std::lock_guard lock(mutex_);
  return read_problem_ = status;
}

void CommitObjects::Sweep(uint64_t trimmed_offset) {
  std::unique_lock lock(mutex_);
  for (const auto& [folder, due] : std::map(folders_)) {
    const bool has_failed = folder == folder_ && !write_problem_.ok();
    if (SteadyNow() < due.time && (has_failed || trimmed_offset < due.offset)) continue;
    folders_[folder] = {kNoOffset, SteadyNow() + kListBucketEvery};
    lock.unlock();
    absl::Status status = has_failed ? Probe(folder) : absl::OkStatus();
    const absl::StatusOr<uint64_t> left = DeleteUpTo(folder, trimmed_offset);
    status.Update(left.status());
    lock.lock();
    Due& next = folders_[folder];
    next.offset = std::min(next.offset, left.value_or(kNoOffset));
    if (!status.ok()) next.time = SteadyNow() + kTryBucketEvery;
    if (folder == folder_) {
      // What can't be deleted must not pile up, so that too stops the writes.
      if (has_failed || !status.ok()) write_problem_ = status;
    } else if (status.ok() && next.offset == kNoOffset) {
      folders_.erase(folder);
    }
  }
}

absl::Status CommitObjects::DeleteAll(const std::string& blobs, const std::string& cluster) {
  const std::string folder = JournalFolder(blobs, cluster);
  return At(folder, DeleteUpTo(folder, kNoOffset).status());
}

absl::Status CommitObjects::write_problem() const {
  const std::lock_guard lock(mutex_);
  return At("large values go through etcd, since the journal can't use " + folder_, write_problem_);
}

absl::Status CommitObjects::read_problem() const {
  const std::lock_guard lock(mutex_);
  return read_problem_;
}

// The request's URL is what goes after the object's.
absl::StatusOr<blobs::AwsResponse> CommitObjects::Send(const std::string& name,
                                                       blobs::AwsRequest request) {
  const blobs::ObjectCalls calls(s3_, name);
  request.url = calls.Url(request.url);
  request.patience = kBucketPatience;
  return request.method == "DELETE" ? calls.Send(request, {"NoSuchKey"}) : calls.Send(request);
}

absl::Status CommitObjects::Write(const std::string& name, const std::string& bytes) {
  return Send(name, {"PUT", "", {"Content-Type: application/octet-stream"}, bytes}).status();
}

absl::StatusOr<std::string> CommitObjects::Read(const store::Entry::Object& object) {
  WEIR_ASSIGN_OR_RETURN(blobs::AwsResponse response,
                        Send(object.name(), {.method = "GET", .most_bytes = object.size()}));
  if (Sha256().Add(response.body).Digest() == object.sha256()) return std::move(response.body);
  return absl::DataLossError("it does not match its digest");
}

// So that no commit has to wait to find out that the bucket is still down.
absl::Status CommitObjects::Probe(const std::string& folder) {
  const Time began = SteadyNow();
  WEIR_RETURN_IF_ERROR(Write(ObjectName(folder, 0), std::string(kMaxEtcdValueBytes, '\0')));
  return SteadyNow() < began + kBucketPatience ? absl::OkStatus() : BucketIsSlow();
}

// Returns the lowest offset that is left.
absl::StatusOr<uint64_t> CommitObjects::DeleteUpTo(const std::string& folder, uint64_t offset) {
  const blobs::ObjectCalls calls(s3_, folder);
  const std::string query = "?list-type=2&max-keys=200&prefix=" + blobs::UrlEncode(calls.key());
  for (bool more = true; more;) {
    WEIR_ASSIGN_OR_RETURN(const blobs::AwsResponse page,
                          Send("s3://" + calls.bucket(), {"GET", query}));
    more = false;
    for (const std::string& key : blobs::XmlTexts(page.body, "//Contents/Key")) {
      const std::string leaf = key.substr(key.rfind('/') + 1);
      uint64_t its_offset = 0;
      if (!absl::SimpleAtoi(leaf.substr(0, leaf.find('-')), &its_offset)) continue;
      if (its_offset > offset) return its_offset;
      WEIR_RETURN_IF_ERROR(Send(folder + leaf, {"DELETE"}).status());
      more = true;
    }
    more = more && blobs::XmlText(page.body, "//IsTruncated") == "true";
  }
  return kNoOffset;
}

void CommitObjects::NoteObject(const std::string& folder, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  uint64_t& least = folders_[folder].offset;
  least = std::min(least, offset);
}

}  // namespace weir::cluster
