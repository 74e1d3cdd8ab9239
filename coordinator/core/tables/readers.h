#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "coordinator/core/tables/call_id.h"
#include "coordinator/core/tables/caller.h"
#include "coordinator/core/tables/outputs.h"

namespace weir::core {

// A stream that reads a job's output. The core hears from it only when it wants stored chunks, or
// has no running grant to follow.
struct Reader {
  Caller caller;
  uint64_t job_id = 0;
  OutputCursor cursor;
  bool follow = false;
  bool own_tenant = false;
  bool greeted = false;  // It has had a response.
};

// The open readers. One that has asked for more is either woken, or waits for its job to change.
class Readers {
 public:
  void Add(CallId stream, Reader reader) { readers_.emplace(stream, std::move(reader)); }
  void Remove(CallId stream) {
    if (const auto gone = readers_.extract(stream)) waiting_.erase({gone.mapped().job_id, stream});
  }
  // Null if there is none.
  Reader* Find(CallId stream) {
    const auto found = readers_.find(stream);
    return found == readers_.end() ? nullptr : &found->second;
  }
  size_t size() const { return readers_.size(); }

  void Wait(CallId stream) { waiting_.emplace(readers_.at(stream).job_id, stream); }
  void Wake(CallId stream) { woken_.push_back(stream); }
  void WakeOf(uint64_t job_id) {
    auto each = waiting_.lower_bound({job_id, 0});
    for (; each != waiting_.end() && each->first == job_id; each = waiting_.erase(each))
      Wake(each->second);
  }

  size_t woken() const { return woken_.size(); }
  // It may have been removed since.
  CallId TakeWoken() {
    const CallId stream = woken_.front();
    woken_.pop_front();
    return stream;
  }

 private:
  std::map<CallId, Reader> readers_;
  std::set<std::pair<uint64_t, CallId>> waiting_;  // By job.
  std::deque<CallId> woken_;
};

}  // namespace weir::core
