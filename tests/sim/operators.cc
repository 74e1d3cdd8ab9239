#include "tests/sim/operators.h"

namespace weir::sim {
namespace {

v1::SetPausedRequest Pause(const char* name, bool pool, bool paused) {
  v1::SetPausedRequest request;
  pool ? request.set_pool(name) : request.set_type(name);
  request.set_paused(paused);
  return request;
}

v1::ResetPoolRequest Reset(const std::string& pool, const std::string& key) {
  v1::ResetPoolRequest request;
  request.set_name(pool);
  request.set_key(key);
  return request;
}

}  // namespace

void Operators::ScatterPauses() {
  bed_.Sometimes("pauses", 3, [this] {
    const bool pool = world_.OneIn(2);
    const char* name = pool ? world_.Pick(kPools) : world_.Pick(kTypes);
    host_.Call(Pause(name, pool, true));
    world_.After(world_.Between(0s, 8s), [=, this] { host_.Call(Pause(name, pool, false)); });
  });
}

void Operators::ScatterChanges() {
  bed_.Sometimes("limit changes", 10, [this] {
    const v1::SetPoolRequest request = menu_.NewPoolSetting();
    changed_.emplace(request.name(), request.key());
    world_.OneIn(4) ? host_.Call(Reset(request.name(), request.key())) : host_.Call(request);
  });
  ScatterPauses();
  bed_.Sometimes("releases", 6, [this] {
    v1::ReleaseRequest request;
    request.set_token(bed_.checker->last_token() - world_.Below(4));
    request.set_force(world_.OneIn(3));
    host_.Call(request);
  });
  bed_.Sometimes("config changes", 6, [this] { host_.EditConfig(menu_.NewConfig()); });
}

void Operators::ScatterSchedules() {
  for (const char* name : kSchedules) {
    bed_.Scatter(world_.Below(3), [this, name] {
      v1::SetScheduleRequest request;
      request.set_name(name);
      *request.mutable_config() = menu_.NewSchedule(name);
      host_.Call(request);
    });
  }
  bed_.Sometimes("schedule pauses", 3, [this] {
    const char* name = world_.Pick(kSchedules);
    Control(name, v1::ControlScheduleRequest::PAUSE);
    world_.After(bed_.Outage(),
                 [this, name] { Control(name, v1::ControlScheduleRequest::RESUME); });
  });
}

void Operators::UndoChanges() {
  for (const char* pool : kPools) host_.Call(Pause(pool, /*pool=*/true, false));
  for (const char* type : kTypes) host_.Call(Pause(type, /*pool=*/false, false));
  for (const auto& [pool, key] : changed_) host_.Call(Reset(pool, key));
}

void Operators::EndSchedules() {
  const bool remove = world_.now() > Time(kStorm + 3 * kTickEvery);
  for (const char* name : kSchedules) {
    Control(name, remove ? v1::ControlScheduleRequest::REMOVE : v1::ControlScheduleRequest::RESUME);
  }
}

void Operators::Control(const char* name, v1::ControlScheduleRequest::Action action) {
  v1::ControlScheduleRequest request;
  request.set_name(name);
  request.set_action(action);
  host_.Call(request);
}

}  // namespace weir::sim
