add_library(weir_loop committer.cc conversation.cc inbox.cc loop.cc outbox.cc output_reader.cc)
target_link_libraries(weir_loop PUBLIC weir_core absl::flat_hash_map absl::flat_hash_set)
