add_executable(weir
  audit.cc backup.cc cancel.cc config_check.cc coordinator.cc cluster.cc config_in_force.cc count.cc delete.cc dev.cc events.cc explain.cc fetch.cc
  filter.cc flags.cc get.cc job.cc job_emit.cc key.cc lines.cc list.cc local_cluster.cc logs.cc read_output.cc send_signal.cc
  main.cc output.cc pause.cc pool.cc progress.cc release.cc restore.cc retry.cc run.cc schedule.cc serving.cc signals.cc
  spec_flags.cc stats.cc submit.cc terminal.cc wait.cc wait_notice.cc watch.cc watching.cc worker.cc)
target_link_libraries(weir PRIVATE
  weir_coordinator weir_fetch weir_ingest weir_store absl::synchronization CLI11::CLI11
  nlohmann_json::nlohmann_json PkgConfig::GRPC
  PkgConfig::JEMALLOC)
weir_optimize_less(weir)
