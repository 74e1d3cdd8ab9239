#include "coordinator/core/tables/waits.h"

#include <algorithm>

#include "common/spec.h"

namespace weir::core {
namespace {

using Live = store::LiveWait;

// The wait number in the row that says that a job has been swept.
constexpr uint32_t kAllWaits = UINT32_MAX;
// And in the one that says that it has been retried.
constexpr uint32_t kWaitsForIt = UINT32_MAX - 1;

std::string RowOf(WaitId id) { return NumberRow(id.first, id.second); }

store::Link LinkTo(uint64_t child) {
  store::Link link;
  link.set_job_id(child);
  return link;
}

}  // namespace

store::Link OutcomeOf(uint64_t id, const store::JobRecord& record) {
  store::Link outcome = LinkTo(id);
  outcome.set_state(record.state());
  outcome.set_result_apart(record.result_apart());
  if (!record.result().empty()) outcome.set_result(record.result());
  if (record.has_result_blob()) *outcome.mutable_result_blob() = record.result_blob();
  if (!record.revision().empty()) outcome.set_revision(record.revision());
  return outcome;
}

void Waits::Load() {
  records_.Scan(Table::kLiveWaits, {}, [&](std::string_view row, std::string_view value) {
    const WaitId id(NumberOf(row), NumberOf(row.substr(sizeof(uint64_t))));
    const auto live = Parse<Live>(value);
    if (live.state() == Live::SWEPT) {
      swept_.push_back(id.first);
      return true;
    }
    if (live.state() == Live::RETRIED) {
      retried_[id.first] = live.successor();
      return true;
    }
    std::optional<store::WaitRecord> record = Read(id);
    if (!record) {
      records_.Delete(Table::kLiveWaits, row);
      return true;
    }
    Wait& wait = Insert(id, *std::move(record));
    wait.live_ = live;
    wait.record_.set_succeeded(0);
    wait.record_.set_failed(0);
    wait.pending_.resize(wait.record_.linked());
    for (uint32_t position = 0; position < wait.record_.linked(); ++position) {
      const store::Link link = ReadLink(wait.record_, position);
      wait.moved_ |= link.first_job_id() != 0;
      Count(wait, link.state());
      if (!IsFinished(link.state()) && link.job_id() != 0) {
        AddEdge({&wait, position}, link.job_id());
      } else if (link.state() != v1::Job::SUCCEEDED) {
        Abandon(wait, link.job_id());
        NoteSetback({&wait, position}, link);
      }
    }
    // Only in a salvaged store can a wait be open for a job that has ended.
    if (wait.IsOpen() && jobs_.Find(id.first) != nullptr) {
      Start(wait);
      cycles.Suspect(wait);  // The last search may not have ended.
    } else if (const Job* successor = jobs_.Find(live.successor())) {
      End(wait, successor->key());
    } else {
      End(wait, live.key_digest().empty() ? Digest() : LoadDigest(live.key_digest()));
    }
    return true;
  });
}

void Waits::Flush() {
  if (const Wait* wait = std::exchange(unsaved_, nullptr)) {
    records_.Write(Table::kWaits, RowOf(wait->id_), wait->record_);
  }
}

Wait& Waits::Open(WaitId id, store::WaitRecord terms) {
  terms.set_first_link(meta_.NewLinks(terms.size()));
  if (terms.has_timeout()) terms.set_timeout_at(ToMicros(meta_.now()) + terms.timeout());
  Wait& wait = Insert(id, std::move(terms));
  records_.Write(Table::kWaits, RowOf(id), wait.record_);
  SetState(wait, Live::OPEN);
  Start(wait);
  return wait;
}

Wait* Waits::Reopen(WaitId id) {
  std::optional<store::WaitRecord> record = Read(id);
  if (!record) return nullptr;
  record->set_linked(0);
  record->set_succeeded(0);
  record->set_failed(0);
  record->set_timed_out(false);
  // A sleep is not slept twice.
  if (record->has_timeout() && record->size() > 0) {
    record->set_timeout_at(ToMicros(meta_.now()) + record->timeout());
  }
  Wait& wait = Insert(id, *std::move(record));
  records_.Write(Table::kWaits, RowOf(id), wait.record_);
  SetState(wait, Live::OPEN);
  Start(wait);
  return &wait;
}

Wait* Waits::NextToLink() {
  while (!unlinked_.empty()) {
    const uint64_t id = unlinked_.front();
    unlinked_.pop_front();
    Wait* wait = OpenOf(id);
    if (wait == nullptr || held.TypeAwaitedBy(id) != nullptr) continue;
    if (!wait->IsLinked() && !wait->IsForSignal()) unlinked_.push_back(id);
    return wait;
  }
  return nullptr;
}

void Waits::Link(Wait& wait, uint64_t child) {
  const Edge edge{&wait, wait.record_.linked()};
  edge.position < wait.record_.made() ? RewriteLink(edge, LinkTo(child))
                                      : WriteLink(edge, LinkTo(child));
  NextPosition(wait);
  AddEdge(edge, child);
}

void Waits::Link(Wait& wait, const store::Link& outcome) {
  const Edge edge{&wait, wait.record_.linked()};
  NextPosition(wait);
  WriteLink(edge, outcome);
  Count(wait, outcome.state());
}

void Waits::Keep(Wait& wait, const store::Link& outcome) {
  if (outcome.result_apart()) jobs_.results.AddUse(outcome.job_id());
  NoteSetback({&wait, wait.record_.linked()}, outcome);
  Link(wait, outcome);
}

void Waits::OnRetry(uint64_t id, uint64_t successor) {
  if (!retried_.contains(id) && PassOnRetry(id, successor)) return;
  retried_[id] = successor;
  Live live;
  live.set_state(Live::RETRIED);
  live.set_successor(successor);
  records_.Write(Table::kLiveWaits, RowOf({id, kWaitsForIt}), live);
}

bool Waits::PassOnRetries() {
  while (!retried_.empty() && records_.budget().Step()) {
    const auto [id, successor] = *retried_.begin();
    if (!PassOnRetry(id, successor)) return false;
    records_.Delete(Table::kLiveWaits, RowOf({id, kWaitsForIt}));
    retried_.erase(id);
  }
  return retried_.empty();
}

// Returns whether it has come to the last wait.
bool Waits::PassOnRetry(uint64_t id, uint64_t successor) {
  const auto is_its = [&](auto next) { return next != setbacks_.end() && next->first.first == id; };
  for (auto next = setbacks_.lower_bound({id, 0}); is_its(next);) {
    Wait& wait = *next->second;
    const Edge edge{&wait, static_cast<uint32_t>(next->first.second - wait.record_.first_link())};
    Count(wait, ReadLink(wait.record_, edge.position).state(), -1);
    RewriteLink(edge, LinkTo(successor));
    AddEdge(edge, successor);
    next = setbacks_.erase(next);
    if (is_its(next) && !records_.budget().Step()) return false;
  }
  return true;
}

void Waits::Restart(WaitId id) {
  saved_.DeleteCheckpoint(id.first);
  blobs_.SetCheckpoint(id.first, {});
  store::WaitRecord record;
  record.set_restart(true);
  records_.Write(Table::kWaits, RowOf(id), record);
}

bool Waits::ReadPart(const Wait& wait, store::Part& part) const {
  return saved_.ReadPart(wait.record_.token(), wait.record_.next_part(), part);
}

void Waits::DeletePart(Wait& wait) {
  const uint32_t number = wait.record_.next_part();
  saved_.DeleteParts(wait.record_.token(), number, number + 1);
  wait.record_.set_next_part(number + 1);
}

Wait& Waits::Release(uint64_t job_id) {
  held.Remove(job_id);
  unlinked_.push_back(job_id);
  return *OpenOf(job_id);
}

void Waits::OnFinish(uint64_t id, const Digest& key, const store::JobRecord& record) {
  if (live_.empty()) return;
  // Mostly nothing follows from the outcome, and passing it on now saves reading it back.
  if (const std::optional<Edge> edge = FirstEdgeTo(id);
      edge && record.state() == v1::Job::SUCCEEDED && edge->wait->left() > 1) {
    Settle(*edge, OutcomeOf(id, record));
  }
  if (IsAwaited(id)) finished_.push_back(id);
  if (Wait* wait = OpenOf(id)) End(*wait, key);
}

uint64_t Waits::NextFinished() {
  for (; !finished_.empty(); finished_.pop_front()) {
    const uint64_t id = finished_.front();
    // It may have been retried by hand since.
    if (IsAwaited(id) && jobs_.Find(id) == nullptr) return id;
  }
  return 0;
}

std::optional<Waits::Edge> Waits::FirstEdgeTo(uint64_t child, uint64_t link) const {
  // Children mostly finish in order, so there is seldom a search.
  auto first = edges_.begin();
  if (first != edges_.end() && first->first < std::pair(child, link))
    first = edges_.lower_bound({child, link});
  if (first == edges_.end() || first->first.first != child) return std::nullopt;
  Wait* wait = first->second;
  return Edge{wait, static_cast<uint32_t>(first->first.second - wait->record_.first_link())};
}

void Waits::Settle(const Edge& edge, const store::Link& outcome) {
  const uint64_t child = RemoveEdge(edge);
  if (!edge.wait->IsOpen()) return;
  if (outcome.state() != v1::Job::SUCCEEDED) Abandon(*edge.wait, child);
  if (outcome.result_apart()) jobs_.results.AddUse(child);
  if (outcome.has_result_blob())
    blobs_.Hold(edge.wait->job_id(), Blobs::Role::kOther, outcome.result_blob().id());
  NoteSetback(edge, outcome);
  edge.wait->moved_ ? RewriteLink(edge, outcome) : WriteLink(edge, outcome);
  Count(*edge.wait, outcome.state());
}

void Waits::Move(const Edge& edge, uint64_t successor) {
  const uint64_t child = RemoveEdge(edge);
  Abandon(*edge.wait, edge.wait->IsOpen() ? child : successor);
  if (edge.wait->IsOpen()) RewriteLink(edge, LinkTo(successor));
  AddEdge(edge, successor);
}

void Waits::Close(Wait& wait, bool timed_out) {
  wait.record_.set_timed_out(timed_out);
  CountIfForSignal(&wait, -1);
  End(wait, jobs_.Find(wait.job_id())->key());
}

uint64_t Waits::LetGoOfOne() {
  Wait& wait = *live_.at(*closing_.begin());
  if (wait.edges_ == 0) {
    wait.abandoned_.empty() ? Erase(wait) : void(unchecked_.insert(closing_.extract(wait.id_)));
    return 0;
  }
  // From the end, so that none is started in the place of one that has just been cancelled.
  while (wait.pending_.back() == 0) wait.pending_.pop_back();
  return RemoveEdge({&wait, static_cast<uint32_t>(wait.pending_.size() - 1)});
}

void Waits::CheckAbandoned(absl::FunctionRef<bool(uint64_t)> is_stopping) {
  Wait& wait = *live_.at(*unchecked_.begin());
  std::vector<uint64_t>& jobs = wait.abandoned_;
  if (jobs.empty()) return Erase(wait);
  const uint64_t id = jobs.back();
  const bool wanted = jobs_.Find(id) != nullptr;
  if (!wanted && is_stopping(id)) {
    blocked_.insert({id, unchecked_.extract(wait.id_).value()});
    return;
  }
  jobs.pop_back();
  auto below = live_.lower_bound({id, 0});
  const auto is_its = [&] { return below != live_.end() && below->first.first == id; };
  if (wanted || id == wait.job_id() || !is_its() || !wait.expanded_.insert(id).second) return;
  for (; is_its(); ++below) {
    const std::vector<uint64_t>& more = below->second->abandoned_;
    jobs.insert(jobs.end(), more.begin(), more.end());
    records_.budget().Copy(more.size() * sizeof id);
  }
}

void Waits::OnStopped(uint64_t job_id) {
  if (blocked_.empty()) return;
  for (auto next = blocked_.lower_bound({job_id, {}});
       next != blocked_.end() && next->first == job_id; next = blocked_.erase(next)) {
    unchecked_.insert(next->second);
  }
}

uint64_t Waits::HolderOfKey(const Job& job) const {
  if (holds_.empty()) return 0;
  for (auto next = holds_.lower_bound({job.key(), {}});
       next != holds_.end() && next->first == job.key(); ++next) {
    if (next->second.first != job.id()) return next->second.first;
  }
  return 0;
}

bool Waits::HasLive(uint64_t job_id) const {
  const auto first = live_.lower_bound({job_id, 0});
  return first != live_.end() && first->first.first == job_id;
}

void Waits::Sweep(uint64_t job_id) {
  saved_.DeleteCheckpoint(job_id);
  Live live;
  live.set_state(Live::SWEPT);
  records_.Write(Table::kLiveWaits, RowOf({job_id, kAllWaits}), live);
  swept_.push_back(job_id);
}

void Waits::SweepSome() {
  Budget& budget = records_.budget();
  for (bool going = true; going && !swept_.empty();) {
    const uint64_t id = swept_.front();
    const Range rows{NumberRow(id), NumberRow(id + 1)};
    records_.Scan(Table::kWaits, rows, [&](std::string_view row, std::string_view value) {
      auto record = Parse<store::WaitRecord>(value);
      while (record.made() > 0 && budget.Step()) {
        record.set_made(record.made() - 1);
        if (const store::Link link = ReadLink(record, record.made()); link.result_apart())
          jobs_.results.DropUse(link.job_id());
        records_.Delete(Table::kLinks, NumberRow(record.first_link() + record.made()));
      }
      if (record.made() > 0 || !budget.Step()) {
        records_.Write(Table::kWaits, row, record);
        return going = false;
      }
      saved_.DeleteParts(record.token(), record.next_part(), record.parts());
      records_.Delete(Table::kWaits, row);
      return true;
    });
    if (!going) return;
    records_.Delete(Table::kLiveWaits, RowOf({id, kAllWaits}));
    swept_.pop_front();
    going = budget.Step();
  }
}

Wait* Waits::OpenOf(uint64_t job_id) const {
  if (live_.empty() || job_id > live_.rbegin()->first.first) return nullptr;  // As for new jobs.
  const auto past = live_.upper_bound({job_id, kAllWaits});
  if (past == live_.begin()) return nullptr;
  Wait& last = *std::prev(past)->second;
  return last.job_id() == job_id && last.IsOpen() ? &last : nullptr;
}

bool Waits::IsWaitingFor(uint64_t job_id, uint64_t child) const {
  const Wait* wait = OpenOf(job_id);
  if (wait == nullptr) return false;
  const std::optional<Edge> edge = FirstEdgeTo(child, wait->record_.first_link());
  return edge && edge->wait == wait;
}

void Waits::VisitWaiting(uint64_t child, absl::FunctionRef<bool(uint64_t)> visit) const {
  for (auto edge = edges_.lower_bound({child, 0});
       edge != edges_.end() && edge->first.first == child; ++edge) {
    records_.budget().Visit();
    if (edge->second->IsOpen() && !visit(edge->second->job_id())) return;
  }
}

std::optional<store::WaitRecord> Waits::Read(WaitId id) const {
  if (const Wait* open = OpenOf(id.first); open != nullptr && open->id_ == id) return open->record_;
  return records_.Read<store::WaitRecord>(Table::kWaits, RowOf(id));
}

store::Link Waits::ReadLink(const store::WaitRecord& wait, uint32_t position) const {
  return records_.Read<store::Link>(Table::kLinks, NumberRow(wait.first_link() + position))
      .value_or(store::Link());
}

Wait& Waits::Insert(WaitId id, store::WaitRecord record) {
  // It is being opened again before it has let go of everything.
  if (const auto old = live_.find(id); old != live_.end()) Erase(*old->second);
  return *(live_[id] = std::make_unique<Wait>(id, std::move(record), ++last_serial_));
}

void Waits::Start(Wait& wait) {
  CountIfForSignal(&wait, +1);
  unlinked_.push_back(wait.job_id());
  timers.Set(wait, LoadDeadline(wait.record_.timeout_at()));
}

void Waits::End(Wait& wait, const Digest& key) {
  if (wait.IsOpen()) {
    Flush();
    records_.Write(Table::kWaits, RowOf(wait.id_), wait.record_);
    timers.Clear(wait);
    cycles.OnEnd(wait);
    held.Remove(wait.job_id());
    records_.budget().Visit(wait.setbacks_.size() / 8);
    for (const auto& setback : std::exchange(wait.setbacks_, {})) setbacks_.erase(setback);
  }
  records_.budget().Copy(wait.pending_.size() * sizeof(uint64_t));
  for (const uint64_t child : wait.pending_) Abandon(wait, child);
  if (!wait.abandoned_.empty()) holds_.insert({key, wait.id_});
  wait.live_.clear_successor();
  StoreDigest(key, *wait.live_.mutable_key_digest());
  SetState(wait, Live::CLOSING);
  closing_.insert(wait.id_);
}

void Waits::SetState(Wait& wait, Live::State state) {
  wait.live_.set_state(state);
  records_.Write(Table::kLiveWaits, RowOf(wait.id_), wait.live_);
}

// The jobs that it only runs after are not below it.
void Waits::Abandon(Wait& wait, uint64_t child) {
  if (child != 0 && wait.number() > 0) wait.abandoned_.push_back(child);
}

void Waits::Erase(Wait& wait) {
  for (uint32_t position = 0; wait.edges_ > 0; ++position) {
    if (wait.pending_[position] != 0) RemoveEdge({&wait, position});
  }
  const WaitId id = wait.id_;
  records_.Delete(Table::kLiveWaits, RowOf(id));
  closing_.erase(id);
  unchecked_.erase(id);
  if (!wait.abandoned_.empty()) blocked_.erase({wait.abandoned_.back(), id});
  const Digest key = LoadDigest(wait.live_.key_digest());
  if (holds_.erase({key, id}) > 0) freed_keys_.push_back(key);
  live_.erase(id);
  jobs_.sequences.OnStopped(id.first);
}

void Waits::CountIfForSignal(const Wait* wait, int change) {
  if (wait == nullptr || !wait->IsForSignal()) return;
  const Needs& needs = jobs_.Find(wait->job_id())->needs();
  needs.type()->waiting_for_signal += change;
  if (Account* account = needs.account()) account->waiting_for_signal += change;
}

void Waits::Count(Wait& wait, v1::Job::State state, int change) {
  store::WaitRecord& record = wait.record_;
  if (state == v1::Job::SUCCEEDED) record.set_succeeded(record.succeeded() + change);
  if (state == v1::Job::FAILED) record.set_failed(record.failed() + change);
}

void Waits::NoteSetback(const Edge& edge, const store::Link& outcome) {
  if (outcome.state() == v1::Job::SUCCEEDED || outcome.job_id() == 0 || !edge.wait->IsOpen())
    return;
  setbacks_[edge.wait->setbacks_.emplace_back(outcome.job_id(), edge.link())] = edge.wait;
}

void Waits::NextPosition(Wait& wait) {
  if (unsaved_ != &wait) Flush();
  unsaved_ = &wait;
  wait.pending_.push_back(0);
  wait.record_.set_linked(wait.record_.linked() + 1);
  wait.record_.set_made(std::max(wait.record_.made(), wait.record_.linked()));
}

void Waits::AddEdge(const Edge& edge, uint64_t child) {
  Wait& wait = *edge.wait;
  wait.pending_[edge.position] = child;
  ++wait.edges_;
  edges_.emplace_hint(edges_.end(), std::pair(child, edge.link()), &wait);
  const Job* below = jobs_.Find(child);
  if (below == nullptr) return finished_.push_back(child);
  cycles.OnLink(wait, *below);
}

uint64_t Waits::RemoveEdge(const Edge& edge) {
  Wait& wait = *edge.wait;
  const uint64_t child = std::exchange(wait.pending_[edge.position], 0);
  --wait.edges_;
  records_.budget().Visit();
  EraseFromFront(edges_, {child, edge.link()});
  return child;
}

void Waits::WriteLink(const Edge& edge, const store::Link& link) {
  records_.Write(Table::kLinks, NumberRow(edge.link()), link);
}

// The link remembers its first job, which a delete of the wait's job must still find.
void Waits::RewriteLink(const Edge& edge, store::Link link) {
  const store::Link old = ReadLink(edge.wait->record_, edge.position);
  const uint64_t first = old.first_job_id() != 0 ? old.first_job_id() : old.job_id();
  if (first != link.job_id()) {
    link.set_first_job_id(first);
    edge.wait->moved_ = true;
  }
  WriteLink(edge, link);
}

}  // namespace weir::core
