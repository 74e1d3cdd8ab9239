#include "tests/sim/load_book.h"

#include <algorithm>

#include "tests/sim/capacity.h"
#include "tests/sim/world.h"

namespace weir::sim {

void LoadBook::Connect(const v1::Hello& hello) {
  workers_[hello.instance()] = {hello};
  Report(hello.instance(), hello.loaded());
}

void LoadBook::Drain(const std::string& instance) { workers_.at(instance).hello.clear_types(); }

void LoadBook::Report(const std::string& instance, const v1::Loaded& loaded) {
  Loader& worker = workers_.at(instance);
  worker.reported.clear();
  for (const std::string& text : loaded.resources()) {
    const std::string name = ParseResource(text)->name;
    worker.reported.insert(name);
    worker.failures.erase(name);
  }
  for (const v1::Loaded::Load& load : loaded.loads())
    longest_load_ = std::max(longest_load_, FromProto(load.took()));
}

void LoadBook::Failed(const std::string& instance, const std::string& resource) {
  if (!workers_.contains(instance)) return;
  Failure& failure = workers_.at(instance).failures[resource];
  if (failure.until > terms_.now) return;
  failure.bar = std::clamp<Duration>(2 * failure.bar, 1s, 1min);
  failure.until = terms_.now + failure.bar;
}

void LoadBook::Succeeded(const std::string& instance, const Resources& resources) {
  for (const Resource& each : resources) workers_.at(instance).failures.erase(each.name);
}

std::string LoadBook::FirstAwaited(const std::string& instance, const Resources& resources) const {
  if (!workers_.contains(instance)) return "";
  const Loader& worker = workers_.at(instance);
  for (const Resource& each : resources) {
    if (worker.hello.has_loaded() && !worker.reported.contains(each.name)) return each.name;
  }
  return "";
}

bool LoadBook::IsBarred(const std::string& instance, const Resources& resources, Time time) const {
  const auto& failures = workers_.at(instance).failures;
  return std::ranges::any_of(resources, [&](const Resource& each) {
    return failures.contains(each.name) && failures.at(each.name).until > time;
  });
}

bool LoadBook::MayYetLoad(const v1::JobSpec& job) const {
  const Resources resources = terms_.ResourcesOf(job);
  return resources.empty() || std::ranges::any_of(workers_, [&](const auto& entry) {
           const v1::Hello& hello = entry.second.hello;
           return std::ranges::count(hello.types(), job.type()) > 0 &&
                  MayFit(hello.capacity(), resources, {}) &&
                  !IsBarred(entry.first, resources, Time::min());
         });
}

}  // namespace weir::sim
