#include "coordinator/core/tables/signals.h"

#include <algorithm>
#include <utility>

#include "common/limits.h"
#include "common/text.h"

namespace weir::core {
namespace {

using QueuedSignal = store::SignalQueue::Signal;

std::string MailboxRow(uint64_t job_id) { return 'm' + NumberRow(job_id); }
std::string MailPrefix(uint64_t job_id) { return 'j' + NumberRow(job_id); }
std::string QueueRow(uint64_t job_id, std::string_view name) {
  return (MailPrefix(job_id) + 'q').append(name);
}
std::string NonceRow(uint64_t job_id, std::string_view nonce) {
  return (MailPrefix(job_id) + 'u').append(nonce);
}
std::string SignalRow(uint64_t serial) { return 'v' + NumberRow(serial); }
std::string ClosedRow(uint64_t job_id) { return 'c' + NumberRow(job_id); }

}  // namespace

void Signals::Load() {
  records_.Scan(Table::kSignals, {"m", "n"}, [&](std::string_view row, std::string_view value) {
    const auto mailbox = Parse<store::Mailbox>(value);
    mailboxes_[NumberOf(row.substr(1))] = {mailbox.signals(), mailbox.bytes()};
    return true;
  });
  records_.Scan(Table::kSignals, {"c", "d"}, [&](std::string_view row, std::string_view) {
    closed_.insert(NumberOf(row.substr(1)));
    return true;
  });
}

absl::Status Signals::CheckRoom(uint64_t job_id, std::string_view name, size_t bytes) const {
  const auto found = mailboxes_.find(job_id);
  if (found == mailboxes_.end()) return absl::OkStatus();
  const auto full = [&](const std::string& what) {
    return Error(Code::kResourceExhausted,
                 "job {} has reached its limit of {} that it has not waited for; retry later",
                 job_id, what);
  };
  const Size& size = found->second;
  if (size.signals >= kMaxJobSignals) return full(Count(kMaxJobSignals, "signal"));
  if (size.bytes + bytes > kMaxJobSignalBytes)
    return full(SizeText(kMaxJobSignalBytes) + " of signals");
  if (size.signals >= kMaxQueuedSignals &&
      std::cmp_greater_equal(QueueOf(job_id, name).signals_size(), kMaxQueuedSignals)) {
    return full(Count(kMaxQueuedSignals, "signal") + " named " + Quote(name));
  }
  return absl::OkStatus();
}

void Signals::Push(uint64_t job_id, std::string_view name, uint64_t serial,
                   std::string_view value) {
  store::SignalQueue queue = QueueOf(job_id, name);
  QueuedSignal& signal = *queue.add_signals();
  signal.set_serial(serial);
  signal.set_bytes(value.size());
  WriteQueue(job_id, name, queue);
  if (!value.empty()) records_.Put(Table::kSignals, SignalRow(serial), value);
  Resize(job_id, 1, signal.bytes());
}

std::optional<std::string> Signals::Pop(uint64_t job_id, std::string_view name) {
  store::SignalQueue queue = QueueOf(job_id, name);
  if (queue.signals().empty()) return std::nullopt;
  const QueuedSignal first = queue.signals(0);
  queue.mutable_signals()->DeleteSubrange(0, 1);
  WriteQueue(job_id, name, queue);
  Resize(job_id, -1, -int64_t{first.bytes()});
  if (first.bytes() == 0) return "";
  const std::string row = SignalRow(first.serial());
  std::optional<std::string> value(records_.Get(Table::kSignals, row));
  records_.Delete(Table::kSignals, row);
  // Only a salvaged store can lack it.
  return value ? std::move(value) : Pop(job_id, name);
}

bool Signals::IsUsed(uint64_t job_id, std::string_view nonce) const {
  return mailboxes_.contains(job_id) && records_.Get(Table::kSignals, NonceRow(job_id, nonce));
}

void Signals::MarkUsed(uint64_t job_id, std::string_view nonce) {
  records_.Put(Table::kSignals, NonceRow(job_id, nonce), "");
  if (!mailboxes_.contains(job_id)) Resize(job_id, 0, 0);
}

void Signals::Close(uint64_t job_id) {
  if (!mailboxes_.contains(job_id)) return;
  closed_.insert(job_id);
  records_.Put(Table::kSignals, ClosedRow(job_id), "");
}

void Signals::EmptyClosed() {
  while (!closed_.empty() && records_.budget().Step() && EmptyMailbox(*closed_.begin())) {
    const uint64_t job_id = closed_.extract(closed_.begin()).value();
    mailboxes_.erase(job_id);
    records_.Delete(Table::kSignals, MailboxRow(job_id));
    records_.Delete(Table::kSignals, ClosedRow(job_id));
  }
}

bool Signals::EmptyMailbox(uint64_t job_id) {
  const std::string prefix = MailPrefix(job_id);
  bool whole = true;
  records_.Scan(Table::kSignals, {prefix, MailPrefix(job_id + 1)},
                [&](std::string_view row, std::string_view value) {
                  const std::string_view rest = row.substr(prefix.size());
                  if (rest.starts_with('q')) {
                    whole = EmptyQueue(job_id, rest.substr(1), Parse<store::SignalQueue>(value));
                  } else {
                    records_.Delete(Table::kSignals, row);
                  }
                  whole = whole && records_.budget().Step();
                  return whole;
                });
  return whole;
}

bool Signals::EmptyQueue(uint64_t job_id, std::string_view name, store::SignalQueue queue) {
  do {
    const QueuedSignal& last = *queue.signals().rbegin();
    if (last.bytes() > 0) records_.Delete(Table::kSignals, SignalRow(last.serial()));
    queue.mutable_signals()->RemoveLast();
  } while (!queue.signals().empty() && records_.budget().Step());
  WriteQueue(job_id, name, queue);
  return queue.signals().empty();
}

std::vector<Signals::Queued> Signals::QueuedFor(uint64_t job_id, size_t most) const {
  std::vector<Queued> queued;
  if (!mailboxes_.contains(job_id)) return queued;
  const std::string prefix = QueueRow(job_id, "");
  records_.Scan(Table::kSignals, {prefix, PastPrefix(prefix)},
                [&](std::string_view row, std::string_view value) {
                  const uint64_t count = Parse<store::SignalQueue>(value).signals_size();
                  queued.push_back({std::string(row.substr(prefix.size())), count});
                  return queued.size() < most;
                });
  return queued;
}

store::SignalQueue Signals::QueueOf(uint64_t job_id, std::string_view name) const {
  if (!mailboxes_.contains(job_id)) return {};
  auto queue = records_.Read<store::SignalQueue>(Table::kSignals, QueueRow(job_id, name));
  if (!queue) return {};
  records_.budget().Visit(queue->signals_size() / 8);
  return *std::move(queue);
}

void Signals::WriteQueue(uint64_t job_id, std::string_view name, const store::SignalQueue& queue) {
  const std::string row = QueueRow(job_id, name);
  queue.signals().empty() ? records_.Delete(Table::kSignals, row)
                          : records_.Write(Table::kSignals, row, queue);
}

void Signals::Resize(uint64_t job_id, int64_t signals, int64_t bytes) {
  Size& size = mailboxes_[job_id];
  store::Mailbox mailbox;
  // After a salvage, its size may be out of date.
  mailbox.set_signals(size.signals = std::max<int64_t>(0, size.signals + signals));
  mailbox.set_bytes(size.bytes = std::max<int64_t>(0, static_cast<int64_t>(size.bytes) + bytes));
  records_.Write(Table::kSignals, MailboxRow(job_id), mailbox);
}

}  // namespace weir::core
