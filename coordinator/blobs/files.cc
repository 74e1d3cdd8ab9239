#include "coordinator/blobs/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "common/fd.h"
#include "common/limits.h"
#include "common/status.h"

namespace weir::blobs {
namespace {

// With much more than this unwritten, the store's own syncs would wait behind it.
constexpr off_t kWriteBackBytes = 2 * kMiB;

absl::Status FileError(const char* verb, const std::string& path) {
  const int error = errno;
  absl::Status status = SystemError(fmt::format("cannot {} {}", verb, path), error);
  if (error != ENOSPC && error != EDQUOT) return status;
  return absl::ResourceExhaustedError(status.message());
}

absl::Status SyncFolder(const std::string& path) {
  const Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return folder && fsync(folder.get()) == 0 ? absl::OkStatus() : FileError("sync", path);
}

class FileOutput final : public Output {
 public:
  FileOutput(Fd file, std::string folder) : file_(std::move(file)), folder_(std::move(folder)) {}

  absl::Status Add(std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(write(file_.get(), bytes.data(), bytes.size()));
      if (count < 0) return FileError("write in", folder_);
      bytes.remove_prefix(count);
      size_ += count;
    }
    if (size_ - written_back_ < kWriteBackBytes) return absl::OkStatus();
    written_back_ = size_;
    // Waits for the last stretch, and starts this one. An error that it reports, fsync would not.
    if (sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) !=
            0 &&
        errno != ENOSYS) {
      return FileError("write in", folder_);
    }
    return absl::OkStatus();
  }

  absl::Status Finish() override {
    if (fsync(file_.get()) != 0) return FileError("sync a file in", folder_);
    WEIR_RETURN_IF_ERROR(SyncFolder(folder_));
    // Another upload may have just made the folder, and not have synced that yet.
    return SyncFolder(folder_.substr(0, folder_.rfind('/') + 1));
  }

 private:
  const Fd file_;
  const std::string folder_;
  off_t size_ = 0;
  off_t written_back_ = 0;
};

class FileInput final : public Input {
 public:
  explicit FileInput(std::string path) : path_(std::move(path)) {}

  absl::StatusOr<std::string> Read(size_t most) override {
    if (!file_) {
      const int fd = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
      if (fd < 0 && errno == ENOENT)
        return Error(Code::kDataLoss, "the stored value {} is missing", path_);
      if (fd < 0) return FileError("open", path_);
      file_ = Fd(fd);
    }
    std::string bytes(most, '\0');
    const ssize_t count = TEMP_FAILURE_RETRY(read(file_.get(), bytes.data(), most));
    if (count < 0 && errno == EIO) return absl::DataLossError(FileError("read", path_).message());
    if (count < 0) return FileError("read", path_);
    bytes.resize(count);
    return bytes;
  }

 private:
  const std::string path_;
  Fd file_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Output>> WriteToFile(const std::string& folder,
                                                    const std::string& id) {
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) return FileError("create", folder);
  const std::string path = folder + "/" + id;
  Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return FileError("create", path);
  return std::make_unique<FileOutput>(std::move(file), folder);
}

std::unique_ptr<Input> ReadFromFile(const std::string& folder, const std::string& id) {
  return std::make_unique<FileInput>(folder + "/" + id);
}

absl::Status DeleteFile(const std::string& folder, const std::string& id) {
  const std::string path = folder + "/" + id;
  if (unlink(path.c_str()) == 0) return SyncFolder(folder);
  return errno == ENOENT ? absl::OkStatus() : FileError("delete", path);
}

}  // namespace weir::blobs
