#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "common/limits.h"
#include "coordinator/core/tables/call_id.h"
#include "coordinator/core/tables/records.h"
#include "weir/store/records.pb.h"

namespace weir::core {

// A place in a job's output: after `count` of the chunks that one grant emitted. A job's grants
// have rising tokens. The start is {0, 0}.
struct OutputCursor {
  static absl::StatusOr<OutputCursor> Parse(const std::string& text);
  static OutputCursor After(const v1::Emitted& emitted) {
    return {emitted.token(), emitted.first() + emitted.chunks_size()};
  }
  std::string Text() const;

  uint64_t token = 0;
  uint32_t count = 0;
};

// As the limits count it.
inline size_t SizeOfChunk(const v1::Chunk& chunk) {
  return chunk.data().size() + kChunkOverheadBytes;
}

// The output that is stored. Table::kOutputEnds says which jobs have any, in pages, so the others
// cost no read or deletion of their own. Table::kOutput has two kinds of row:
//
//   job id, token, count    OutputRow, under the cursor of its last chunk
//   0, job id, token        the first row to drop. That job's are dropped up to the end of that
//   token
//
// Dropping takes many rounds if the output is large. Meanwhile the job may emit, but its output
// can't be read.
class Outputs {
 public:
  explicit Outputs(Records& records) : records_(records) {}

  void Load();

  bool Has(uint64_t job_id) const { return records_.Has(Table::kOutputEnds, job_id); }
  store::OutputRecord RecordOf(uint64_t job_id) const;
  // Whether the chunk before the cursor is stored.
  bool Contains(uint64_t job_id, OutputCursor cursor) const;
  // The chunks after the cursor, a row at a time, for as long as `visit` returns true.
  void Read(uint64_t job_id, OutputCursor cursor,
            absl::FunctionRef<bool(v1::Emitted&)> visit) const;

  // They must be the next chunks.
  void Append(uint64_t job_id, v1::Emitted emitted);
  // A retry is to keep the chunks up to a cursor of the running grant's, or all that there are.
  absl::Status Keep(uint64_t job_id, OutputCursor cursor);
  void KeepAll(uint64_t job_id);
  // Drops what a retry does not keep.
  void Rewind(uint64_t job_id);
  void Delete(uint64_t job_id);

  bool IsDropping() const { return !dropping_.empty(); }
  bool IsDropping(uint64_t job_id) const;
  // Goes on for as long as the budget lasts, or until a drop has ended. Returns that job, or 0.
  uint64_t DropSome();

  // The workers' streams that have chunks to store, and when to do that.
  std::set<std::pair<Time, CallId>> due;
  // Those streams' grants whose turn has come, each with its token.
  std::deque<std::pair<CallId, uint64_t>> storing;

 private:
  void DropAfter(uint64_t job_id, const store::OutputRecord::Mark& mark, uint64_t last_token);

  Records& records_;
  std::map<std::pair<uint64_t, uint64_t>, std::string> dropping_;  // As in the table.
};

}  // namespace weir::core
