#include "tests/store/power_cut_fs.h"

#include <rocksdb/version.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "tests/store/support.h"

namespace weir::testing {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class PowerCutFs::OpenFile : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  OpenFile(std::unique_ptr<FSWritableFile> real, PowerCutFs& fs, std::shared_ptr<File> file,
           bool is_log)
      : FSWritableFileOwnerWrapper(std::move(real)),
        fs_(fs),
        file_(std::move(file)),
        is_log_(is_log) {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    const auto lock = fs_.Begin();
    file_->bytes += data.ToStringView();
    return target()->Append(data, options, debug);
  }
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Truncate(uint64_t size, const IOOptions& options, IODebugContext* debug) override {
    const auto lock = fs_.Begin();
    file_->bytes.resize(size);
    file_->synced = std::min<size_t>(file_->synced, size);
    return target()->Truncate(size, options, debug);
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const auto lock =
        fs_.Begin(/*chances=*/is_log_ ? 5 : 1);  // Here a commit hangs in the balance.
    if (!is_log_ || fs_.options_.syncs_logs) file_->synced = file_->bytes.size();
    return IOStatus::OK();
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Sync(options, debug);
  }

 private:
  PowerCutFs& fs_;
  std::shared_ptr<File> file_;
  bool is_log_;
};

class PowerCutFs::OpenFolder : public rocksdb::FSDirectory {
 public:
  explicit OpenFolder(PowerCutFs& fs) : fs_(fs) {}

  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    const auto lock = fs_.Begin();
    fs_.listings_.erase(fs_.listings_.begin(), fs_.listings_.end() - 1);
    return IOStatus::OK();
  }
  IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    return IOStatus::OK();
  }

 private:
  PowerCutFs& fs_;
};

PowerCutFs::PowerCutFs(std::string folder, const Remains& start, Options options)
    : FileSystemWrapper(FileSystem::Default()),
      folder_(std::move(folder)),
      options_(std::move(options)),
      random_(options_.seed) {
  std::filesystem::create_directories(folder_);
  for (const auto& [name, bytes] : start.files) {
    const std::string path = folder_ + "/" + name;
    WriteFile(path, bytes);
    listings_[0][path] = std::make_shared<File>(File{bytes, bytes.size()});
  }
}

IOStatus PowerCutFs::NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                     std::unique_ptr<rocksdb::FSWritableFile>* result,
                                     IODebugContext* debug) {
  // These take most of the time of an opening. RocksDB never reads them, and 7 does without them.
  if (ROCKSDB_MAJOR < 8 && path.starts_with(folder_ + "/OPTIONS")) return IOStatus::NotSupported();
  const auto lock = Begin();
  std::unique_ptr<rocksdb::FSWritableFile> real;
  WEIR_CHECK(target()->NewWritableFile(path, options, &real, debug).ok());
  const auto file = NextListing()[path] = std::make_shared<File>();
  *result = std::make_unique<OpenFile>(std::move(real), *this, file, path.ends_with(".log"));
  return IOStatus::OK();
}

IOStatus PowerCutFs::ReopenWritableFile(const std::string& path,
                                        const rocksdb::FileOptions& options,
                                        std::unique_ptr<rocksdb::FSWritableFile>* result,
                                        IODebugContext* debug) {
  const auto lock = Begin();
  std::unique_ptr<rocksdb::FSWritableFile> real;
  WEIR_CHECK(target()->ReopenWritableFile(path, options, &real, debug).ok());
  *result = std::make_unique<OpenFile>(std::move(real), *this, listings_.back().at(path),
                                       path.ends_with(".log"));
  return IOStatus::OK();
}

IOStatus PowerCutFs::NewDirectory(const std::string& path, const IOOptions& /*options*/,
                                  std::unique_ptr<rocksdb::FSDirectory>* result,
                                  IODebugContext* /*debug*/) {
  WEIR_CHECK(path == folder_);
  *result = std::make_unique<OpenFolder>(*this);
  return IOStatus::OK();
}

IOStatus PowerCutFs::RenameFile(const std::string& from, const std::string& to,
                                const IOOptions& options, IODebugContext* debug) {
  const auto lock = Begin();
  Listing& listing = NextListing();
  if (auto entry = listing.extract(from)) listing[to] = entry.mapped();
  return target()->RenameFile(from, to, options, debug);
}

IOStatus PowerCutFs::DeleteFile(const std::string& path, const IOOptions& options,
                                IODebugContext* debug) {
  const auto lock = Begin();
  NextListing().erase(std::filesystem::path(path).lexically_normal());
  return target()->DeleteFile(path, options, debug);
}

std::unique_lock<std::mutex> PowerCutFs::Begin(uint32_t chances) {
  std::unique_lock lock(mutex_);
  if (options_.cut_one_in != 0 && random_() % options_.cut_one_in < chances) {
    options_.on_cut(Cut());
  }
  return lock;
}

Remains PowerCutFs::Cut() {
  Remains remains;
  for (const auto& [path, file] : listings_[random_() % listings_.size()]) {
    std::string& bytes = remains.files[path.substr(folder_.size() + 1)] = file->bytes;
    const size_t unsynced = bytes.size() - file->synced;
    const std::array<size_t, 3> kept = {0, random_() % (unsynced + 1), unsynced};
    bytes.resize(file->synced + kept[random_() % kept.size()]);
    if (!path.ends_with(".log") || bytes.size() == file->synced || random_() % 2 == 0) continue;
    Garble(bytes, file->synced);
    remains.garbled = true;
  }
  return remains;
}

void PowerCutFs::Garble(std::string& bytes, size_t from) {
  constexpr size_t kSectorBytes = 512;
  const bool zeros = random_() % 2 == 0;
  const bool every_sector = random_() % 2 == 0;
  while (from < bytes.size()) {
    const size_t end = std::min(bytes.size(), (from / kSectorBytes + 1) * kSectorBytes);
    if (every_sector || random_() % 2 == 0) {
      std::generate(&bytes[from], &bytes[end], [&] { return zeros ? 0 : random_(); });
    }
    from = end;
  }
}

}  // namespace weir::testing
