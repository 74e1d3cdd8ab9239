add_library(weir_common
  callback_token.cc canonical_json.cc clock.cc config.cc config_rules.cc declared.cc cron.cc fetch_jobs.cc host_memory.cc job_log.cc log.cc proto_json.cc resources.cc secrets.cc settings.cc
  sha256.cc spec.cc text.cc timetable.cc url.cc version.cc yaml_reader.cc)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(weir_common
  PUBLIC weir_protos absl::status absl::statusor absl::strings absl::time fmt::fmt Threads::Threads
  PRIVATE absl::inlined_vector CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::RE2 spdlog::spdlog yaml-cpp)
# A program that links one file of a unity build links them all. These stay apart, so that a client
# does not need their libraries.
set_source_files_properties(callback_token.cc config.cc config_rules.cc fetch_jobs.cc host_memory.cc sha256.cc url.cc net/metrics.cc net/web_server.cc
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(weir_net net/listen.cc net/metrics.cc net/tls.cc net/tls_copies.cc net/web_server.cc)
target_include_directories(weir_net PUBLIC include)
target_link_libraries(weir_net PUBLIC weir_common PRIVATE OpenSSL::SSL PkgConfig::MICROHTTPD PkgConfig::PROMETHEUS)

add_library(weir_client
  client/address_list.cc client/admin.cc client/blobs.cc client/channel.cc client/connection.cc
  client/endpoint.cc client/job_waits.cc client/jobs.cc client/output.cc
  client/shared_submits.cc client/submit.cc client/values.cc client/watch.cc client/within.cc)
add_library(weir::client ALIAS weir_client)
target_include_directories(weir_client PUBLIC include)
target_link_libraries(weir_client PUBLIC weir_common PRIVATE weir_grpc weir_net)
