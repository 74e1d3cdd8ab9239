#include "coordinator/core/tables/sequences.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "common/limits.h"
#include "coordinator/core/tables/btrees.h"

namespace weir::core {
namespace {

std::string FailureRow(const Digest& name, uint64_t place) {
  return 'f' + NumberRow(name[0], name[1]) + NumberRow(place);
}

std::string StoppingRow(const Digest& name) { return 's' + NumberRow(name[0], name[1]); }

}  // namespace

void StoreSpot(uint64_t job_id, const Spot& spot, store::JobRecord& record) {
  StoreDigest(spot.sequence, *record.mutable_sequence());
  if (spot.place != job_id) record.set_place(spot.place);
}

std::optional<Spot> LoadSpot(uint64_t job_id, const store::JobRecord& record) {
  if (record.sequence().empty()) return std::nullopt;
  return Spot{LoadDigest(record.sequence()), record.place() != 0 ? record.place() : job_id};
}

uint64_t Sequence::Blocker() const {
  return !line_.empty() && failure_.place < line_.begin()->first ? failure_.job_id : 0;
}

uint64_t Sequence::HeldBy() const {
  if (Blocker() != 0) return Blocker();
  return stopping_ != 0 ? stopping_ : First();
}

void Sequences::Load() {
  records_.Scan(Table::kSequences, {"f", "g"}, [&](std::string_view, std::string_view) {
    may_have_failures_ = true;
    return false;
  });
  std::vector<std::pair<Digest, uint64_t>> stopping;
  records_.Scan(Table::kSequences, {"s", "t"}, [&](std::string_view row, std::string_view value) {
    stopping.emplace_back(LoadDigest(row.substr(1)), NumberOf(value));
    return true;
  });
  for (const auto& [name, job_id] : stopping) {
    Sequence& sequence = Use(name);
    sequence.stopping_ = job_id;
    stopping_[job_id] = &sequence;
    MakeDue(sequence);
  }
}

void Sequences::Add(uint64_t job_id, const Spot& spot, bool has_after, bool may_begin) {
  Sequence& sequence = Use(spot.sequence);
  records_.budget().Visit();
  members_.emplace_hint(members_.end(), job_id, Member{&sequence, spot.place});
  sequence.line_.emplace_hint(sequence.line_.end(), spot.place, job_id);
  sequence.with_after_ += has_after ? 1 : 0;
  if (sequence.size() == kLongSequence + 1) long_ones_.insert(sequence.name_);
  if (sequence.First() != job_id) return;
  sequence.begun_ = may_begin && sequence.stopping_ == 0 && sequence.Blocker() == 0;
  if (!sequence.begun_) MakeDue(sequence);
}

void Sequences::Resume(absl::FunctionRef<bool(uint64_t)> had_turn) {
  for (const auto& [name, sequence] : sequences_) {
    sequence->begun_ =
        sequence->stopping_ == 0 && sequence->Blocker() == 0 && had_turn(sequence->First());
  }
}

Spot Sequences::Remove(uint64_t job_id, bool has_after) {
  const auto member = FindFromFront(members_, job_id);
  Sequence& sequence = *member->second.sequence;
  const uint64_t place = member->second.place;
  members_.erase(member);
  if (sequence.First() == job_id) {
    sequence.begun_ = false;
    MakeDue(sequence);
  }
  EraseFromFront(sequence.line_, place);
  sequence.awaited_.erase(place);
  sequence.with_after_ -= has_after ? 1 : 0;
  if (sequence.size() == kLongSequence) long_ones_.erase(sequence.name_);
  return {sequence.name_, place};
}

void Sequences::AddFailure(uint64_t job_id, const Spot& spot) {
  may_have_failures_ = true;
  records_.Put(Table::kSequences, FailureRow(spot.sequence, spot.place), NumberRow(job_id));
  Sequence::Entry& first = sequences_.at(spot.sequence)->failure_;
  if (first.job_id == 0 || spot.place < first.place) first = {spot.place, job_id};
}

void Sequences::DropFailure(const Spot& spot) {
  records_.Delete(Table::kSequences, FailureRow(spot.sequence, spot.place));
  const auto found = sequences_.find(spot.sequence);
  if (found == sequences_.end() || found->second->failure_.place != spot.place) return;
  ReadFailure(*found->second, spot.place + 1);
  MakeDue(*found->second);
}

void Sequences::AwaitStop(uint64_t job_id) {
  Sequence& sequence = *MemberOf(job_id).sequence;
  sequence.stopping_ = job_id;
  stopping_[job_id] = &sequence;
  records_.Put(Table::kSequences, StoppingRow(sequence.name_), NumberRow(job_id));
}

void Sequences::OnStopped(uint64_t job_id) {
  if (stopping_.empty()) return;
  if (const auto found = stopping_.find(job_id); found != stopping_.end()) MakeDue(*found->second);
}

Sequence& Sequences::TakeDue() {
  Sequence& sequence = *due_.front();
  due_.pop_front();
  sequence.due_ = false;
  return sequence;
}

void Sequences::EndStopping(Sequence& sequence) {
  stopping_.erase(std::exchange(sequence.stopping_, 0));
  records_.Delete(Table::kSequences, StoppingRow(sequence.name_));
}

void Sequences::SetBlocked(Sequence& sequence, Handle<Type> blockers_type) {
  sequence.listed_blocker_ = sequence.Blocker();
  blocked_[blockers_type.get()][sequence.listed_blocker_] = &sequence;
  sequence.blockers_type_ = std::move(blockers_type);
}

void Sequences::Erase(Sequence& sequence) { sequences_.erase(Digest(sequence.name_)); }

void Sequences::NoteAwaited(uint64_t job_id) {
  const Member& member = MemberOf(job_id);
  member.sequence->awaited_.insert(member.place);
}

Sequence::Entry Sequences::NextAwaited(uint64_t job_id, uint64_t place) const {
  const auto [sequence, own] = MemberOf(job_id);
  const auto next = sequence->awaited_.upper_bound(std::max(own, place));
  if (next == sequence->awaited_.end()) return {};
  return {*next, sequence->line_.at(*next)};
}

Spot Sequences::SpotOf(uint64_t job_id) const {
  const Member& member = MemberOf(job_id);
  return {member.sequence->name_, member.place};
}

const Sequence* Sequences::Find(const Digest& name) const {
  const auto found = sequences_.find(name);
  return found == sequences_.end() ? nullptr : found->second.get();
}

const Sequences::Blocked& Sequences::BlockedBy(const Type& type) const {
  static const Blocked kNone;
  const auto found = blocked_.find(&type);
  return found == blocked_.end() ? kNone : found->second;
}

const Sequences::Member& Sequences::MemberOf(uint64_t job_id) const {
  return FindFromFront(members_, job_id)->second;
}

Sequence& Sequences::Use(const Digest& name) {
  std::unique_ptr<Sequence>& sequence = sequences_[name];
  if (sequence) return *sequence;
  sequence = std::make_unique<Sequence>();
  sequence->name_ = name;
  if (may_have_failures_) ReadFailure(*sequence, 0);
  return *sequence;
}

void Sequences::ReadFailure(Sequence& sequence, uint64_t from_place) {
  sequence.failure_ = {};
  const Range rows{FailureRow(sequence.name_, from_place), FailureRow(sequence.name_, UINT64_MAX)};
  records_.Scan(Table::kSequences, rows, [&](std::string_view row, std::string_view value) {
    sequence.failure_ = {NumberOf(row.substr(1 + sizeof(Digest))), NumberOf(value)};
    return false;
  });
}

void Sequences::MakeDue(Sequence& sequence) {
  if (!std::exchange(sequence.due_, true)) due_.push_back(&sequence);
  if (!sequence.blockers_type_) return;
  const auto of_type = blocked_.find(sequence.blockers_type_.get());
  of_type->second.erase(sequence.listed_blocker_);
  if (of_type->second.empty()) blocked_.erase(of_type);
  sequence.blockers_type_ = {};
}

}  // namespace weir::core
