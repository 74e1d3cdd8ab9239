add_library(weir_bench_load load.cc timeline.cc drivers/driver.cc)
target_link_libraries(weir_bench_load PUBLIC fmt::fmt absl::synchronization Threads::Threads
                      PRIVATE nlohmann_json::nlohmann_json)

function(weir_bench_driver name)
  add_executable(weir_bench_${name} drivers/${name}.cc)
  target_link_libraries(weir_bench_${name} PRIVATE weir_bench_load PkgConfig::JEMALLOC ${ARGN})
endfunction()

weir_bench_driver(weir weir_worker)
weir_bench_driver(output weir_worker)
weir_bench_driver(echo weir_grpc weir_common)
weir_bench_driver(stream weir_grpc weir_common)
weir_bench_driver(models weir_core)
pkg_check_modules(NATS QUIET IMPORTED_TARGET libnats)
if(NATS_FOUND)
  weir_bench_driver(jetstream PkgConfig::NATS)
endif()

# The rest only starts processes and reads what they recorded.
add_compile_options(-O0)

add_executable(weir_bench adaptive.cc backlog.cc blobs.cc cluster.cc dimensions.cc files.cc gpus.cc linear.cc main.cc output.cc peers.cc
               pipelines.cc promptness.cc report.cc sdks.cc signals.cc stalls.cc system.cc teams.cc throughput.cc usage.cc)
target_link_libraries(weir_bench PRIVATE weir_bench_load weir_harness weir_grpc absl::flags_parse
                      nlohmann_json::nlohmann_json PkgConfig::HTTPLIB PkgConfig::JEMALLOC)
target_compile_definitions(weir_bench PRIVATE
  WEIR_BUILD="${PROJECT_BINARY_DIR}" WEIR_DRIVERS="${CMAKE_CURRENT_SOURCE_DIR}/drivers")
add_dependencies(weir_bench weir_bench_weir weir_bench_echo weir_bench_models weir_bench_output weir_bench_stream)

add_executable(weir_bench_test timeline_test.cc)
target_link_libraries(weir_bench_test PRIVATE weir_bench_load GTest::gtest_main)
gtest_discover_tests(weir_bench_test)
