add_library(weir_ingest
  churn.cc dispatch.cc file_job.cc folder.cc handler.cc inotify.cc job_labels.cc local_roots.cc root.cc selection.cc
  service_replies.cc service_request.cc sinks.cc tree.cc watcher.cc)
target_link_libraries(weir_ingest PUBLIC weir_exec PRIVATE weir_http CURL::libcurl nlohmann_json::nlohmann_json)
