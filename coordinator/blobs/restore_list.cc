#include "coordinator/blobs/restore_list.h"

#include <fcntl.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "common/status.h"

namespace weir::blobs {
namespace {

constexpr int kListedAtOnce = 100;

std::string ListIn(const std::string& folder) { return folder + "/weir-restoring-blobs"; }

}  // namespace

bool RestoreList::IsIn(const std::string& folder) {
  return access(ListIn(folder).c_str(), F_OK) == 0;
}

absl::StatusOr<std::unique_ptr<RestoreList>> RestoreList::Open(const std::string& folder) {
  const std::string path = ListIn(folder);
  Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return SystemError("cannot open " + path);
  const bool locked = flock(file.get(), LOCK_EX | LOCK_NB) == 0;
  if (!locked && errno != EWOULDBLOCK) return SystemError("cannot lock " + path);
  // Whoever had the lock may have just removed the file.
  if (struct stat info{}; !locked || fstat(file.get(), &info) != 0 || info.st_nlink == 0)
    return Error(Code::kAborted, "{} is in use by another weir; stop that one first", folder);
  const Fd parent(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!parent || fsync(parent.get()) != 0) return SystemError("cannot sync " + folder);
  return std::unique_ptr<RestoreList>(new RestoreList(path, std::move(file)));
}

RestoreList::~RestoreList() {
  if (lseek(file_.get(), 0, SEEK_END) == 0) unlink(path_.c_str());
}

absl::Status RestoreList::Add(const store::BlobRecord& record) {
  if (google::protobuf::util::SerializeDelimitedToFileDescriptor(record, file_.get()) &&
      fdatasync(file_.get()) == 0) {
    return absl::OkStatus();
  }
  return SystemError("cannot write " + path_);
}

absl::Status RestoreList::Drain(absl::FunctionRef<absl::Status(const store::BlobRecords&)> take) {
  lseek(file_.get(), 0, SEEK_SET);
  google::protobuf::io::FileInputStream in(file_.get());
  store::BlobRecords some;
  // A record that was cut short has no bytes yet.
  for (store::BlobRecord record;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&record, &in, nullptr) &&
       !record.blob().id().empty();) {
    some.add_records()->Swap(&record);
    if (some.records_size() == kListedAtOnce) WEIR_RETURN_IF_ERROR(take(std::exchange(some, {})));
  }
  if (in.GetErrno() != 0) return SystemError("cannot read " + path_, in.GetErrno());
  WEIR_RETURN_IF_ERROR(take(some));
  return Clear();
}

absl::Status RestoreList::Clear() {
  if (ftruncate(file_.get(), 0) == 0 && fsync(file_.get()) == 0) return absl::OkStatus();
  return SystemError("cannot clear " + path_);
}

}  // namespace weir::blobs
