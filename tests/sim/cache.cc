#include "tests/sim/cache.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "tests/sim/menu.h"

namespace weir::sim {
namespace {

bool Lists(const Resources& resources, const std::string& name) {
  return std::ranges::count(resources, name, &Resource::name) > 0;
}

}  // namespace

WorkerCache::Progress WorkerCache::Load(uint64_t token, const Resources& needed) {
  if (!users_.contains(token) && !MakeRoom(needed)) return {};
  users_.emplace(token, needed);
  for (const Resource& each : needed) {
    Entry& entry = *Find(each.name);
    if (entry.ready) continue;
    if (entry.ends_at == kNever) {
      const bool hangs = !world_.healed && world_.OneIn(20);
      if (hangs) world_.Fault("hung loads");
      entry.takes = hangs ? world_.Between(6s, 20s) : world_.Between(1ms, kLongestLoad);
      entry.ends_at = world_.now() + entry.takes;
      entry.fails = !world_.healed && (each.name == broken_ || world_.OneIn(12));
    }
    if (world_.now() < entry.ends_at) return {};
    if (entry.fails) return {.failed = each.name};
    entry.ready = true;
    world_.Count("loads");
    v1::Loaded::Load& load = *(report_ ? *report_ : report_.emplace()).add_loads();
    load.set_resource(each.name);
    *load.mutable_took() = ToProto(entry.takes);
  }
  return {.ready = true};
}

bool WorkerCache::MakeRoom(const Resources& needed) {
  std::vector<Entry> after = entries_;
  for (const Resource& each : needed) {
    if (Find(each.name) == entries_.end()) after.push_back({each});
  }
  const auto is_over = [&] {
    uint64_t size = 0;
    for (const Entry& entry : after) size += entry.resource.size;
    return size > capacity_;
  };
  const bool loads = after.size() > entries_.size();
  bool unloads = false;
  for (auto entry = after.begin(); loads && entry != after.end() && is_over();) {
    const bool stays = IsUsed(entry->resource.name) || Lists(needed, entry->resource.name);
    entry = stays ? entry + 1 : after.erase(entry);
    unloads |= !stays;
  }
  if (loads && (capacity_ == 0 ? after.size() > needed.size() : is_over())) return false;
  entries_ = std::move(after);
  if (unloads && !report_) report_.emplace();
  return true;
}

void WorkerCache::Release(uint64_t token) {
  const auto user = users_.extract(token);
  if (!user) return;
  for (const Resource& each : std::views::reverse(user.mapped())) {
    const auto entry = Find(each.name);
    std::rotate(entry, entry + 1, entries_.end());
    if (!entries_.back().ready && !IsUsed(each.name)) entries_.pop_back();
  }
}

Time WorkerCache::NextLoadEnds() const {
  Time next = kNever;
  for (const Entry& entry : entries_) {
    if (entry.ends_at > world_.now()) next = std::min(next, entry.ends_at);
  }
  return next;
}

std::optional<v1::Loaded> WorkerCache::TakeReport() {
  for (const Entry& entry : entries_) {
    if (report_ && entry.ready) report_->add_resources(entry.resource.Text());
  }
  return std::exchange(report_, std::nullopt);
}

bool WorkerCache::IsUsed(const std::string& name) const {
  return std::ranges::any_of(users_, [&](const auto& user) { return Lists(user.second, name); });
}

std::vector<WorkerCache::Entry>::iterator WorkerCache::Find(const std::string& name) {
  return std::ranges::find(entries_, name, [](const Entry& entry) { return entry.resource.name; });
}

}  // namespace weir::sim
