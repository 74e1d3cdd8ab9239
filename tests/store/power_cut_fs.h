// A file system that knows what has been synced, and so what a power cut could leave.
#pragma once

#include <rocksdb/file_system.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <vector>

namespace weir::testing {

// The files of one folder after a power cut.
struct Remains {
  std::map<std::string, std::string> files;  // By name.
  bool garbled = false;                      // A log ends in bytes that were never written.
};

// Passes everything but syncs on to the real file system. The store is never disturbed: a cut is a
// copy of what would remain, made just before one of its operations.
//
// Of a file's unsynced bytes, none or some or all remain; in a log they may also have become zeros
// or garbage, or have lost some sectors. Of the folder's unsynced changes, the first few remain.
class PowerCutFs : public rocksdb::FileSystemWrapper {
 public:
  struct Options {
    uint32_t seed = 0;
    uint32_t cut_one_in = 0;  // Operations. Zero is never.
    bool syncs_logs = true;
    std::function<void(Remains)> on_cut;  // Called while no other operation can begin.
  };

  // Creates the folder, with `start` on its disk.
  PowerCutFs(std::string folder, const Remains& start, Options options);

  const char* Name() const override { return "PowerCutFs"; }
  rocksdb::IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                    std::unique_ptr<rocksdb::FSWritableFile>* result,
                                    rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus ReopenWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                                       std::unique_ptr<rocksdb::FSWritableFile>* result,
                                       rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus NewDirectory(const std::string& path, const rocksdb::IOOptions& options,
                                 std::unique_ptr<rocksdb::FSDirectory>* result,
                                 rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus RenameFile(const std::string& from, const std::string& to,
                               const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override;
  rocksdb::IOStatus DeleteFile(const std::string& path, const rocksdb::IOOptions& options,
                               rocksdb::IODebugContext* debug) override;

 private:
  class OpenFile;
  class OpenFolder;
  struct File {
    std::string bytes;
    size_t synced = 0;
  };
  using Listing = std::map<std::string, std::shared_ptr<File>>;  // By path.

  // Begins an operation, perhaps with a cut.
  [[nodiscard]] std::unique_lock<std::mutex> Begin(uint32_t chances = 1);
  Remains Cut();
  void Garble(std::string& bytes, size_t from);
  Listing& NextListing() { return listings_.emplace_back(Listing(listings_.back())); }

  const std::string folder_;
  const Options options_;
  std::mutex mutex_;
  std::mt19937 random_;
  std::vector<Listing> listings_{1};  // At the folder's last sync, and after each change since.
};

}  // namespace weir::testing
