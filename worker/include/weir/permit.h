// Sharing a pool with code that is not a job.
//
//   absl::StatusOr<weir::Permit> permit = weir::Permit::Acquire({"db=2"});
//   if (permit.ok()) Query(permit->lost());
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "weir/worker.h"

namespace weir {

// Waits in the queue for the permits, runs `work` while they are held, and returns its Ack. The
// ending is LOST if the lease could not be kept, and CANCELLED if an operator released the permits.
// `stop` gives up the wait, with CANCELLED; it does not interrupt the work. `slots`, `drain` and
// `http` of the options are not used.
absl::StatusOr<v1::Ack> Hold(const v1::PermitSpec& spec, const Handler& work,
                             const WorkerOptions& options = {}, const std::stop_token& stop = {});

// The same, as an object that holds the permits for as long as it lives.
class Permit {
 public:
  static absl::StatusOr<Permit> Acquire(const v1::PermitSpec& spec,
                                        const WorkerOptions& options = {},
                                        const std::stop_token& stop = {});
  // Each claim is "POOL[:KEY][=WEIGHT]".
  static absl::StatusOr<Permit> Acquire(std::initializer_list<std::string> claims,
                                        const WorkerOptions& options = {},
                                        const std::stop_token& stop = {});

  Permit(Permit&&) noexcept;
  Permit& operator=(Permit&&) noexcept;
  ~Permit();

  // The fencing token.
  uint64_t token() const;
  // Fires shortly before the permits may go to others, because the coordinator cannot be reached,
  // or when an operator releases them.
  std::stop_token lost() const;

 private:
  struct Held;
  Permit();

  std::unique_ptr<Held> held_;
};

}  // namespace weir
