#include "coordinator/core/tables/outputs.h"

#include <fmt/format.h>

#include <optional>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"

namespace weir::core {
namespace {

std::string OutputRowKey(uint64_t job_id, uint64_t token, uint64_t count) {
  return NumberRow(job_id, token) + NumberRow(count);
}

std::string OutputRowKey(uint64_t job_id, const v1::Emitted& emitted) {
  return OutputRowKey(job_id, emitted.token(), OutputCursor::After(emitted).count);
}

uint64_t SizeOfChunks(const v1::Emitted& emitted) {
  uint64_t bytes = 0;
  for (const v1::Chunk& chunk : emitted.chunks()) bytes += SizeOfChunk(chunk);
  return bytes;
}

// From the row with the chunk before the cursor, to that grant's last.
Range RowsFrom(uint64_t job_id, OutputCursor cursor) {
  return {OutputRowKey(job_id, cursor.token, cursor.count),
          OutputRowKey(job_id, cursor.token, UINT64_MAX)};
}

// Leaves out the chunks before `count`.
void StartAt(uint32_t count, v1::Emitted& emitted) {
  if (count <= emitted.first()) return;
  emitted.mutable_chunks()->DeleteSubrange(0, static_cast<int>(count - emitted.first()));
  emitted.set_first(count);
}

}  // namespace

absl::StatusOr<OutputCursor> OutputCursor::Parse(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('-', 1));
  OutputCursor cursor;
  if (text.empty() || (absl::SimpleAtoi(parts.first, &cursor.token) && cursor.token > 0 &&
                       absl::SimpleAtoi(parts.second, &cursor.count) && cursor.count > 0)) {
    return cursor;
  }
  return Invalid("cursor: {} is not that of a chunk, such as \"41-7\"", Quote(text));
}

std::string OutputCursor::Text() const {
  return token == 0 ? "" : fmt::format("{}-{}", token, count);
}

void Outputs::Load() {
  records_.Scan(Table::kOutput, {.end = NumberRow(1)},
                [&](std::string_view row, std::string_view first) {
                  dropping_[{NumberOf(row.substr(8)), NumberOf(row.substr(16))}] = first;
                  return true;
                });
}

store::OutputRecord Outputs::RecordOf(uint64_t job_id) const {
  return records_.Read<store::OutputRecord>(Table::kOutputEnds, NumberRow(job_id))
      .value_or(store::OutputRecord());
}

bool Outputs::Contains(uint64_t job_id, OutputCursor cursor) const {
  bool found = false;
  records_.Scan(Table::kOutput, RowsFrom(job_id, cursor),
                [&](std::string_view /*row*/, std::string_view /*value*/) {
                  found = true;
                  return false;
                });
  return found;
}

void Outputs::Read(uint64_t job_id, OutputCursor cursor,
                   absl::FunctionRef<bool(v1::Emitted&)> visit) const {
  if (!Has(job_id)) return;
  const Range rows{OutputRowKey(job_id, cursor.token, uint64_t{cursor.count} + 1),
                   NumberRow(job_id + 1)};
  records_.Scan(Table::kOutput, rows, [&](std::string_view /*row*/, std::string_view value) {
    auto row = core::Parse<store::OutputRow>(value);
    v1::Emitted& emitted = *row.mutable_emitted();
    records_.budget().Visit(emitted.chunks_size());
    if (emitted.token() == cursor.token) StartAt(cursor.count, emitted);
    return visit(emitted);
  });
}

void Outputs::Append(uint64_t job_id, v1::Emitted emitted) {
  records_.budget().Visit(emitted.chunks_size() / 4);
  const uint64_t bytes = SizeOfChunks(emitted);
  store::OutputRecord record = RecordOf(job_id);
  store::OutputRecord::Mark& end = *record.mutable_end();
  store::OutputRow row;
  row.set_bytes_before(end.bytes());
  end.set_token(emitted.token());
  end.set_count(OutputCursor::After(emitted).count);
  end.set_bytes(end.bytes() + bytes);
  *row.mutable_emitted() = std::move(emitted);
  records_.Write(Table::kOutput, OutputRowKey(job_id, row.emitted()), row);
  records_.Write(Table::kOutputEnds, NumberRow(job_id), record);
}

