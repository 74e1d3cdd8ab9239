#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/clock.h"
#include "coordinator/cluster/standby.h"
#include "coordinator/cluster/tenure.h"
#include "coordinator/core/tables/now.h"

namespace weir::cluster {

// Writes one term of the journal. It repeats an append for as long as its Tenure says. After any
// error it has ended, and its last commit may or may not count: only the journal can say. It is not
// thread-safe.
class Leader {
 public:
  // `from` must be current.
  Leader(Journal& journal, Keep keep, const Standby& from, Tenure& tenure,
         std::function<Time()> clock);

  // `writer` is random.
  absl::Status Claim(const std::string& address, uint64_t writer);
  // Once this has returned, what was known before it began may be said: no other leader has come
  // since. An `object` that has the commit is named in its place.
  absl::Status Commit(const core::Changes& changes,
                      const std::optional<store::Entry::Object>& object = {});
  // Appends an empty entry if it is time to.
  absl::Status Beat();
  // Any standby may then claim at once.
  absl::Status HandOver();

  // The roster for its next entries.
  void set_replicas(std::vector<std::string> replicas) { replicas_ = std::move(replicas); }

  core::JournalTime time() const { return {ahead_, TimeFromMicros(position_.time())}; }
  // How far the core's clock is ahead of this host's.
  void set_ahead(Duration ahead) { ahead_ = ahead; }

  const absl::Status& ending() const { return ending_; }
  const Position& position() const { return position_; }
  const Position& stored() const { return stored_; }

 private:
  absl::Status Append(Position next, std::string_view part,
                      const store::Entry::Object* object = nullptr);

  Journal& journal_;
  const Keep keep_;
  Tenure& tenure_;
  const std::function<Time()> clock_;
  Position position_;
  Position stored_;
  std::string head_;
  std::vector<std::string> replicas_;
  std::optional<Duration> ahead_;
  Time appended_at_;
  Time stored_at_;
  absl::Status ending_;
};

}  // namespace weir::cluster
