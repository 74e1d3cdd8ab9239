#include "coordinator/core/tables/mend.h"

#include <map>
#include <set>

#include "common/limits.h"
#include "coordinator/core/tables/blobs.h"
#include "coordinator/core/tables/jobs.h"
#include "coordinator/core/tables/key_records.h"
#include "coordinator/core/tables/migration.h"
#include "coordinator/core/tables/outputs.h"

namespace weir::core {
namespace {

class Mender {
 public:
  Mender(Disk& disk, absl::FunctionRef<void(const Changes&)> commit)
      : disk_(disk), commit_(commit) {}

  absl::StatusOr<Mended> Run() {
    Migration migration(records_, meta_);
    WEIR_RETURN_IF_ERROR(migration.CheckFormat());
    meta_.Load({SteadyNow(), WallNow()});
    migration.Load();
    retention_.Configure(std::make_shared<v1::Config>());
    for (Commit(); records_.HasUnmoved(); Commit()) records_.MoveSome();
    for (size_t i = 0; i < kTables; ++i) {
      const auto table = static_cast<Table>(i);
      if (!IsNumbered(table)) continue;
      Each(disk_, table, [&](Text row, Text /*value*/) { records_.DropHalves(table, row); });
    }
    // What is to be swept is listed afresh: jobs and cooldowns below, and keys by KeyRecords.
    DeleteIf(Table::kExpiry, [](Text /*row*/, Text /*value*/) { return true; });
    DeleteIf(Table::kMeta, [](Text row, Text /*value*/) { return row.starts_with(kListedRows); });
    DeleteIf(Table::kGrants, [](Text /*row*/, Text /*value*/) { return true; });
    DeleteIf(Table::kSpecs, [&](Text row, Text spec) {
      return LacksPayload(spec) && !records_.Get(Table::kPayloads, row);
    });
    DeleteIf(Table::kPayloads, [&](Text row, Text /*value*/) {
      return !LacksPayload(records_.Get(Table::kSpecs, row).value_or(""));
    });
    for (const Table table : {Table::kUnfinished, Table::kFinished, Table::kFailed, Table::kHistory,
                              Table::kDeleting}) {
      DeleteIf(table, [&](Text row, Text /*value*/) { return !records_.Get(Table::kSpecs, row); });
    }
    meta_.SetUnindexedBelow(UINT64_MAX);
    MendPipelines();
    MendSignals();
    MendOutput();
    CountUsesOfResults();
    CountUsesOfBlobs();
    ChooseRecords();
    SupersedeDuplicates();
    DeleteIf(Table::kDeleting, [&](Text row, Text /*value*/) {
      return records_.Get(Table::kUnfinished, row).has_value();
    });
    EachRow(Table::kSpecs, [&](Text row, Text spec) { List(row, SpecIn(spec).type()); });
    DeleteIf(Table::kKeys, [&](Text /*row*/, Text value) {
      const auto key = Parse<store::KeyRecord>(value);
      return !IsFinished(key.state()) && !records_.Get(Table::kUnfinished, NumberRow(key.job_id()));
    });
    EachRow(Table::kCooldowns, [&](Text row, Text value) {
      retention_.List(SplitRow(row).first, Retention::Kind::kCooldowns)
          .add_rows(NumberRow(Parse<store::CooldownRecord>(value).job_id()).append(row));
    });
    DeleteIf(Table::kGuests, [&](Text row, Text /*value*/) {
      const auto spec = Specs(records_).Fields(NumberOf(row));
      if (spec) retention_.List(spec->type(), Retention::Kind::kGuests).add_rows(std::string(row));
      return !spec;
    });
    return mended_;
  }

 private:
  using Text = std::string_view;

  void Commit() {
    retention_.Flush();
    meta_.Flush();
    commit_(records_.TakeChanges());
    records_.budget().Allow(4 * kVisitsInShare);
  }

