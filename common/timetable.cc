#include "common/timetable.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/canonical_json.h"
#include "common/spec.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

absl::StatusOr<absl::TimeZone> ZoneNamed(const std::string& name) {
  absl::TimeZone zone;
  // Abseil would also take any file's path, and the host's own zone.
  const bool plain = name.size() <= kMaxNameBytes && absl::ascii_isupper(name[0]) &&
                     name.find_first_of(".:") == std::string::npos;
  if (name.empty() || absl::AsciiStrToLower(name) == "utc") return zone;
  if (plain && absl::LoadTimeZone(name, &zone)) return zone;
  return Invalid(
      "{} is not in this host's time zone data (the package tzdata); write a name like "
      "Europe/Rome, with its capitals",
      Quote(name));
}

absl::Status CheckScheduledJob(const v1::JobSpec& job) {
  // The schedule would outlive the blob, which only a job can hold.
  if (job.has_blob()) {
    return Invalid(
        "a schedule's job can't have a `blob`; give it a small payload that says where its data "
        "is");
  }
  WEIR_RETURN_IF_ERROR(CheckSpec(job));
  WEIR_RETURN_IF_ERROR(At("pools", ParseClaims(job.pools()).status()));
  if (job.has_at() || HasAfter(job) || job.file() || job.parent() != 0 || job.depth() != 0) {
    return Invalid("a schedule's job can't have `at`, `after`, `file`, `parent` or `depth`");
  }
  return job.has_json() ? At("json", CanonicalJson(job.json(), {}).status()) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Timetable> Timetable::Of(const v1::ScheduleConfig& schedule) {
  if (const size_t bytes = schedule.ByteSizeLong(); bytes > kMaxScheduleBytes) {
    return Invalid("job: {} bytes is over a schedule's limit of {}", bytes, kMaxScheduleBytes);
  }
  if (schedule.cron().empty() != schedule.has_every()) {
    return Invalid("cron: give either this or `every`");
  }
  Timetable table;
  if (schedule.has_every()) {
    table.every_ = FromProto(schedule.every());
    if (table.every_ < kMinEvery) {
      return Invalid("every: must be at least {}", FormatDuration(kMinEvery));
    }
    if (!schedule.zone().empty()) return Invalid("zone: is only for `cron`");
  } else {
    const absl::StatusOr<Cron> cron = Cron::Parse(schedule.cron());
    WEIR_RETURN_IF_ERROR(At("cron", cron.status()));
    const absl::StatusOr<absl::TimeZone> zone = ZoneNamed(schedule.zone());
    WEIR_RETURN_IF_ERROR(At("zone", zone.status()));
    table.cron_ = *cron;
    table.zone_ = *zone;
  }
  if (FromProto(schedule.jitter()) < Duration::zero())
    return Invalid("jitter: must be at least 0s");
  if (!v1::ScheduleConfig::Missed_IsValid(schedule.missed())) {
    return Invalid("missed: must be skip, once or all");
  }
  WEIR_RETURN_IF_ERROR(At("job", CheckScheduledJob(schedule.job())));
  const Duration wait = FromProto(schedule.job().delay()) + FromProto(schedule.jitter());
  WEIR_RETURN_IF_ERROR(At("job", CheckStartsInTime(schedule.job(), wait, "the delay and jitter")));
  return table;
}

WallTime Timetable::After(WallTime time) const {
  if (!cron_) return time - time.time_since_epoch() % every_ + every_;
  const absl::Time after = absl::FromUnixMicros(time.time_since_epoch().count());
  const absl::Time tick = cron_->MatchesEveryHour() ? ByLocalClock(after) : ByCalendar(after);
  return WallTime(Duration(absl::ToUnixMicros(tick)));
}

absl::Time Timetable::ByLocalClock(absl::Time after) const {
  absl::Time from = absl::FromUnixSeconds(absl::ToUnixSeconds(after) + 1);
  while (true) {
    const absl::CivilSecond local = zone_.At(from).cs;
    const absl::CivilSecond match = cron_->FirstFrom(absl::CivilMinute(local + 59));
    const absl::Time tick = from + absl::Seconds(match - local);
    absl::TimeZone::CivilTransition change;
    if (!zone_.NextTransition(from, &change)) return tick;
    from = zone_.At(std::min(change.from, change.to)).trans;
    if (tick < from) return tick;
  }
}

absl::Time Timetable::ByCalendar(absl::Time after) const {
  for (absl::CivilMinute local = absl::ToCivilMinute(after, zone_);; ++local) {
    local = cron_->FirstFrom(local);
    const absl::TimeZone::TimeInfo info = zone_.At(local);
    const absl::Time tick = info.kind == absl::TimeZone::TimeInfo::SKIPPED ? info.trans : info.pre;
    if (tick > after) return tick;
  }
}

std::vector<WallTime> Timetable::Next(WallTime after, size_t count) const {
  std::vector<WallTime> ticks(count);
  for (WallTime& tick : ticks) tick = after = After(after);
  return ticks;
}

// It looks back twice as far each time, so a long gap costs little more than a short one.
std::vector<WallTime> Timetable::Last(WallTime after, WallTime until, size_t most) const {
  std::vector<WallTime> ticks;
  for (Duration span = kMinEvery; ticks.size() < most && until > after; span *= 2) {
    const WallTime from = std::max(after, until - span);
    std::vector<WallTime> earlier;
    for (WallTime tick = After(from); tick <= until; tick = After(tick)) earlier.push_back(tick);
    const auto wanted = static_cast<ptrdiff_t>(std::min(earlier.size(), most - ticks.size()));
    ticks.insert(ticks.begin(), earlier.end() - wanted, earlier.end());
    until = from;
  }
  return ticks;
}

std::string TimingOf(const v1::ScheduleConfig& schedule) {
  if (schedule.has_every()) return "every " + FormatDuration(FromProto(schedule.every()));
  return schedule.cron() + " " + (schedule.zone().empty() ? "UTC" : schedule.zone());
}

}  // namespace weir
