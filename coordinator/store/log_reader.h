// Tells a torn end of RocksDB's write-ahead log from damage.
//
// RocksDB cannot: it takes a damaged length near the end for the end, skips a zeroed record in
// silence, and refuses an unconfirmed record that a power cut garbled. Weir knows more. It syncs
// each commit before it writes the next, so the start of a commit proves all before it confirmed.
//
// Nor can its public readers, WalFilter and GetUpdatesSince, stand in. They give only sound
// commits, with no offsets to cut at, and only during or after the recovery that this must come
// before.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace weir {

struct LogHealth {
  enum State : uint8_t {
    kWhole,
    kTorn,     // It ends within a commit.
    kGarbled,  // Its end is unreadable. A power cut does that, but so can damage to the last
               // commits.
    kDamaged,  // A commit that was written in full is unreadable.
  };

  State state = kWhole;
  size_t whole_bytes = 0;  // Where the unbroken run of whole commits ends.
};

// Gives each record of that run to `visit`. A manifest is a log too, of other records than commits.
LogHealth InspectLog(std::string_view log, absl::FunctionRef<void(std::string_view record)> visit);

// The sequence numbers of a commit, one for each of its rows.
struct Sequences {
  uint64_t first = 0;
  uint64_t last = 0;
};
Sequences SequencesOf(std::string_view commit);

}  // namespace weir
