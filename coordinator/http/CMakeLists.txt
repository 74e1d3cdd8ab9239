# The dashboard's files go into the program as they are.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
file(GLOB assets CONFIGURE_DEPENDS dashboard/*.css dashboard/*.html dashboard/*.js dashboard/*.svg)
list(APPEND assets ${CHART_JS})
set(embeds "")
foreach(path IN LISTS assets)
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER "weir_asset_${name}" symbol)
  # The hash is for ccache and the build, which don't see what the assembler includes.
  file(SHA256 ${path} hash)
  string(APPEND embeds "WEIR_ASSET(${symbol}, \"${name}\", \"${path}\")  // ${hash}\n")
endforeach()
file(CONFIGURE OUTPUT assets.inc CONTENT "${embeds}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set_source_files_properties(assets.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(weir_routes assets.cc callbacks.cc download.cc events.cc metrics.cc output_feed.cc
                        output_streams.cc public.cc reports.cc routes.cc standby.cc)
target_include_directories(weir_routes PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(weir_routes PUBLIC weir_api weir_net PRIVATE weir_client weir_grpc nlohmann_json::nlohmann_json)
weir_optimize_less(weir_routes)
