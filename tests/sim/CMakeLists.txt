# Session is compiled here because the rest of the worker library would bring gRPC with it.
add_library(weir_sim_session ${PROJECT_SOURCE_DIR}/worker/session.cc ${PROJECT_SOURCE_DIR}/worker/pending_output.cc)
target_link_libraries(weir_sim_session PUBLIC weir_common absl::btree)
set_target_properties(weir_sim_session PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(weir_sim_parts OBJECT
  answers.cc batches.cc cache.cc capacity.cc checker.cc clients.cc commands.cc deploy_checker.cc faults.cc
  handler.cc host.cc job_book.cc load_book.cc lone.cc main.cc menu.cc operators.cc output_checker.cc
  permit_book.cc pipeline_checker.cc process.cc progress.cc readers.cc restart.cc run.cc senders.cc
  sequence_checker.cc signal_checker.cc steady_stream.cc swaps.cc team_checker.cc terms.cc testbed.cc trace.cc
  work_checker.cc worker.cc
  cluster/cluster.cc cluster/drills.cc cluster/etcd.cc cluster/fiber.cc cluster/replica.cc)
target_link_libraries(weir_sim_parts PUBLIC
  weir_core_invariants weir_journal weir_methods weir_sim_session PkgConfig::JEMALLOC)

add_executable(weir_sim)
target_link_libraries(weir_sim PRIVATE weir_sim_parts)

set(WEIR_SIM_SEEDS 1000 CACHE STRING "How many seeds the simulation runs as a test")
add_test(NAME sim COMMAND weir_sim --seeds ${WEIR_SIM_SEEDS})
add_test(NAME sim_replays
  COMMAND ${CMAKE_COMMAND} -DSIM=$<TARGET_FILE:weir_sim> -P ${CMAKE_CURRENT_SOURCE_DIR}/replay.cmake)

add_subdirectory(planted)
