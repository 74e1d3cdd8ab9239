// How commits become entries of the journal, and reach a replica's store.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "coordinator/core/tables/disk.h"
#include "weir/store/journal.pb.h"

namespace weir::cluster {

using store::Position;

// Makes changes durable in a replica's store, all or nothing, with the Position that they come to.
using Keep = std::function<void(const core::Changes&, const std::string& position)>;

std::string Serialized(const core::Changes& changes);
// On top of what `changes` has. Returns false if it can't be read.
bool MergeSerialized(const std::string& commit, core::Changes& changes);

std::string ChecksumOf(const Position& before, const Position& position, std::string_view part);

core::Rows& MetaRows(core::Changes& changes);
// Nothing if the store is no cluster's.
std::optional<Position> PositionOf(core::Disk& disk);

}  // namespace weir::cluster
