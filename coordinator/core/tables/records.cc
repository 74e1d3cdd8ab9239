#include "coordinator/core/tables/records.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace weir::core {
namespace {

// A commit rewrites each page that it touches, so those that hold payloads and results are smaller.
// Links are mostly tiny, and are written twice. So they get more places, for smaller values.
size_t PlacesIn(Table table) {
  if (table == Table::kLinks) return Page::kPlaces / 2;
  const bool small = table == Table::kUnfinished || table == Table::kGrants ||
                     table == Table::kTenants || table == Table::kResultUses ||
                     table == Table::kOutputEnds || table == Table::kDeleting;
  return small ? Page::kPlaces : Page::kPlaces / 4;
}
size_t LargestIn(Table table) { return Page::kLargest / (table == Table::kLinks ? 2 : 1); }
size_t PlaceOf(Table table, uint64_t number) { return number & (PlacesIn(table) - 1); }
uint64_t FirstOf(Table table, uint64_t number) { return number - PlaceOf(table, number); }
std::string RowApart(uint64_t number) { return NumberRow(number) + '\0'; }

}  // namespace

std::string ScopedRow(std::string_view name, std::string_view text) {
  std::string row;
  row.reserve(name.size() + 1 + text.size());
  row.append(name).append(1, '\0').append(text);
  return row;
}

std::pair<std::string, std::string> SplitRow(std::string_view row) {
  const size_t end = row.find('\0');
  return {std::string(row.substr(0, end)), std::string(row.substr(end + 1))};
}

std::string PastPrefix(std::string prefix) {
  ++prefix.back();
  return prefix;
}

std::optional<std::string_view> Records::Get(Table table, std::string_view row) {
  budget_.Visit();
  if (!IsNumbered(table)) return read_ = overlay_.Get(table, row);
  const uint64_t number = NumberOf(row);
  const size_t place = PlaceOf(table, number);
  const Page& page = Load(table, number).page;
  if (!page.Has(place)) return std::nullopt;
  if (page.IsApart(place)) return read_ = overlay_.Get(table, RowApart(number));
  return page.Value(place);
}

bool Records::Has(Table table, uint64_t number) {
  return Load(table, number).page.Has(PlaceOf(table, number));
}

void Records::Scan(Table table, const Range& range, Visitor visit) {
  if (!IsNumbered(table)) return overlay_.Scan(table, range, visit);
  SaveAll();
  const Range pages{NumberRow(FirstOf(table, NumberOf(range.begin))), range.end, range.backwards};
  Page page;
  overlay_.Scan(table, pages, [&](std::string_view first, std::string_view stored) {
    if (first.size() != sizeof(uint64_t)) return true;
    page.Decode(stored);
    for (size_t step = 0; step < PlacesIn(table); ++step) {
      const size_t place = range.backwards ? PlacesIn(table) - 1 - step : step;
      if (!page.Has(place)) continue;
      const uint64_t number = NumberOf(first) + place;
      const std::string row = NumberRow(number);
      if (row < range.begin || (!range.end.empty() && row >= range.end)) continue;
      budget_.Visit();
      const bool going = page.IsApart(place)
                             ? visit(row, overlay_.Get(table, RowApart(number)).value())
                             : visit(row, page.Value(place));
      if (!going) return false;
    }
    return true;
  });
}

// Page by page, which leaves each in the cache for the visitor. A scan would also pass through the
// values that stand apart, so it only crosses gaps.
void Records::VisitBelow(Table table, uint64_t number, absl::FunctionRef<bool(uint64_t)> visit) {
  while (number > 0) {
    const uint64_t first = FirstOf(table, number - 1);
    bool gap = true;
    while (number > first) {
      if (!Has(table, --number)) continue;
      if (!visit(number)) return;
      gap = false;
    }
    if (!gap) continue;
    SaveAll();
    number = 0;
    overlay_.Scan(table, {.end = NumberRow(first), .backwards = true},
                  [&](std::string_view row, std::string_view /*value*/) {
                    number = FirstOf(table, NumberOf(row)) + PlacesIn(table);
                    return false;
                  });
  }
}

