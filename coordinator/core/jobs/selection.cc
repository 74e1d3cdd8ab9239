#include "coordinator/core/jobs/selection.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/fetch_jobs.h"
#include "common/text.h"
#include "coordinator/core/state/confinement.h"
#include "coordinator/core/state/prepare.h"

namespace weir::core {
namespace {

constexpr v1::Job::State kAnyState = v1::Job::STATE_UNSPECIFIED;
// With no more unfinished jobs than this, it is quicker to look at them all than to ask an index.
constexpr size_t kFewJobs = 5'000;
constexpr size_t kCopiesForSearch = 3;  // A text takes about as long to search as to copy so often.

bool Mentions(const v1::JobSpec& spec, const std::string& untrimmed) {
  const std::string trimmed(absl::StripAsciiWhitespace(untrimmed));
  const std::string& text = trimmed.empty() ? untrimmed : trimmed;
  return KeyMentions(spec.type(), spec.key(), text) ||
         ContainsAnyCase(spec.has_json() ? spec.json() : spec.raw(), text) ||
         (spec.json().find('\\') != std::string::npos && ContainsAnyCase(UrlOf(spec), text));
}

}  // namespace

absl::StatusOr<Bookmark> Bookmark::Of(const Context& c, const std::string& page_token) {
  Bookmark mark{.began = c.now()};
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(page_token, absl::MaxSplits('.', 1));
  int64_t began = ToMicros(c.now());
  if (!page_token.empty() && (!absl::SimpleAtoi(parts.first, &mark.below) ||
                              (!parts.second.empty() && !absl::SimpleAtoi(parts.second, &began)))) {
    return Invalid("page_token: {} is not from a previous page", Quote(page_token));
  }
  mark.began = TimeFromMicros(began);
  return mark;
}

std::string Bookmark::Token() const {
  return below == 0 ? "" : fmt::format("{}.{}", below, ToMicros(began));
}

absl::Status CheckFilter(const v1::Filter& filter) {
  WEIR_RETURN_IF_ERROR(At("filter.tenant", CheckText(filter.tenant(), kMaxNameBytes)));
  WEIR_RETURN_IF_ERROR(At("filter.text", CheckText(filter.text(), kMaxKeyBytes)));
  WEIR_RETURN_IF_ERROR(At("filter.sequence", CheckText(filter.sequence(), kMaxSequenceBytes)));
  WEIR_RETURN_IF_ERROR(At("filter.since", CheckTime(filter.since())));
  return At("filter.until", CheckTime(filter.until()));
}

Selection::Selection(const Context& context, const v1::Confinement& key, const v1::Filter& filter)
    : c_(context),
      key_(key),
      filter_(filter),
      only_unfinished_(filter.unfinished() ||
                       (filter.state() != kAnyState && !IsFinished(filter.state()))),
      min_id_(filter.min_id()),
      max_id_(filter.has_max_id() ? filter.max_id() : UINT64_MAX) {}

uint64_t Selection::Walk(uint64_t below, Taker take) const {
  uint64_t next = 0;
  bool going = true;
  VisitCandidates(max_id_ < below ? max_id_ + 1 : below, [&](uint64_t id, const Job* job) {
    if (id < min_id_) return false;
    if (!going || !c_.budget.Step()) {
      next = id + 1;
      return false;
    }
    if (const std::optional<v1::Job::State> state = Match(id, job)) going = take(id, *state);
    return true;
  });
  return next;
}

// It goes through the shortest list that is sure to have them all.
void Selection::VisitCandidates(uint64_t below,
                                absl::FunctionRef<bool(uint64_t, const Job*)> visit) const {
  if (filter_.has_tenant() && !Allows(key_.tenants(), filter_.tenant())) return;
  std::vector<std::string> tenants(key_.tenants().begin(), key_.tenants().end());
  if (!filter_.tenant().empty()) tenants = {filter_.tenant()};
  bool going = true;
  const auto visit_stored = [&](uint64_t id) { return going = visit(id, c_.jobs.Find(id)); };
  const bool few = only_unfinished_ && c_.jobs.size() <= kFewJobs;
  if (!tenants.empty() && !few) {
    c_.tenant_index.VisitBelow(below, tenants, visit_stored);
    below = std::min(below, c_.tenant_index.unindexed_below());
  }
  if (!going || below == 0) return;
  if (!only_unfinished_ && filter_.state() != kAnyState)
    return c_.jobs.VisitStoredBelow(below, filter_.state(), visit_stored);
  // Unfinished jobs are in memory, so the disk is asked only about the gaps between them.
  const auto visit_finished_above = [&](uint64_t floor) {
    if (only_unfinished_ || below <= floor + 1) return;
    c_.jobs.VisitStoredBelow(below, std::nullopt, [&](uint64_t id) {
      if (id > floor) going = visit(id, nullptr);
      return going && id > floor;
    });
  };
  for (auto next = c_.jobs.all().lower_bound(below); going; below = next->first) {
    if (next == c_.jobs.all().begin()) return visit_finished_above(0);
    const Job& job = *(--next)->second;
    visit_finished_above(job.id());
    if (!going) return;
    if (few && !Allows(key_.tenants(), job.needs().TenantName())) continue;
    going = visit(job.id(), &job);
  }
}

std::optional<v1::Job::State> Selection::Match(uint64_t id) const {
  return id < min_id_ || id > max_id_ ? std::nullopt : Match(id, c_.jobs.Find(id));
}

std::optional<v1::Job::State> Selection::Match(uint64_t id, const Job* job) const {
  v1::Job::State state = kAnyState;
  if (job != nullptr) {
    state = job->State();
    if (!WantsState(state) || !WantsOwner(job->type().name(), job->needs().TenantName()) ||
        !WantsTime(job->progress().submitted_at)) {
      return std::nullopt;
    }
    if (!filter_.sequence().empty() && !job->progress().in_sequence) return std::nullopt;
    if (!NeedsSpec()) return state;
  } else {
    if (only_unfinished_) return std::nullopt;
    if (filter_.state() != kAnyState && !c_.jobs.MayHaveEndedAs(id, filter_.state()))
      return std::nullopt;
    const std::optional<FinishedJob> finished = c_.jobs.Finished(id);
    if (!finished) return std::nullopt;
    state = finished->state();
    if (!WantsState(state) || !WantsTime(finished->progress.submitted_at)) return std::nullopt;
    const bool anybodys = !IsConfined(key_) && filter_.type().empty() && !filter_.has_tenant();
    if (anybodys && !NeedsSpec()) return state;
  }
  return WantsSpec(id) ? std::optional(state) : std::nullopt;
}

bool Selection::MayMatch(const StateChange& change) const {
  return WantsState(change.state) && change.job_id >= min_id_ && change.job_id <= max_id_ &&
         WantsOwner(change.type->name(),
                    change.tenant ? change.tenant->name() : std::string_view());
}

bool Selection::MatchesRest(uint64_t id) const {
  if (!NeedsSpec() && !filter_.has_since() && !filter_.has_until()) return true;
  if (!c_.jobs.Exists(id) || !WantsSpec(id)) return false;
  const Job* job = c_.jobs.Find(id);
  return WantsTime(
      (job != nullptr ? job->progress() : c_.jobs.Finished(id).value().progress).submitted_at);
}

bool Selection::WantsState(v1::Job::State state) const {
  return (filter_.state() == kAnyState || filter_.state() == state) &&
         !(only_unfinished_ && IsFinished(state));
}

bool Selection::WantsOwner(std::string_view type, std::string_view tenant) const {
  return (filter_.type().empty() || filter_.type() == type) &&
         (!filter_.has_tenant() || filter_.tenant() == tenant) && Allows(key_, type, tenant);
}

bool Selection::WantsTime(Time submitted_at) const {
  const WallTime at = c_.meta.ToWall(submitted_at);
  return (!filter_.has_since() || at >= FromProto(filter_.since())) &&
         (!filter_.has_until() || at < FromProto(filter_.until()));
}

bool Selection::NeedsSpec() const {
  return !filter_.key().empty() || filter_.parent() != 0 || !filter_.text().empty() ||
         !filter_.sequence().empty();
}

bool Selection::WantsSpec(uint64_t id) const {
  const std::string& text = filter_.text();
  const Specs& specs = c_.jobs.specs;
  const v1::JobSpec spec = text.empty() ? specs.Fields(id).value() : specs.Whole(id);
  c_.budget.Visit();
  if (!text.empty()) c_.budget.Copy(kCopiesForSearch * spec.ByteSizeLong());
  return WantsOwner(spec.type(), spec.tenant()) &&
         (filter_.key().empty() || filter_.key() == spec.key()) &&
         (filter_.parent() == 0 || filter_.parent() == spec.parent()) &&
         (filter_.sequence().empty() || filter_.sequence() == spec.sequence()) &&
         (text.empty() || Mentions(spec, text));
}

}  // namespace weir::core
