add_library(weir_exec command.cc control.cc guardian.cc job_calls.cc keeper.cc leftovers.cc outcome_json.cc process_tree.cc result_buffer.cc
  sentinel.cc spool.cc)
target_link_libraries(weir_exec PUBLIC weir_worker)
weir_optimize_less(weir_exec)
