#include "worker/resource_cache.h"

#include <algorithm>
#include <stdexcept>

#include "common/clock.h"
#include "common/limits.h"
#include "common/resources.h"
#include "common/status.h"
#include "common/text.h"
#include "weir/worker.h"

namespace weir {
namespace {

absl::StatusOr<std::any> RunLoader(const Loaders& loaders, const std::string& name,
                                   const LoadedResources& earlier, const std::stop_token& stop) {
  const std::string plain(NameWithoutKey(name));
  const auto loader = loaders.find(plain);
  if (loader == loaders.end()) return std::any();
  try {
    return loader->second({plain == name ? "" : name.substr(plain.size() + 1), stop, earlier});
  } catch (const std::exception& exception) {
    return absl::UnknownError(std::string("the loader threw: ") + exception.what());
  } catch (...) {
    return absl::UnknownError("the loader threw");
  }
}

v1::Ack AckOfFailedLoad(const std::string& name, const absl::Status& status) {
  v1::Ack ack = Fail(fmt::format("cannot load {}: {}", Quote(name), MessageOf(status)));
  ack.set_load_failed(name);
  return ack;
}

}  // namespace

const std::any& LoadedResources::Find(std::string_view name, const std::type_info& type) const {
  auto found = std::ranges::find(values_, name, [](const auto& each) { return each.first; });
  if (found == values_.end()) {
    found = std::ranges::find(values_, name,
                              [](const auto& each) { return NameWithoutKey(each.first); });
  }
  if (found == values_.end()) {
    throw std::invalid_argument(fmt::format(
        "resources: the job has no {}; give it or its type one, as NAME[:KEY]=SIZE", Quote(name)));
  }
  if (found->second->type() == type) return *found->second;
  throw std::invalid_argument(
      fmt::format("resources: {} has no loader for the type that was asked for", Quote(name)));
}

ResourceCache::~ResourceCache() {
  while (!entries_.empty()) entries_.pop_front();  // A list's own order is unspecified.
}

v1::Ack ResourceCache::Use(const Resources& wanted, const std::stop_token& stop,
                           absl::FunctionRef<v1::Ack(const LoadedResources&)> work) {
  Lock lock(mutex_);
  if (const absl::Status room = AwaitRoom(lock, wanted, stop); !room.ok())
    return AckOfFailedLoad(wanted.back().name, room);
  const std::vector<Pin> pins = PinAll(wanted);
  const auto is_ready = [](const Pin& pin) { return pin.entry->state == State::kReady; };
  if (!std::ranges::all_of(pins, is_ready)) {
    while (IsOverfull() && !stop.stop_requested()) UnloadOne(lock, stop);
  }
  LoadedResources loaded;
  for (const Pin& pin : pins) {
    if (const absl::Status status = Load(lock, pin, loaded, stop); !status.ok()) {
      v1::Ack ack = AckOfFailedLoad(pin.entry->resource.name, status);
      Unpin(pins);
      return ack;
    }
    loaded.values_.emplace_back(pin.entry->resource.name, &pin.entry->value);
  }
  lock.unlock();
  v1::Ack ack = work(loaded);
  lock.lock();
  Unpin(pins);
  return ack;
}

ResourceCache::Entries::iterator ResourceCache::Find(const std::string& name) {
  const auto found = std::find_if(entries_.rbegin(), entries_.rend(),
                                  [&](const Entry& entry) { return entry.resource.name == name; });
  return found == entries_.rend() ? entries_.end() : std::prev(found.base());
}

// Beside what is in use.
bool ResourceCache::Fits(const Resources& wanted) {
  uint64_t size = 0;
  size_t used = 0;
  for (const Entry& entry : entries_) {
    if (entry.users == 0) continue;
    size += entry.resource.size;
    ++used;
  }
  size_t together = used;
  for (const Resource& resource : wanted) {
    const auto entry = Find(resource.name);
    const bool known = entry != entries_.end();
    if (known && entry->state == State::kUnloading) return false;
    if (known && entry->users > 0) continue;
    size += known ? entry->resource.size : resource.size;
    ++together;
  }
  if (capacity_ == 0) return together == std::max(used, wanted.size());
  return size <= capacity_ && together <= kMaxLoaded;
}

bool ResourceCache::IsOverfull() const {
  if (capacity_ == 0) return std::ranges::count(entries_, 0U, &Entry::users) > 0;
  uint64_t size = 0;
  for (const Entry& entry : entries_) size += entry.resource.size;
  return size > capacity_ || entries_.size() > kMaxLoaded;
}

absl::Status ResourceCache::AwaitRoom(Lock& lock, const Resources& wanted,
                                      const std::stop_token& stop) {
  if (capacity_ > 0 && SizeOf(wanted) > capacity_) {
    return Invalid("the job's resources come to {}, which is over the worker's capacity of {}",
                   SizeOf(wanted), capacity_);
  }
  const auto is_idle = [this] {
    return !unloading_ && std::ranges::none_of(entries_, &Entry::users);
  };
  while (true) {
    changed_.wait(lock, stop, [&] { return Fits(wanted) || is_idle(); });
    if (stop.stop_requested()) return absl::CancelledError("the attempt was stopped");
    if (Fits(wanted)) return absl::OkStatus();
    UnloadOne(lock, stop);  // Some were loaded with larger sizes than this job gives them.
  }
}

std::vector<ResourceCache::Pin> ResourceCache::PinAll(const Resources& wanted) {
  std::vector<Pin> pins;
  pins.reserve(wanted.size());
  for (const Resource& resource : wanted) {
    auto entry = Find(resource.name);
    if (entry == entries_.end()) entry = entries_.insert(entry, {.resource = resource});
    ++entry->users;
    pins.push_back({entry, entry->failures});
  }
  for (size_t i = pins.size(); i-- > 0;) entries_.splice(entries_.end(), entries_, pins[i].entry);
  changed_.notify_all();  // With no capacity, a job that waits may now be within these.
  return pins;
}

void ResourceCache::Unpin(const std::vector<Pin>& pins) {
  for (size_t i = pins.size(); i-- > 0;) {
    const auto entry = pins[i].entry;
    entries_.splice(entries_.end(), entries_, entry);
    if (--entry->users == 0 && entry->state == State::kReserved) entries_.erase(entry);
  }
  changed_.notify_all();
}

void ResourceCache::UnloadOne(Lock& lock, const std::stop_token& stop) {
  if (unloading_) {
    changed_.wait(lock, stop, [this] { return !unloading_; });
    return;
  }
  const auto entry = std::ranges::find(entries_, 0U, &Entry::users);
  unloading_ = true;
  entry->state = State::kUnloading;
  lock.unlock();
  entry->value.reset();
  lock.lock();
  entries_.erase(entry);
  unloading_ = false;
  on_change_(Ready());
  changed_.notify_all();
}

absl::Status ResourceCache::Load(Lock& lock, const Pin& pin, const LoadedResources& earlier,
                                 const std::stop_token& stop) {
  Entry& entry = *pin.entry;
  changed_.wait(lock, stop, [&] { return entry.state != State::kLoading; });
  if (stop.stop_requested()) return absl::CancelledError("the attempt was stopped");
  if (entry.state == State::kReady) return absl::OkStatus();
  if (entry.failures != pin.failures) return entry.error;

  entry.state = State::kLoading;
  lock.unlock();
  const Time began = SteadyNow();
  absl::StatusOr<std::any> value = RunLoader(loaders_, entry.resource.name, earlier, stop);
  const Duration took = SteadyNow() - began;
  lock.lock();
  changed_.notify_all();
  if (!value.ok()) {
    entry.state = State::kReserved;
    // A load that was cut short has not failed, so the next job that waits for it starts another.
    if (!stop.stop_requested()) {
      ++entry.failures;
      entry.error = value.status();
    }
    return value.status();
  }
  entry.state = State::kReady;
  entry.value = *std::move(value);
  v1::Loaded report = Ready();
  v1::Loaded::Load& load = *report.add_loads();
  load.set_resource(entry.resource.name);
  *load.mutable_took() = ToProto(took);
  on_change_(report);
  return stop.stop_requested() ? absl::CancelledError("the attempt was stopped") : absl::OkStatus();
}

v1::Loaded ResourceCache::Ready() const {
  v1::Loaded loaded;
  for (const Entry& entry : entries_) {
    if (entry.state == State::kReady) loaded.add_resources(entry.resource.Text());
  }
  return loaded;
}

}  // namespace weir
