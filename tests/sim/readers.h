#pragma once

#include <deque>
#include <memory>

#include "coordinator/loop/output_reader.h"
#include "tests/sim/host.h"
#include "tests/sim/output_checker.h"

namespace weir::sim {

// Those who read jobs' output, each at its own pace. They hang up, lose their coordinator, and go
// on from their cursors, until their jobs have finished.
class Readers {
 public:
  Readers(World& world, Host& host) : world_(world), host_(host) {}

  OutputChecker& checker() { return checker_; }
  // Some come at once, and some when the job may be over.
  void Attract(uint64_t job_id);
  // For when every job has finished.
  void AwaitEnds();

 private:
  struct Reader {
    uint64_t job_id = 0;
    Duration pace{};
    bool follows = false;  // Otherwise it asks again and again.
    Output had;
    Process* process = nullptr;
    std::shared_ptr<loop::OutputReader> stream;
    bool done = false;
  };

  void Connect(Reader& reader);
  void WatchConnection(Reader& reader, const std::shared_ptr<loop::OutputReader>& stream);
  void Read(Reader& reader);
  void HangUp(Reader& reader, bool for_good);
  void CheckEnd(const Reader& reader, uint64_t job_id, v1::Job::State told);

  World& world_;
  Host& host_;
  OutputChecker checker_{world_};
  std::deque<Reader> readers_;
};

}  // namespace weir::sim
