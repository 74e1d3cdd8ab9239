# The folders, from the bottom up. Each may include only those before it, or the build fails.
set(layers tables sched state jobs submitting pipelines running operating report)

set(check ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)
set(above ${layers})
foreach(layer IN LISTS layers)
  list(POP_FRONT above)
  # The first pattern is for the files in this folder itself.
  set(never "core/[a-z_]+\\.h" "coordinator/(api|cluster|http|loop|rpc|store)/" "cli/" "\"worker/" "\\.\\./")
  list(TRANSFORM above REPLACE "(.+)" "core/\\1/" OUTPUT_VARIABLE higher)
  list(APPEND never ${higher})
  if(layer STREQUAL sched)
    # Of tables/, it may use only the tools that are not about jobs.
    list(APPEND never "\\.pb\\.h" "common/(settings|spec)\\.h"
         "tables/(audit|caller|disk|g|jobs|key|m|needs|o|page|re|saved|schedules|stored|tenant|types|w)")
  elseif(NOT layer STREQUAL tables)
    list(APPEND never "tables/(old_layout|overlay|page)")
  endif()
  list(JOIN never "|" never)
  file(GLOB ${layer} CONFIGURE_DEPENDS ${layer}/*.cc ${layer}/*.h)
  add_custom_command(
    OUTPUT ${layer}.checked
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${layer} -DNEVER=${never} -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${layer}.checked
    DEPENDS ${${layer}} ${check}
    VERBATIM)
  list(APPEND ${layer} ${layer}.checked)
endforeach()

add_library(weir_core_tables ${tables})
target_link_libraries(weir_core_tables PUBLIC weir_common absl::btree absl::flat_hash_map absl::inlined_vector PRIVATE OpenSSL::Crypto)
add_library(weir_core_sched ${sched})
target_link_libraries(weir_core_sched PUBLIC weir_core_tables)
# One target, so that a job's way through these folders is compiled as a whole.
add_library(weir_core_handlers ${state} ${jobs} ${submitting} ${pipelines} ${running} ${operating})
target_link_libraries(weir_core_handlers PUBLIC weir_core_sched)
add_library(weir_core_report ${report})
target_link_libraries(weir_core_report PUBLIC weir_core_handlers)
weir_optimize_less(weir_core_report)

add_library(weir_core background.cc core.cc remedies.cc)
target_link_libraries(weir_core PUBLIC weir_core_report)

# Apart, because only tests call it.
add_library(weir_core_invariants EXCLUDE_FROM_ALL invariants.cc)
target_link_libraries(weir_core_invariants PUBLIC weir_core)
