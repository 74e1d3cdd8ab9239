#include "coordinator/core/sched/cache.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "common/limits.h"

namespace weir::core {

bool Cache::Has(Needed needed) const {
  return std::ranges::all_of(needed,
                             [&](const Resource& each) { return entries_.contains(each.name); });
}

bool Cache::Fits(Needed needed) const {
  uint64_t size = size_in_use_;
  size_t shared = 0;
  for (const Resource& each : needed) {
    const auto found = entries_.find(each.name);
    if (found == entries_.end()) {
      size += each.size;
    } else if (found->second.grants == 0) {
      // An idle worker reloads one that it has with a larger size, or corrects the job's size.
      size += in_use_ == 0 ? each.size : std::max(each.size, found->second.size);
    } else {
      ++shared;
    }
  }
  if (capacity_ == 0) return shared == needed.size() || shared == in_use_;
  return size <= capacity_ && in_use_ + needed.size() - shared <= kMaxLoaded;
}

bool Cache::HasRoomFor(Needed needed) const {
  const size_t had = std::ranges::count_if(
      needed, [&](const Resource& each) { return entries_.contains(each.name); });
  if (capacity_ == 0) return had == entries_.size();
  return size_ + SizeToLoad(needed) <= capacity_ &&
         entries_.size() + needed.size() - had <= kMaxLoaded;
}

uint64_t Cache::SizeToLoad(Needed needed) const {
  uint64_t size = 0;
  for (const Resource& each : needed) size += entries_.contains(each.name) ? 0 : each.size;
  return size;
}

const Resource* Cache::FirstAwaited(Needed needed) const {
  const auto found =
      std::ranges::find_if(needed, [&](const Resource& each) { return Awaits(each.name); });
  return found == needed.end() ? nullptr : &*found;
}

bool Cache::IsLoading() const {
  return std::ranges::any_of(entries_, [&](const auto& entry) { return Awaits(entry.first); });
}

const Cache::Failure* Cache::FailureOf(Needed needed) const {
  const Failure* longest = nullptr;
  for (const Resource& each : needed) {
    const auto found = failures_.find(each.name);
    if (found == failures_.end()) continue;
    if (longest == nullptr || found->second.barred_until > longest->barred_until)
      longest = &found->second;
  }
  return longest;
}

Time Cache::NextEndOfBar(Time now) const {
  Time next = kNever;
  for (const auto& [name, failure] : failures_) {
    if (failure.barred_until > now) next = std::min(next, failure.barred_until);
  }
  return next;
}

void Cache::Take(Needed needed) {
  bool loads = false;
  for (const Resource& each : needed) {
    const auto [found, added] = entries_.try_emplace(each.name, Entry{.size = each.size});
    Entry& entry = found->second;
    if (added) size_ += entry.size;
    loads |= added;
    if (entry.grants++ > 0) continue;
    size_in_use_ += entry.size;
    ++in_use_;
  }
  if (loads) MakeRoom();
}

// Backwards, so that an adapter goes before the model under it.
void Cache::Release(Needed needed) {
  for (const Resource& each : std::views::reverse(needed)) {
    Entry& entry = entries_.at(each.name);
    entry.used = ++uses_;
    if (--entry.grants > 0) continue;
    size_in_use_ -= entry.size;
    --in_use_;
    if (Awaits(each.name) || failures_.contains(each.name)) Erase(each.name);
  }
}

void Cache::Report(Needed loaded) {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.grants == 0; });
  reported_.clear();
  for (const Resource& each : loaded) {
    reported_.insert(each.name);
    failures_.erase(each.name);
    Entry& entry = entries_[each.name];
    entry.size = each.size;
    entry.used = ++uses_;
  }
  size_ = size_in_use_ = 0;
  for (const auto& [name, entry] : entries_) {
    size_ += entry.size;
    size_in_use_ += entry.grants > 0 ? entry.size : 0;
  }
  if (IsLoading()) MakeRoom();
}

void Cache::OnFailure(const std::string& name, std::string error, Time now) {
  if (failures_.size() == kMaxLoaded && !failures_.contains(name)) {
    failures_.erase(std::ranges::min_element(
        failures_, {}, [](const auto& entry) { return entry.second.barred_until; }));
  }
  Failure& failure = failures_[name];
  failure.error = std::move(error);
  if (failure.barred_until > now) return;  // Several grants were waiting for the one load.
  failure.bar = std::clamp<Duration>(2 * failure.bar, kFirstProbeWait, kLongestProbeWait);
  failure.barred_until = now + failure.bar;
}

void Cache::OnSuccess(Needed needed) {
  for (const Resource& each : needed) failures_.erase(each.name);
}

void Cache::Erase(const std::string& name) { size_ -= entries_.extract(name).mapped().size; }

void Cache::MakeRoom() {
  const auto is_over = [&] { return size_ > capacity_ || entries_.size() > kMaxLoaded; };
  if (!is_over()) return;
  std::vector<std::pair<uint64_t, const std::string*>> idle;
  for (const auto& [name, entry] : entries_) {
    if (entry.grants == 0) idle.emplace_back(entry.used, &name);
  }
  std::ranges::sort(idle, {}, [](const auto& each) { return each.first; });
  for (const auto& [used, name] : idle) {
    if (is_over()) Erase(*name);
  }
}

}  // namespace weir::core
