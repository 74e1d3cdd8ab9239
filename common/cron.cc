#include "common/cron.h"

#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/status.h"
#include "common/text.h"

namespace weir {
namespace {

struct CronField {
  const char* name;
  int least;
  int most;
  std::string_view words;  // For the values from `least` on, each with a space after it.
};

constexpr auto kCronFields = std::to_array<CronField>({
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of month", 1, 31, ""},
    {"month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec "},
    {"day of week", 0, 7, "sun mon tue wed thu fri sat "},
});

absl::StatusOr<int> ReadCronValue(const std::string& text, const CronField& field) {
  if (const size_t at = field.words.find(text + " "); text.size() == 3 && at % 4 == 0) {
    return field.least + static_cast<int>(at / 4);
  }
  int value = 0;
  if (absl::SimpleAtoi(text, &value) && value >= field.least && value <= field.most) return value;
  return Invalid("{} is not from {} to {}{}{}", Quote(text), field.least, field.most,
                 field.words.empty() ? "" : ", or a name like ", field.words.substr(0, 3));
}

// Reads "*", "A" or "A-B", each with an optional "/STEP".
absl::Status AddCronRange(const std::string& text, const CronField& field, std::bitset<60>& set) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 1));
  int step = 1;
  if (parts.size() > 1 && (!absl::SimpleAtoi(parts[1], &step) || step < 1 || step > field.most)) {
    return Invalid("the step in {} is not from 1 to {}", Quote(text), field.most);
  }
  int first = field.least;
  int last = field.most;
  if (parts[0] != "*") {
    const std::vector<std::string> ends = absl::StrSplit(parts[0], absl::MaxSplits('-', 1));
    WEIR_ASSIGN_OR_RETURN(first, ReadCronValue(ends.front(), field));
    if (ends.size() > 1 || parts.size() == 1) {
      WEIR_ASSIGN_OR_RETURN(last, ReadCronValue(ends.back(), field));
    }
    if (first > 0 && last == 0 && field.most == 7) last = 7;  // As in fri-sun.
  }
  if (first > last) return Invalid("the range {} goes backwards; write it as two", Quote(text));
  for (int value = first; value <= last; value += step) set[value] = true;
  return absl::OkStatus();
}

std::string WithoutShorthand(const std::string& text) {
  const std::map<std::string, std::string> shorthands = {
      {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
      {"@weekly", "0 0 * * 0"},  {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
      {"@annually", "0 0 1 1 *"}};
  return text.starts_with('@') && shorthands.contains(text) ? shorthands.at(text) : text;
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(const std::string& text) {
  const std::vector<std::string> words =
      absl::StrSplit(WithoutShorthand(absl::AsciiStrToLower(absl::StripAsciiWhitespace(text))),
                     absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() != kCronFields.size()) {
    return Invalid(
        "{} has {}; write the five of minute, hour, day of month, month and day of week, or a "
        "name such as @daily",
        Quote(text), Count(words.size(), "field"));
  }
  Cron cron;
  for (size_t i = 0; i < words.size(); ++i) {
    const CronField& field = kCronFields[i];
    for (const auto range : absl::StrSplit(words[i], ',')) {
      WEIR_RETURN_IF_ERROR(
          At(field.name, AddCronRange(std::string(range), field, cron.fields_[i])));
    }
  }
  if (cron.fields_[kWeekday][7]) cron.fields_[kWeekday][0] = true;
  cron.either_day_ = !words[kDay].starts_with('*') && !words[kWeekday].starts_with('*');
  // Every date comes on every day of the week in some year, so one leap year tells.
  for (absl::CivilDay day(2000); day.year() == 2000; ++day) {
    const bool by_day = cron.either_day_ || cron.fields_[kDay][day.day()];
    if (by_day && cron.fields_[kMonth][day.month()]) return cron;
  }
  return Invalid("day of month: none of those months has the day {}", Quote(words[kDay]));
}

bool Cron::Matches(absl::CivilDay day) const {
  const bool by_date = fields_[kDay][day.day()];
  const bool by_weekday = fields_[kWeekday][(static_cast<int>(absl::GetWeekday(day)) + 1) % 7];
  return either_day_ ? by_date || by_weekday : by_date && by_weekday;
}

absl::CivilMinute Cron::FirstFrom(absl::CivilMinute from) const {
  while (true) {
    if (!fields_[kMonth][from.month()]) {
      from = absl::CivilMonth(from) + 1;
    } else if (!Matches(absl::CivilDay(from))) {
      from = absl::CivilDay(from) + 1;
    } else if (!fields_[kHour][from.hour()]) {
      from = absl::CivilHour(from) + 1;
    } else if (!fields_[kMinute][from.minute()]) {
      ++from;
    } else {
      return from;
    }
  }
}

}  // namespace weir
