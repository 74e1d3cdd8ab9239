# The dashboard's files go into the program as they are.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
file(GLOB assets CONFIGURE_DEPENDS dashboard/*.css dashboard/*.html dashboard/*.js dashboard/*.svg)
list(APPEND assets ${CHART_JS})
set(embeds "")
foreach(path IN LISTS assets)
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER "weir_asset_${name}" symbol)
  string(APPEND embeds "WEIR_ASSET(${symbol}, \"${name}\", \"${path}\")\n")
endforeach()
file(CONFIGURE OUTPUT assets.inc CONTENT "${embeds}")
set_source_files_properties(assets.cc PROPERTIES OBJECT_DEPENDS "${assets}"
                            SKIP_UNITY_BUILD_INCLUSION ON)

add_library(weir_routes assets.cc metrics.cc reports.cc routes.cc)
target_include_directories(weir_routes PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(weir_routes PUBLIC weir_api weir_net PRIVATE nlohmann_json::nlohmann_json)
weir_optimize_less(weir_routes)