  void Each(auto& source, Table table, absl::FunctionRef<void(Text, Text)> visit) {
    source.Scan(table, {}, [&](Text row, Text value) {
      visit(row, value);
      if (!records_.budget().Step()) Commit();
      return true;
    });
    Commit();
  }

  void EachRow(Table table, absl::FunctionRef<void(Text, Text)> visit) {
    Records reader(disk_);
    Each(reader, table, visit);
  }

  void DeleteIf(Table table, absl::FunctionRef<bool(Text, Text)> matches) {
    EachRow(table, [&](Text row, Text value) {
      if (matches(row, value)) records_.Delete(table, row);
    });
  }

  // Waits copes with what is missing. This drops what nothing refers to any more.
  void MendPipelines() {
    const auto orphan = [&](Text row, Text /*value*/) {
      return !records_.Has(Table::kSpecs, NumberOf(row));
    };
    for (const Table table : {Table::kWaits, Table::kLiveWaits, Table::kCheckpoints}) {
      DeleteIf(table, orphan);
    }
    std::set<uint64_t> tokens;
    std::map<uint64_t, uint64_t> links;  // Each wait's first, by the one after its last.
    EachRow(Table::kCheckpoints,
            [&](Text row, Text /*value*/) { in_pipelines_.insert(NumberOf(row)); });
    EachRow(Table::kWaits, [&](Text row, Text value) {
      in_pipelines_.insert(NumberOf(row));
      const auto wait = Parse<store::WaitRecord>(value);
      tokens.insert(wait.token());
      if (wait.size() > 0) links[wait.first_link() + wait.size()] = wait.first_link();
    });
    DeleteIf(Table::kStaged,
             [&](Text row, Text /*value*/) { return !tokens.contains(NumberOf(row)); });
    DeleteIf(Table::kLinks, [&](Text row, Text /*value*/) {
      const auto wait = links.upper_bound(NumberOf(row));
      return wait == links.end() || wait->second > NumberOf(row);
    });
    if (!links.empty()) meta_.NewLinks(1);  // So that the next start moves past them all.
  }

  // The next start empties the mailboxes of the jobs that are gone.
  void MendSignals() {
    Signals signals(records_);
    signals.Load();
    for (const auto& [id, size] : signals.mailboxes()) {
      if (!records_.Has(Table::kSpecs, id)) signals.Close(id);
    }
    if (!signals.mailboxes().empty()) meta_.NewLinks(1);  // Signals are numbered as links are.
    Commit();
  }

  // What is left of a job's output goes no further than its record says.
  void MendOutput() {
    DeleteIf(Table::kOutputEnds,
             [&](Text row, Text /*value*/) { return !records_.Get(Table::kSpecs, row); });
    DeleteIf(Table::kOutput, [&](Text row, Text /*value*/) {
      const uint64_t id = NumberOf(row);
      const store::OutputRecord::Mark end = Outputs(records_).RecordOf(id).end();
      return id != 0 && row > NumberRow(id, end.token()) + NumberRow(end.count());
    });
  }

  // A job whose result is gone has not succeeded.
  void CountUsesOfResults() {
    Results results(records_);
    const auto use = [&](uint64_t id) {
      const bool there = results.IsUsed(id) || records_.Get(Table::kResults, NumberRow(id));
      if (there) results.AddUse(id);
      return there;
    };
    DeleteIf(Table::kResultUses, [](Text /*row*/, Text /*value*/) { return true; });
    DeleteIf(Table::kFinished, [&](Text row, Text value) {
      return Parse<store::JobRecord>(value).result_apart() && !use(NumberOf(row));
    });
    EachRow(Table::kLinks, [&](Text row, Text value) {
      auto link = Parse<store::Link>(value);
      if (!link.result_apart() || use(link.job_id())) return;
      link.clear_result_apart();
      link.set_state(v1::Job::FAILED);
      link.set_error("its result was lost with a damaged store");
      records_.Write(Table::kLinks, row, link);
    });
    DeleteIf(Table::kResults,
             [&](Text row, Text /*value*/) { return !results.IsUsed(NumberOf(row)); });
  }

