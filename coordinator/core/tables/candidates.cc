#include "coordinator/core/tables/candidates.h"

#include <algorithm>

#include "common/limits.h"

namespace weir::core {

std::vector<uint64_t> Candidates::Load(Workers& workers) {
  const auto row = records_.Read<store::Candidates>(Table::kMeta, kCandidatesRow);
  if (!row) return {};
  has_row_ = true;
  listed_until_ = meta_.now();
  lost_ = row->lost();
  for (const store::Candidates::Taker& taker : row->takers()) {
    workers.AddStored(taker.instance(), taker.name(), taker.stream_number());
    unheard_[taker.instance()] = taker;
  }
  std::vector<uint64_t> jobs;
  for (const int64_t step : row->job_steps())
    jobs.push_back((jobs.empty() ? 0 : jobs.back()) + step);
  return jobs;
}

void Candidates::NoteQuick(CallId stream, Needs& needs) {
  if (streams_.size() == kMaxTakers && !streams_.contains(stream)) return;
  auto lane = std::ranges::find(lanes_, &needs, [](const Busy& busy) { return busy.needs.get(); });
  if (lane == lanes_.end()) {
    if (lanes_.size() == kMaxBusyLanes) return;
    lane = lanes_.insert(lane, {.needs = Handle(&needs)});
  }
  ++lane->ended;
  streams_[stream] = lane->until = meta_.now() + kCandidateFor;
}

void Candidates::Store(
    absl::FunctionRef<List(std::vector<Busy>&, const std::map<CallId, Time>&)> make) {
  const Time now = meta_.now();
  std::erase_if(lanes_, [&](const Busy& lane) { return lane.until <= now; });
  std::erase_if(streams_, [&](const auto& stream) { return stream.second <= now; });
  if (!records_.HasChanges() && now < listed_until_) return;

  List list = make(lanes_, streams_);
  if (list.jobs.empty() || list.takers.empty()) list = {};
  Terms& terms = storing_.emplace();
  for (const uint64_t id : list.jobs) terms.jobs.insert(id);
  listed_until_ = terms.until = list.jobs.empty() ? kNever : now + kCandidateFor;
  if (list.jobs.empty() && unheard_.empty()) {
    if (std::exchange(has_row_, false)) records_.Delete(Table::kMeta, kCandidatesRow);
    return;
  }

  store::Candidates row;
  row.set_lost(lost_);
  for (const auto& [instance, taker] : unheard_) *row.add_takers() = taker;
  for (const Worker* worker : list.takers) {
    terms.streams.insert(worker->connection().stream);
    store::Candidates::Taker& taker = *row.add_takers();
    taker.set_instance(worker->instance());
    taker.set_name(worker->name());
    taker.set_stream_number(worker->stream_number());
    taker.set_after_token(meta_.last_token());
  }
  for (uint64_t last = 0; const uint64_t id : list.jobs) {
    row.add_job_steps(static_cast<int64_t>(id - std::exchange(last, id)));
  }
  // Other grants take tokens meanwhile too.
  if (!list.jobs.empty()) terms.last_token = meta_.ReserveTokens(4 * kMaxCandidates);
  records_.Write(Table::kMeta, kCandidatesRow, row);
  has_row_ = true;
}

void Candidates::OnDurable() {
  if (storing_) stored_ = std::exchange(storing_, std::nullopt);
}

Time Candidates::NextDeadline() const {
  Time next = listed_until_;
  for (const Busy& lane : lanes_) next = std::min(next, lane.until);
  return next;
}

bool Candidates::Allow(CallId stream, uint64_t job_id, uint64_t token) const {
  const auto allows = [&](const Terms& terms) {
    return terms.jobs.contains(job_id) && terms.streams.contains(stream) &&
           token <= terms.last_token;
  };
  return AllowAny() && allows(*stored_) && (!storing_ || allows(*storing_));
}

bool Candidates::Cover(CallId stream, uint64_t bucket_id) const {
  const auto covers = [&](const std::optional<Terms>& terms) {
    return !terms || terms->gained.at({stream, bucket_id}) <= 0;
  };
  return covers(stored_) && covers(storing_);
}

void Candidates::Count(CallId stream, uint64_t bucket_id, int64_t weight) {
  for (std::optional<Terms>* terms : {&stored_, &storing_}) {
    if (*terms && (*terms)->streams.contains(stream))
      (*terms)->gained[{stream, bucket_id}] += weight;
  }
}

void Candidates::Void(uint64_t job_id) {
  if (stored_) stored_->jobs.erase(job_id);
  if (storing_) storing_->jobs.erase(job_id);
}

void Candidates::VoidAll() {
  if (stored_) stored_.emplace();
  if (storing_) storing_.emplace();
  lanes_.clear();
  if (listed_until_ != kNever) listed_until_ = meta_.now();
}

std::optional<uint64_t> Candidates::Unheard(const std::string& instance) const {
  const auto taker = unheard_.find(instance);
  return taker == unheard_.end() ? std::nullopt : std::optional(taker->second.after_token());
}

void Candidates::Hear(const std::string& instance, bool lost) {
  unheard_.erase(instance);
  lost_ = !unheard_.empty() && (lost_ || lost);
  listed_until_ = meta_.now();
}

}  // namespace weir::core
