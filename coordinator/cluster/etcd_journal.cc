#include "coordinator/cluster/etcd_journal.h"

#include <algorithm>

#include "common/limits.h"
#include "common/spec.h"
#include "common/status.h"

namespace weir::cluster {
namespace {

std::string LogKey(uint64_t index) { return fmt::format("log/{:020}", index); }

// Only the last thousand are kept.
std::string TermKey(uint64_t term) { return fmt::format("terms/{:03}", term % 1'000); }

// Empty if that operation found no key.
std::string ValueIn(const etcd::Outcome& outcome, int operation) {
  if (operation >= outcome.results_size()) return "";
  const auto& keys = outcome.results(operation).read().keys();
  return keys.empty() ? "" : keys[0].value();
}

Position PositionIn(const std::string& bytes) {
  Position position;
  return position.ParseFromString(bytes) ? position : Position();
}

}  // namespace

absl::StatusOr<std::unique_ptr<EtcdJournal>> EtcdJournal::Connect(const EtcdOptions& options) {
  WEIR_RETURN_IF_ERROR(At("--etcd-prefix", CheckName(options.prefix)));
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Etcd> etcd, Etcd::Connect(options));
  return std::unique_ptr<EtcdJournal>(new EtcdJournal(std::move(etcd), options.prefix + "/"));
}

etcd::Operation EtcdJournal::Get(const std::string& key, const std::string& end) const {
  etcd::Operation operation;
  operation.mutable_read()->set_key(prefix_ + key);
  if (!end.empty()) operation.mutable_read()->set_range_end(prefix_ + end);
  return operation;
}

etcd::Operation EtcdJournal::Put(const std::string& key, const std::string& value) const {
  etcd::Operation operation;
  operation.mutable_put()->set_key(prefix_ + key);
  operation.mutable_put()->set_value(value);
  return operation;
}

etcd::Operation EtcdJournal::Erase(const std::string& key, const std::string& end) const {
  etcd::Operation operation;
  *operation.mutable_erase() = Get(key, end).read();
  return operation;
}

// An empty value stands for no key.
etcd::Compare EtcdJournal::Has(const std::string& key, const std::string& value) const {
  etcd::Compare compare;
  compare.set_key(prefix_ + key);
  compare.set_target(value.empty() ? etcd::Compare::CREATED_AT : etcd::Compare::VALUE);
  value.empty() ? compare.set_created_at(0) : compare.set_value(value);
  return compare;
}

absl::StatusOr<bool> EtcdJournal::Append(const std::string& after, uint64_t index,
                                         const std::string& head, const std::string& entry) {
  etcd::Transaction transaction;
  *transaction.add_conditions() = Has("head", after);
  *transaction.add_then() = Put("head", head);
  *transaction.add_then() = Put(LogKey(index), entry);
  if (const uint64_t term = PositionIn(after).term(); term != PositionIn(head).term())
    *transaction.add_then() = Put(TermKey(term), after);
  *transaction.add_otherwise() = Get(LogKey(index));
  WEIR_ASSIGN_OR_RETURN(const etcd::Outcome outcome, etcd_->Run(transaction));
  return outcome.held() || ValueIn(outcome, 0) == entry;
}

absl::StatusOr<Journal::Reading> EtcdJournal::Read(uint64_t index) {
  etcd::Transaction transaction;
  *transaction.add_then() = Get("head");
  *transaction.add_then() = Get("trimmed");
  const size_t entries = entries_in_read_;
  *transaction.add_then() = Get(LogKey(index), LogKey(index + entries));
  entries_in_read_ = (entries + 3) / 4;
  WEIR_ASSIGN_OR_RETURN(etcd::Outcome outcome, etcd_->Run(transaction));
  entries_in_read_ = std::min(2 * entries, kEntriesInRead);
  if (outcome.results_size() != 3) return absl::UnavailableError("etcd's answer is short");
  Reading reading{.head = ValueIn(outcome, 0), .trimmed = PositionIn(ValueIn(outcome, 1)).index()};
  for (auto& found : *outcome.mutable_results(2)->mutable_read()->mutable_keys()) {
    reading.entries.push_back(std::move(*found.mutable_value()));
  }
  WEIR_RETURN_IF_ERROR(objects_.Fetch(reading.entries));
  return reading;
}

absl::StatusOr<bool> EtcdJournal::Create(const Position& first, const std::string& secret) {
  etcd::Transaction transaction;
  *transaction.add_conditions() = Has("head", "");
  *transaction.add_then() = Erase("log/", "log0");
  *transaction.add_then() = Erase("members/", "members0");
  *transaction.add_then() = Put("head", first.SerializeAsString());
  *transaction.add_then() = Put("trimmed", first.SerializeAsString());
  *transaction.add_then() = Put("secret", secret);
  *transaction.add_otherwise() = Get("head");
  WEIR_ASSIGN_OR_RETURN(const etcd::Outcome outcome, etcd_->Run(transaction));
  return outcome.held() || PositionIn(ValueIn(outcome, 0)).cluster() == first.cluster();
}

absl::StatusOr<bool> EtcdJournal::Close(const std::string& head) {
  etcd::Transaction transaction;
  *transaction.add_conditions() = Has("head", head);
  *transaction.add_then() = Erase("head");
  *transaction.add_otherwise() = Get("head");
  WEIR_ASSIGN_OR_RETURN(const etcd::Outcome outcome, etcd_->Run(transaction));
  if (!outcome.held() && !ValueIn(outcome, 0).empty()) return false;
  // The next Create drops whatever this fails to.
  const Position last = PositionIn(head);
  const absl::StatusOr<Overview> left = Look();
  absl::StatusOr<Position> trimmed = left.ok() ? left->trimmed : last;
  while (trimmed.ok() && trimmed->cluster() == last.cluster() && trimmed->index() < last.index())
    trimmed = Trim(*trimmed, last);
  return true;
}

absl::StatusOr<EtcdJournal::Overview> EtcdJournal::Look() {
  etcd::Transaction transaction;
  for (const char* key : {"head", "trimmed", "secret"}) *transaction.add_then() = Get(key);
  *transaction.add_then() = Get("members/", "members0");
  WEIR_ASSIGN_OR_RETURN(const etcd::Outcome outcome, etcd_->Run(transaction));
  if (outcome.results_size() != 4) return absl::UnavailableError("etcd's answer is short");
  Overview overview{.trimmed = PositionIn(ValueIn(outcome, 1)), .secret = ValueIn(outcome, 2)};
  if (!ValueIn(outcome, 0).empty()) overview.head = PositionIn(ValueIn(outcome, 0));
  for (const auto& found : outcome.results(3).read().keys()) {
    store::Presence member;
    if (member.ParseFromString(found.value()) &&
        member.stored().cluster() == overview.trimmed.cluster()) {
      overview.members.push_back(std::move(member));
    }
  }
  return overview;
}

// A term has one writer, which stops once etcd has lost any of its entries.
absl::StatusOr<bool> EtcdJournal::HasHad(const Position& entry) {
  etcd::Transaction transaction;
  *transaction.add_then() = Get("head");
  *transaction.add_then() = Get(TermKey(entry.term()));
  WEIR_ASSIGN_OR_RETURN(const etcd::Outcome outcome, etcd_->Run(transaction));
  const Position head = PositionIn(ValueIn(outcome, 0));
  const Position last = head.term() == entry.term() ? head : PositionIn(ValueIn(outcome, 1));
  return last.cluster() == entry.cluster() && last.term() == entry.term() &&
         last.writer() == entry.writer() && last.index() >= entry.index();
}

absl::Status EtcdJournal::Publish(const store::Presence& member) {
  etcd::Transaction transaction;
  *transaction.add_then() = Put("members/" + member.address(), member.SerializeAsString());
  return etcd_->Run(transaction).status();
}

absl::Status EtcdJournal::RemoveMember(const std::string& address) {
  etcd::Transaction transaction;
  *transaction.add_then() = Erase("members/" + address);
  return etcd_->Run(transaction).status();
}

absl::StatusOr<Position> EtcdJournal::Trim(const Position& trimmed, const Position& point) {
  Position last = point;
  // etcd does nothing else while it deletes.
  if (point.index() > trimmed.index() + kEntriesInTrim) {
    etcd::Transaction read;
    *read.add_then() = Get(LogKey(trimmed.index() + kEntriesInTrim));
    WEIR_ASSIGN_OR_RETURN(const etcd::Outcome found, etcd_->Run(read));
    store::Entry entry;
    if (!entry.ParseFromString(ValueIn(found, 0)) || !entry.has_position())
      return absl::UnavailableError("the journal lacks an entry that was to be trimmed");
    last = entry.position();
  }
  etcd::Transaction transaction;
  *transaction.add_conditions() = Has("trimmed", trimmed.SerializeAsString());
  *transaction.add_then() = Erase(LogKey(trimmed.index()), LogKey(last.index() + 1));
  *transaction.add_then() = Put("trimmed", last.SerializeAsString());
  WEIR_ASSIGN_OR_RETURN(const etcd::Outcome outcome, etcd_->Run(transaction));
  if (!outcome.held()) return absl::UnavailableError("another replica has trimmed the journal");
  return last;
}

absl::StatusOr<int64_t> EtcdJournal::Revision() {
  etcd::Transaction transaction;
  *transaction.add_then() = Get("trimmed");
  WEIR_ASSIGN_OR_RETURN(const etcd::Outcome outcome, etcd_->Run(transaction));
  return outcome.header().revision();
}

bool EtcdJournal::HasForgotten(int64_t revision) {
  etcd::Transaction transaction;
  *transaction.add_then() = Get("trimmed");
  transaction.mutable_then(0)->mutable_read()->set_revision(revision);
  return absl::IsOutOfRange(etcd_->Run(transaction).status());
}

}  // namespace weir::cluster
