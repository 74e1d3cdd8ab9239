# Shows that the simulation can fail. The target `planted_bugs` builds it once for each bug below,
# with one source file changed, and fails if any of them passes.
add_custom_target(planted_bugs)
add_compile_options(-O0 -w)
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(plant name file right wrong)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set(source ${PROJECT_SOURCE_DIR}/${file})
  file(CONFIGURE OUTPUT ${stem}.cmake @ONLY
       CONTENT "set(right [==[@right@]==])\nset(wrong [==[@wrong@]==])\n")
  add_custom_command(
    OUTPUT ${stem}.cc
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${source} -DSTEM=${stem}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/mutate.cmake
    DEPENDS ${source} ${stem}.cmake mutate.cmake)
  # The copy defines all that the original does, so the linker leaves that in its archive.
  add_executable(sim_${name} EXCLUDE_FROM_ALL ${stem}.cc)
  target_link_libraries(sim_${name} PRIVATE weir_sim_parts)
  add_custom_target(planted_${name}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DSIM=$<TARGET_FILE:sim_${name}>
            -P ${CMAKE_CURRENT_SOURCE_DIR}/catch.cmake)
  add_dependencies(planted_bugs planted_${name})
endfunction()

# 1. Nothing acknowledged is lost.
plant(reply_before_commit coordinator/loop/round.cc
  "commit(effects.changes);"
  "outbox.Deliver(std::exchange(effects.messages, {})); commit(effects.changes);")
plant(lost_follow_up coordinator/core/dedup.cc
  "!Replaces()) return Join("
  "(!Replaces() || unfinished_->stage == Stage::kRunning)) return Join(")
plant(attempts_not_stored coordinator/core/attempts.cc
  "SaveJob(s, job);"
  "")

# 2. A limit holds.
plant(weight_ignored coordinator/core/bucket.cc
  "used_ + weight > working_limit_"
  "used_ >= working_limit_")
plant(holder_forgotten_on_restart coordinator/core/grants.cc
  "s.records.Write(Table::kGrants,"
  "if (grant.job_id != 0) s.records.Write(Table::kGrants,")
plant(rate_forgotten_on_restart coordinator/core/grants.cc
  "s.pools.Save(*bucket);"
  "{}")
plant(promise_forgotten_on_restart coordinator/core/workers.cc
  "Duration(s.meta.promise())"
  "s.Lease()")
plant(broken_stream_releases coordinator/core/workers.cc
  "if (worker.grants.empty()) Remove("
  "Remove(")
plant(lease_counted_from_receipt worker/session.cc
  "TimeFromMicros(lease.sent_at())"
  "now")
plant(longer_lease_not_renewed coordinator/loop/conversation.cc
  "if (sent_at_) inbox_.Push("
  "if (false) inbox_.Push(")

# 3. Permits don't leak or idle.
plant(double_release coordinator/core/grants.cc
  "grant.stop_reason = reason;"
  "grant.stop_reason = reason; for (auto& p : grant.permits) p.bucket->Free(p.weight, p.probe);")
plant(lost_wakeup coordinator/core/bucket.cc
  "--probes_;"
  "--probes_; if (used_ > 0) return;")
plant(pool_timer_missed coordinator/core/core.cc
  "s.pools.NextDeadline()"
  "kNever")

# 4. One key, one job at a time.
plant(key_freed_before_work_ends coordinator/core/jobs.cc
  "key.grant == nullptr ?"
  "key.grant == nullptr || !key.grant->IsLive() ?")
plant(old_payload_retried coordinator/core/dedup.cc
  "Replaces() && !newest"
  "false")

# 5. At least once, with one accepted outcome.
plant(foreign_ack_accepted coordinator/core/workers.cc
  "FindFromFront(worker->grants, ack.token());\n        held != worker->grants.end()"
  "s.grants.find(ack.token()); held != s.grants.end() && held->second->worker != nullptr")
plant(stopped_work_succeeds worker/session.cc
  "if (work.stopped) ack ="
  "if (work.stopped && ack.ending() != Attempt::SUCCEEDED) ack =")

# 6. Everything is bounded.
plant(running_jobs_not_counted coordinator/core/dedup.cc
  "type_.Unfinished() >="
  "type_.Queued() >=")
plant(batch_overfills_worker coordinator/core/grants.cc
  "++grants_ >= worker.free_slots"
  "++grants_ > worker.free_slots")
plant(errors_never_swept coordinator/core/jobs.cc
  "Table::kSpecs, Table::kErrors}"
  "Table::kSpecs}")
