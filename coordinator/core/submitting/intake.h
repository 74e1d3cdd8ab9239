// Jobs come in, from whoever sends them.
#pragma once

#include <set>
#include <string>
#include <unordered_set>

#include "coordinator/core/submitting/dedup.h"

namespace weir::core {

// Takes in the jobs of one request, of one part of a job's children, or of one tick.
class Intake {
 public:
  // The id of the job at an earlier position, or 0 if there is none.
  using Earlier = absl::FunctionRef<uint64_t(uint32_t)>;
  static uint64_t NoEarlier(uint32_t /*position*/) { return 0; }

  // `config` is what the jobs were prepared under.
  Intake(Context& context, ConfigPtr config, Sender sender,
         std::optional<Duration> default_expires = {})
      : c_(context),
        config_(std::move(config)),
        sender_(sender),
        default_expires_(default_expires) {}

  // Fills in `answer` unless the job is refused.
  absl::Status Take(absl::StatusOr<Submission>& job, Earlier earlier, v1::Answer& answer);
  // Takes the job only if the cache answers it. Returns the id of the job that did, or else 0.
  uint64_t TakeIfCached(const Submission& job);
  // The types that have been given jobs and have no worker.
  const std::set<std::string>& unserved() const { return unserved_; }

 private:
  absl::Status Resolve(Submission& job, Earlier earlier);
  absl::Status Admit(const Submission& job);
  void Tally(v1::Answer::Outcome outcome) const;

  Context& c_;
  const ConfigPtr config_;
  const Sender sender_;
  const std::optional<Duration> default_expires_;
  Handle<Needs> needs_;
  std::unordered_set<std::string> accepted_;
  std::set<std::string> unserved_;
};

}  // namespace weir::core
