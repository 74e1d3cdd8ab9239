add_executable(weir_e2e
  backup_test.cc commands_test.cc confinement_test.cc errors_test.cc faults_test.cc fetch_test.cc folders_test.cc http_test.cc
  ingest_test.cc jobs_test.cc library_test.cc monitoring_test.cc output_test.cc pipelines_test.cc pools_test.cc
  resources_test.cc routes_test.cc schedules_test.cc security_test.cc services_test.cc teams_test.cc terminal_test.cc
  blob_bucket_test.cc blob_kills_test.cc blob_store_test.cc delete_test.cc large_values_test.cc purge_test.cc signals_test.cc
  streaming_commands_test.cc)
target_link_libraries(weir_e2e PRIVATE weir_store weir_harness weir_grpc PkgConfig::HTTPLIB nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
target_compile_definitions(weir_e2e PRIVATE
  WEIR_EXAMPLES="${PROJECT_SOURCE_DIR}/examples" WEIR_EXAMPLE_BINARY="$<TARGET_FILE:weir_example>")
add_dependencies(weir_e2e weir_example)
gtest_discover_tests(weir_e2e DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 180)
