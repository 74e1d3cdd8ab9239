#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "common/settings.h"
#include "common/timetable.h"
#include "coordinator/core/tables/meta.h"
#include "coordinator/core/tables/timers.h"
#include "weir/v1/admin.pb.h"

namespace weir::core {

class Schedule {
 public:
  Schedule(uint64_t serial, std::string name) : timer(serial), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  const v1::ScheduleConfig& config() const { return config_; }
  const store::ScheduleRecord& record() const { return record_; }
  // It is an error only if this host lacks the zone of a schedule that was set by hand.
  const absl::StatusOr<Timetable>& timetable() const { return timetable_; }
  WallTime done_until() const { return WallTime(Duration(record_.done_until())); }
  // Ticks up to this time came while the coordinator was down or the schedule was paused.
  WallTime awake_since() const { return awake_since_; }
  const std::string& error() const { return error_; }

  Timer timer;               // Its time is the wall clock's, so that it follows a step.
  bool catching_up = false;  // Under `missed: all`.

 private:
  friend class Schedules;

  const std::string name_;
  v1::ScheduleConfig config_;
  store::ScheduleRecord record_;
  absl::StatusOr<Timetable> timetable_;
  WallTime awake_since_;
  std::string error_;
};

// The config's schedules and those set by hand, and how far each has come. Each that is not paused
// has a timer, or waits for its last job.
class Schedules {
 public:
  Schedules(Records& records, const Meta& meta) : records_(records), meta_(meta) {}

  // Before the first Configure.
  void Load();
  void Configure(const ConfigPtr& config);

  // Without `own` it goes back to the config's, or is removed. Returns null then.
  Schedule* Set(const std::string& name, const v1::ScheduleConfig* own);
  void SetPaused(Schedule& schedule, bool paused);

  Time NextDeadline() const;
  // The caller must then call one of the three below.
  Schedule* PopDue();
  void PassUntil(Schedule& schedule, WallTime tick);
  void TryAgainLater(Schedule& schedule, std::string error);
  void AwaitLastJob(Schedule& schedule);
  void RecordRun(Schedule& schedule, WallTime at, v1::Answer answer);
  // Call it for every job that finishes.
  void OnFinish(uint64_t job_id);

  // Null if there is none.
  Schedule* Find(const std::string& name) const;
  const std::map<std::string, std::unique_ptr<Schedule>>& all() const { return schedules_; }
  v1::ScheduleStats Stats() const;

 private:
  WallTime now() const { return meta_.ToWall(meta_.now()); }
  Schedule& Add(const std::string& name);
  Schedule* Update(Schedule& schedule);
  void Arm(Schedule& schedule);
  void SetError(Schedule& schedule, std::string error);
  void Save(const Schedule& schedule);

  Records& records_;
  const Meta& meta_;
  ConfigPtr config_;
  std::map<std::string, std::unique_ptr<Schedule>> schedules_;
  std::set<std::pair<uint64_t, std::string>> awaiting_;  // By job.
  Timers<Schedule> timers_;
  uint64_t last_serial_ = 0;
  uint64_t failing_ = 0;
  uint64_t ticks_ = 0;
};

}  // namespace weir::core