  void CountUsesOfBlobs() {
    std::map<std::string, uint64_t, std::less<>> uses;
    EachRow(Table::kBlobUses, [&](Text row, Text /*value*/) {
      ++uses[std::string(row.substr(sizeof(uint64_t) + sizeof(Blobs::Role)))];
    });
    EachRow(Table::kBlobs, [&](Text id, Text value) {
      auto record = Parse<store::BlobRecord>(value);
      const auto found = uses.find(id);
      record.set_uses(found == uses.end() ? 0 : found->second);
      records_.Write(Table::kBlobs, id, record);
    });
  }

  // A job keeps one record. One that failed or was cancelled may have been retried since.
  void ChooseRecords() {
    DeleteIf(Table::kFinished, [&](Text row, Text value) {
      if (Parse<store::JobRecord>(value).state() == v1::Job::CANCELLED) {
        return records_.Get(Table::kUnfinished, row).has_value();
      }
      records_.Delete(Table::kUnfinished, row);
      return false;
    });
    DeleteIf(Table::kFailed, [&](Text row, Text /*value*/) {
      return records_.Get(Table::kUnfinished, row) || records_.Get(Table::kFinished, row);
    });
  }

  // With no grants, a key can have only one unfinished job.
  void SupersedeDuplicates() {
    std::map<Digest, uint64_t> newest;
    EachRow(Table::kUnfinished, [&](Text row, Text value) {
      const Digest key = LoadDigest(Parse<store::JobRecord>(value).key_digest());
      const uint64_t older = std::exchange(newest[key], NumberOf(row));
      if (older == 0) return;
      store::JobRecord record = Ended(v1::Job::SUPERSEDED);
      record.set_superseded_by(NumberOf(row));
      records_.Delete(Table::kUnfinished, NumberRow(older));
      records_.Write(Table::kFinished, NumberRow(older), record);
    });
  }

  void List(Text row, const std::string& type) {
    if (records_.Get(Table::kUnfinished, row)) {
      ++mended_.unfinished;
      return;
    }
    auto record = records_.Read<store::JobRecord>(Table::kFinished, row);
    if (!record) record = records_.Read<store::JobRecord>(Table::kFailed, row);
    ++(record ? mended_.finished : mended_.lost);
    if (!record) record = FailAsLost(row);
    store::Expiry& listed = retention_.List(type, KindOfJob(record->state()));
    listed.add_job_ids(NumberOf(row));
    if (in_pipelines_.contains(NumberOf(row))) listed.add_pipeline_ids(NumberOf(row));
  }

  store::JobRecord FailAsLost(Text row) {
    store::History history;
    v1::Attempt& attempt = *history.add_attempts();
    attempt.set_ending(v1::Attempt::LOST);
    attempt.set_error("the store was damaged, and whether this job ran is unknown");
    *attempt.mutable_ended_at() = ToProto(meta_.ToWall(meta_.now()));
    records_.Write(Table::kHistory, row, history);
    store::JobRecord record = Ended(v1::Job::FAILED);
    records_.Write(Table::kFailed, row, record);
    return record;
  }

  store::JobRecord Ended(v1::Job::State state) const {
    store::JobRecord record;
    record.set_state(state);
    record.set_submitted_at(ToMicros(meta_.now()));
    record.set_finished_at(ToMicros(meta_.now()));
    return record;
  }

  Disk& disk_;
  const absl::FunctionRef<void(const Changes&)> commit_;
  Records records_{disk_};
  Meta meta_{records_};
  Retention retention_{records_, meta_, meta_.now()};
  Mended mended_;
  std::set<uint64_t> in_pipelines_;
};

}  // namespace

absl::StatusOr<Mended> Mend(Disk& disk, absl::FunctionRef<void(const Changes&)> commit) {
  return Mender(disk, commit).Run();
}

}  // namespace weir::core
