#include "coordinator/core/tables/deletions.h"

#include <algorithm>
#include <string>
#include <string_view>

namespace weir::core {
namespace {

// A job that never stops may be deleted any number of times. Only the newest commands wait for it.
constexpr size_t kMaxBatchesOfJob = 32;

std::vector<Deletions::Batch> BatchesIn(std::string_view value) {
  std::vector<Deletions::Batch> batches;
  for (size_t at = 0; at < value.size(); at += sizeof(Deletions::Batch))
    batches.push_back(NumberOf(value.substr(at)));
  return batches;
}

}  // namespace

void Deletions::Load() {
  records_.Scan(Table::kDeleting, {}, [&](std::string_view row, std::string_view value) {
    for (const Batch batch : BatchesIn(value)) ++left_[batch];
    turns_.emplace(Time(), NumberOf(row));
    return true;
  });
}

void Deletions::Add(uint64_t id, std::span<const Batch> batches) {
  std::vector<Batch> all = BatchesOf(id);
  if (all.empty()) turns_.emplace(Time(), id);
  for (const Batch batch : batches) {
    if (std::ranges::count(all, batch) > 0) continue;
    all.push_back(batch);
    ++left_[batch];
    // The children that it has passed must join this batch too.
    if (turn_ && turn_->second == id) cursor = {};
  }
  for (; all.size() > kMaxBatchesOfJob; all.erase(all.begin())) Uncount(all.front());
  std::string value;
  for (const Batch batch : all) value += NumberRow(batch);
  records_.Put(Table::kDeleting, NumberRow(id), value);
}

std::vector<Deletions::Batch> Deletions::BatchesOf(uint64_t id) const {
  return BatchesIn(records_.Get(Table::kDeleting, NumberRow(id)).value_or(""));
}

uint64_t Deletions::Current() {
  if (!turn_) turn_ = *turns_.begin();
  return turn_->second;
}

void Deletions::Done() {
  const uint64_t id = EndTurn();
  for (const Batch batch : BatchesOf(id)) Uncount(batch);
  records_.Delete(Table::kDeleting, NumberRow(id));
}

uint64_t Deletions::EndTurn() {
  const std::pair<Time, uint64_t> turn = std::exchange(turn_, {}).value();
  turns_.erase(turn);
  cursor = {};
  return turn.second;
}

void Deletions::Uncount(Batch batch) {
  if (--left_[batch] == 0) left_.erase(batch);
}

}  // namespace weir::core
