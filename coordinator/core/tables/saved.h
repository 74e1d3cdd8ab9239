#pragma once

#include <optional>
#include <string>

#include "coordinator/core/tables/blobs.h"
#include "coordinator/core/tables/records.h"
#include "weir/store/records.pb.h"

namespace weir::core {

// What attempts leave for later, on the disk alone: each job's checkpoint, and children that have
// not been spawned. Those are in numbered *parts* under a token, and belong to its running grant or
// to the wait that its Ack began.
class Saved {
 public:
  Saved(Records& records, Blobs& blobs) : records_(records), blobs_(blobs) {}

  void SetCheckpoint(uint64_t job_id, const std::string& checkpoint, const BlobList& blobs) {
    records_.Put(Table::kCheckpoints, NumberRow(job_id), checkpoint);
    blobs_.SetCheckpoint(job_id, blobs);
  }
  void DeleteCheckpoint(uint64_t job_id) {
    records_.Delete(Table::kCheckpoints, NumberRow(job_id));
  }
  std::optional<std::string> CheckpointOf(uint64_t job_id) const {
    return std::optional<std::string>(records_.Get(Table::kCheckpoints, NumberRow(job_id)));
  }

  void AddPart(uint64_t token, uint32_t number, const store::Part& part) {
    records_.Write(Table::kStaged, NumberRow(token, number), part);
  }
  // Only a salvaged store can lack it.
  bool ReadPart(uint64_t token, uint32_t number, store::Part& part) const {
    const auto bytes = records_.Get(Table::kStaged, NumberRow(token, number));
    return bytes && part.ParseFromArray(bytes->data(), static_cast<int>(bytes->size()));
  }
  void DeleteParts(uint64_t token, uint32_t first, uint32_t end) {
    for (uint32_t part = first; part < end; ++part)
      records_.Delete(Table::kStaged, NumberRow(token, part));
  }

 private:
  Records& records_;
  Blobs& blobs_;
};

}  // namespace weir::core