// Only whole rows are dropped, so one that goes on past the cursor is split.
absl::Status Outputs::Keep(uint64_t job_id, OutputCursor cursor) {
  if (cursor.count == 0) return absl::OkStatus();
  store::OutputRecord record = RecordOf(job_id);
  const uint32_t stored = record.end().token() == cursor.token ? record.end().count() : 0;
  if (cursor.count > stored)
    return Invalid("keep_output: is {}, but only {} chunks are stored", cursor.count, stored);
  if (record.kept().token() == cursor.token && record.kept().count() >= cursor.count)
    return absl::OkStatus();
  store::OutputRow head;
  records_.Scan(Table::kOutput, RowsFrom(job_id, cursor),
                [&](std::string_view /*row*/, std::string_view value) {
                  head = core::Parse<store::OutputRow>(value);
                  return false;
                });
  store::OutputRow tail = head;
  StartAt(cursor.count, *tail.mutable_emitted());
  auto& chunks = *head.mutable_emitted()->mutable_chunks();
  chunks.erase(chunks.end() - tail.emitted().chunks_size(), chunks.end());
  tail.set_bytes_before(head.bytes_before() + SizeOfChunks(head.emitted()));
  if (!tail.emitted().chunks().empty()) {
    records_.Write(Table::kOutput, OutputRowKey(job_id, head.emitted()), head);
    records_.Write(Table::kOutput, OutputRowKey(job_id, tail.emitted()), tail);
  }
  record.mutable_kept()->set_token(cursor.token);
  record.mutable_kept()->set_count(cursor.count);
  record.mutable_kept()->set_bytes(tail.bytes_before());
  records_.Write(Table::kOutputEnds, NumberRow(job_id), record);
  return absl::OkStatus();
}

void Outputs::KeepAll(uint64_t job_id) {
  store::OutputRecord record = RecordOf(job_id);
  if (record.kept().bytes() == record.end().bytes()) return;
  *record.mutable_kept() = record.end();
  records_.Write(Table::kOutputEnds, NumberRow(job_id), record);
}

void Outputs::Rewind(uint64_t job_id) {
  store::OutputRecord record = RecordOf(job_id);
  if (!record.has_kept()) return Delete(job_id);
  if (record.kept().bytes() == record.end().bytes()) return;
  DropAfter(job_id, record.kept(), record.end().token());
  *record.mutable_end() = record.kept();
  records_.Write(Table::kOutputEnds, NumberRow(job_id), record);
}

void Outputs::Delete(uint64_t job_id) {
  if (!Has(job_id)) return;
  DropAfter(job_id, {}, RecordOf(job_id).end().token());
  records_.Delete(Table::kOutputEnds, NumberRow(job_id));
}

// An earlier drop with the same last token began no sooner, so this one covers it.
void Outputs::DropAfter(uint64_t job_id, const store::OutputRecord::Mark& mark,
                        uint64_t last_token) {
  const std::string& first = dropping_[{job_id, last_token}] =
      OutputRowKey(job_id, mark.token(), uint64_t{mark.count()} + 1);
  records_.Put(Table::kOutput, OutputRowKey(0, job_id, last_token), first);
}

bool Outputs::IsDropping(uint64_t job_id) const {
  const auto next = dropping_.lower_bound({job_id, 0});
  return next != dropping_.end() && next->first.first == job_id;
}

uint64_t Outputs::DropSome() {
  const auto [job_id, last_token] = dropping_.begin()->first;
  std::string& first = dropping_.begin()->second;
  bool done = true;
  records_.Scan(Table::kOutput, {first, OutputRowKey(job_id, last_token, UINT64_MAX)},
                [&](std::string_view row, std::string_view /*value*/) {
                  records_.Delete(Table::kOutput, row);
                  first = row;
                  return done = !records_.budget().IsSpent();
                });
  if (!done) return 0;
  records_.Delete(Table::kOutput, OutputRowKey(0, job_id, last_token));
  dropping_.erase(dropping_.begin());
  return job_id;
}

}  // namespace weir::core
