# Makes a folder's sources the target weir_core_FOLDER, and fails its build if any of its files has an
# #include that matches one of the patterns in NEVER.
function(weir_core_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINKS;NEVER")
  file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.h)
  set(check ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)
  list(JOIN arg_NEVER "|" never)
  add_custom_command(
    OUTPUT ${folder}.checked
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder} -DNEVER=${never} -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${folder}.checked
    DEPENDS ${files} ${check}
    VERBATIM)
  add_library(weir_core_${folder} ${files} ${folder}.checked)
  target_link_libraries(weir_core_${folder} PUBLIC ${arg_LINKS})
endfunction()

# Each may include only those before it. The first pattern is for the files in this folder itself.
set(above "core/[a-z_]+\\.h" "coordinator/(api|http|loop|rpc|store)/" "cli/" "\"worker/" "\\.\\./")

weir_core_layer(tables
  LINKS weir_common absl::btree absl::flat_hash_map absl::inlined_vector
  NEVER ${above} "core/(sched|lifecycle|report)/")
# Of tables/, it may use only the tools that are not about jobs.
weir_core_layer(sched
  LINKS weir_core_tables
  NEVER ${above} "core/(lifecycle|report)/" "\\.pb\\.h" "common/(settings|spec)\\.h"
        "tables/(audit|caller|disk|g|jobs|key|meta|needs|over|page|re|saved|schedules|tenant|types|w)")
weir_core_layer(lifecycle LINKS weir_core_sched NEVER ${above} "core/report/" "tables/(overlay|page)")
weir_core_layer(report LINKS weir_core_lifecycle NEVER ${above})

add_library(weir_core core.cc remedies.cc)
target_link_libraries(weir_core PUBLIC weir_core_report)
weir_optimize_less(weir_core_report)

# Apart, because only tests call it.
add_library(weir_core_invariants EXCLUDE_FROM_ALL invariants.cc)
target_link_libraries(weir_core_invariants PUBLIC weir_core)
