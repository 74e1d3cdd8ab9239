add_executable(scenario_tests
  backlog_test.cc batch_test.cc budget_test.cc conversation_test.cc early_test.cc flow_test.cc output_test.cc pipeline_test.cc render.cc rig.cc story.cc
  story_admin.cc story_blobs.cc story_clients.cc story_pipelines.cc story_teams.cc story_workers.cc
  sequence_test.cc signal_test.cc story_signals.cc teams_test.cc transcript_test.cc words.cc)
target_link_libraries(scenario_tests PRIVATE weir_core_invariants weir_methods GTest::gmock GTest::gtest_main)
target_compile_definitions(scenario_tests PRIVATE WEIR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_test(NAME scenarios COMMAND scenario_tests)
