add_library(weir_core
  activity.cc admin.cc attempts.cc backlog.cc bucket.cc callers.cc core.cc dedup.cc draft.cc explain.cc grants.cc intake.cc jobs.cc
  keys.cc lanes.cc node.cc outgoing.cc page.cc pools.cc prepare.cc queries.cc records.cc reservations.cc retention.cc
  scheduler.cc stats.cc suggestions.cc types.cc workers.cc)
target_link_libraries(weir_core
  PUBLIC weir_common absl::btree absl::flat_hash_map absl::flat_hash_set absl::inlined_vector
         absl::node_hash_set)
