# Compiles precompiled.h once, for all the targets that are given to weir_precompile.
file(CONFIGURE OUTPUT precompiled.cc CONTENT "")
add_library(weir_precompiled OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/precompiled.cc)
target_link_libraries(weir_precompiled PRIVATE weir_protos absl::statusor fmt::fmt)
target_precompile_headers(weir_precompiled PRIVATE ${CMAKE_CURRENT_LIST_DIR}/precompiled.h)

# For every target in these folders and below them.
function(weir_precompile)
  foreach(folder IN LISTS ARGN)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      target_precompile_headers(${target} REUSE_FROM weir_precompiled)
    endforeach()
    get_directory_property(below DIRECTORY ${folder} SUBDIRECTORIES)
    weir_precompile(${below})
  endforeach()
endfunction()