void Records::ScanFirstRows(Table table, size_t extra,
                            absl::FunctionRef<void(std::string_view)> visit) {
  std::string next;
  for (bool found = true; std::exchange(found, false);) {
    Scan(table, {.begin = next}, [&](std::string_view row, std::string_view /*value*/) {
      visit(row);
      next = PastPrefix(std::string(row.substr(0, row.find('\0') + 1 + extra)));
      found = true;
      return false;
    });
  }
}

void Records::Write(Table table, std::string_view row, const google::protobuf::MessageLite& value) {
  const size_t size = value.ByteSizeLong();
  if (written_.size() < size) written_.resize(size);
  value.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(written_.data()));
  Put(table, row, {written_.data(), size});
}

void Records::Change(Table table, std::string_view row, std::optional<std::string_view> value) {
  budget_.Visit();
  if (!IsNumbered(table))
    return overlay_.Change(table, std::string(row), std::optional<std::string>(value));
  const uint64_t number = NumberOf(row);
  const size_t place = PlaceOf(table, number);
  Cached& cached = Load(table, number);
  Page& page = cached.page;
  if (!value && !page.Has(place)) return;
  if (!std::exchange(cached.changed, true)) changed_.push_back(&cached);
  if (value && value->size() > LargestIn(table)) {
    page.SetApart(place);
    return overlay_.Change(table, RowApart(number), std::string(*value));
  }
  if (page.IsApart(place)) overlay_.Change(table, RowApart(number), std::nullopt);
  value ? page.Set(place, *value) : page.Erase(place);
}

void Records::DropHalves(Table table, std::string_view stored_row) {
  const uint64_t number = NumberOf(stored_row);
  const Page& page = Load(table, number).page;
  if (stored_row.size() != sizeof number) {
    if (!page.IsApart(PlaceOf(table, number)))
      overlay_.Change(table, RowApart(number), std::nullopt);
    return;
  }
  for (size_t place = 0; place < PlacesIn(table); ++place) {
    const std::string row = NumberRow(number + place);
    if (page.IsApart(place) && !Get(table, row)) Delete(table, row);
  }
}

Records::Cached& Records::Load(Table table, uint64_t number) {
  auto& pages = caches_[static_cast<size_t>(table)].pages;
  std::unique_ptr<Cached>& cached =
      pages[(number >> std::countr_zero(PlacesIn(table))) % pages.size()];
  const uint64_t first = FirstOf(table, number);
  if (cached && cached->first == first) return *cached;
  if (!cached) cached = std::make_unique<Cached>();
  Save(*cached);
  const std::optional<std::string> stored =
      first > LastPage(table) ? std::nullopt : overlay_.Get(table, NumberRow(first));
  cached->table = table;
  cached->first = first;
  cached->stored = stored.has_value();
  cached->page.Decode(stored ? std::string_view(*stored) : "");
  return *cached;
}

uint64_t& Records::LastPage(Table table) {
  std::optional<uint64_t>& last = caches_[static_cast<size_t>(table)].last;
  if (last) return *last;
  last = 0;
  overlay_.Scan(table, {.backwards = true}, [&](std::string_view row, std::string_view /*value*/) {
    last = NumberOf(row);
    return false;
  });
  return *last;
}

void Records::Save(Cached& cached) {
  if (!std::exchange(cached.changed, false)) return;
  std::string bytes = cached.page.Encode();
  const bool was_stored = std::exchange(cached.stored, !bytes.empty());
  if (cached.stored) {
    uint64_t& last = LastPage(cached.table);
    last = std::max(last, cached.first);
    overlay_.Change(cached.table, NumberRow(cached.first), std::move(bytes));
  } else if (was_stored) {
    overlay_.Change(cached.table, NumberRow(cached.first), std::nullopt);
  }
}

void Records::SaveAll() {
  for (Cached* cached : changed_) Save(*cached);
  changed_.clear();
}

Changes Records::TakeChanges() {
  SaveAll();
  return overlay_.TakeChanges();
}

}  // namespace weir::core
