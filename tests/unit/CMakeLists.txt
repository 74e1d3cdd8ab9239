add_executable(unit_tests canonical_json_test.cc config_test.cc events_test.cc fit_tree_test.cc host_memory_test.cc inbox_test.cc large_requests_test.cc
  metrics_test.cc records_test.cc resource_cache_test.cc rules_test.cc secrets_test.cc session_test.cc
  timetable_test.cc trimming_test.cc values_test.cc
  session_output_test.cc)
target_link_libraries(unit_tests PRIVATE weir_core weir_fetch weir_ingest weir_journal weir_routes weir_rpc PkgConfig::RE2
  GTest::gmock_main)
target_compile_definitions(unit_tests PRIVATE WEIR_SESSIONS="${PROJECT_SOURCE_DIR}/tests/sessions")
add_test(NAME unit COMMAND unit_tests)

find_package(rapidcheck REQUIRED)
add_executable(property_tests canonical_json_properties_test.cc)
target_link_libraries(property_tests PRIVATE weir_common rapidcheck GTest::gtest_main)
add_test(NAME properties COMMAND property_tests)
