#pragma once

#include "tests/sim/testbed.h"

namespace weir::sim {

// Those who submit, wait for, signal, cancel, retry and delete jobs.
class Clients {
 public:
  explicit Clients(Testbed& bed) : bed_(bed) {}

  void Submit();
  // Jobs that could share a batch or a loaded model, if they were not of two kinds.
  void SubmitAlike();
  void ScatterCalls();
  void ScatterAbandoned();
  void ScatterTeams();
  void ScatterDeploys();
  void ScatterSignals();
  // Signals the jobs that wait for that, and cancels or retries those that hold up sequences.
  void Unblock();

 private:
  void SubmitBlob(const v1::Blob& blob);
  void Unblock(v1::ListRequest request);

  Testbed& bed_;
  World& world_ = bed_.world;
  Menu& menu_ = bed_.menu;
  Host& host_ = *bed_.host;
  uint32_t alike_ = 0;
  uint32_t uploads_ = 0;
};

}  // namespace weir::sim
