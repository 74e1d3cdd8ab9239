add_library(weir_worker engine.cc grant_values.cc link.cc pending_output.cc permit.cc probes.cc resource_cache.cc running_job.cc session.cc threads.cc worker.cc)
add_library(weir::worker ALIAS weir_worker)
target_include_directories(weir_worker PUBLIC include)
target_link_libraries(weir_worker PUBLIC weir_client absl::flat_hash_map PRIVATE weir_grpc weir_net)

# The program's own workers. A project that wants only the library need not have what they link.
if(WEIR_PROGRAM)
  add_subdirectory(exec)
  add_subdirectory(fetch)
  add_subdirectory(http)
  add_subdirectory(ingest)
endif()
