# Shows that the simulation can fail. The target `planted_bugs` builds it once for each bug below,
# with one source file changed, and fails if any of them passes. `planted_bugs_quick` does that for a
# few, and checks that each of the others still fits its source.
add_custom_target(planted_bugs)
add_custom_target(planted_bugs_quick)
set(quick reply_before_commit weight_ignored result_never_swept half_a_commit_applied)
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
  # With the rest of its target, the copy defines all that the target does. So the linker leaves
  # the original in its archive.
  cmake_path(GET source PARENT_PATH folder)
  if(file MATCHES "/cluster/")
    get_target_property(others weir_journal SOURCES)
    list(TRANSFORM others PREPEND ${folder}/)
  elseif(file MATCHES "/core/(state|jobs|submitting|pipelines|running|operating)/")
    get_target_property(others weir_core_handlers SOURCES)
    list(FILTER others INCLUDE REGEX "\\.cc$")
  elseif(file MATCHES "^worker/")
    get_target_property(others weir_sim_session SOURCES)
  else()
    file(GLOB others ${folder}/*.cc)
  endif()
  list(REMOVE_ITEM others ${source})
  add_executable(sim_${name} EXCLUDE_FROM_ALL ${stem}.cc ${others})
  target_link_libraries(sim_${name} PRIVATE weir_sim_parts)
  add_custom_target(planted_${name}
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DSIM=$<TARGET_FILE:sim_${name}> -DFLAGS=${flags}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/catch.cmake)
  add_dependencies(planted_bugs planted_${name})
  add_custom_target(source_${name} DEPENDS ${stem}.cc)
  add_dependencies(sim_${name} source_${name})
  add_dependencies(planted_bugs_quick source_${name})
  if(name IN_LIST quick)
    add_dependencies(planted_bugs_quick planted_${name})
  endif()
endfunction()

set(core coordinator/core)

# 1. Nothing acknowledged is lost.
plant(reply_before_commit coordinator/loop/loop.cc
  "machine_.StartCommit(flight_);"
  "outbox_.Deliver(std::exchange(flight_.messages, {})); machine_.StartCommit(flight_);")
plant(lost_follow_up ${core}/submitting/dedup.cc
  "!Replaces()) return Join("
  "(!Replaces() || unfinished_->IsRunning())) return Join(")
plant(attempts_not_stored ${core}/tables/jobs.cc
  "!= progress) Save(job);"
  "!= progress) {}")

# 2. A limit holds.
plant(weight_ignored ${core}/sched/bucket.cc
  "held + weight > working_limit()"
  "held >= working_limit()")
plant(holder_forgotten_on_restart ${core}/tables/grants.cc
  "const GrantState state = StateIn(record);"
  "const GrantState state = StateIn(record); if (record.job_id() == 0) return true;")
plant(rate_forgotten_on_restart ${core}/sched/bucket.cc
  "+ kForever);\n  Save();"
  "+ kForever);")
plant(lease_forgotten_on_restart ${core}/operating/start.cc
  "c.pools.Load();"
  "c.pools.Load(); c.workers.SetUsualLease(c.Lease());")
plant(broken_stream_releases ${core}/running/worker.cc
  "if (c.grants.TokensOf(worker).empty()) RemoveWorker("
  "RemoveWorker(")
plant(lease_counted_from_receipt worker/session.cc
  "TimeFromMicros(lease.sent_at())"
  "now")
plant(longer_lease_not_renewed coordinator/loop/conversation.cc
  "if (sent_at_) inbox_.Push("
  "if (false) inbox_.Push(")
plant(release_frees_before_work_ends ${core}/operating/cancel.cc
  "if (request.force()) ReleaseByForce(c, *grant);"
  "ReleaseByForce(c, *grant);")

# 3. Permits don't leak or idle.
plant(double_release ${core}/running/release.cc
  "c.grants.Stop(grant, reason);"
  "c.grants.Stop(grant, reason); for (auto& p : c.permits.Of(grant.token())) p.bucket->Free(p.weight, p.probe);")
plant(lost_wakeup ${core}/sched/bucket.cc
  "--probes_;"
  "--probes_; if (used_ > 0) return;")
plant(pool_timer_missed ${core}/background.cc
  "return c.pools.NextDeadline();"
  "return c.pools.NextDeadline() <= c.now() ? c.now() : kNever;")
plant(line_with_room_forgotten ${core}/sched/route.cc
  "if (line.Admits(queue.lightest())) with_room_["
  "if (false) with_room_[")
plant(suspect_benched_without_evidence ${core}/sched/slots.cc
  "health.IsBenched()"
  "health.IsSuspect()")
plant(suspects_not_let_back ${core}/sched/slots.cc
  "if (before == holds_back()) return;"
  "if (type.held_back() == 0) return;")

# 4. One key, one job at a time.
plant(key_freed_before_work_ends ${core}/jobs/place.cc
  "key.grant == nullptr &&"
  "(key.grant == nullptr || !key.grant->IsRunning()) &&")
plant(old_payload_retried ${core}/submitting/dedup.cc
  "Replaces() && newest != id"
  "false")

# 5. At least once, with one accepted outcome.
plant(foreign_ack_accepted ${core}/running/worker.cc
  "grant->worker() == worker"
  "grant->worker() != nullptr")
plant(stopped_work_succeeds worker/session.cc
  "if (work.stopped) ack ="
  "if (work.stopped && ack.ending() != Attempt::SUCCEEDED) ack =")
plant(started_job_expires ${core}/running/end_attempt.cc
  "if (ack.interrupted()) progress.expires_at = kNever;"
  "")

# 6. Everything is bounded.
plant(running_jobs_not_counted ${core}/submitting/dedup.cc
  "IsFull(type_.Unfinished(),"
  "IsFull(type_.Queued(),")
plant(worker_overfilled ${core}/sched/slots.cc
  "++filling_.grants >= offer.use.free"
  "++filling_.grants > offer.use.free")
plant(errors_never_swept ${core}/tables/jobs.cc
  "TableOf(kind), Table::kHistory}"
  "TableOf(kind)}")
plant(payload_never_swept ${core}/tables/stored_spec.cc
  "records_.Delete(Table::kPayloads, row);"
  ";")
plant(result_never_swept ${core}/tables/waits.cc
  "jobs_.results.DropUse(link.job_id());"
  ";")

# Pipelines and schedules.
plant(resumed_before_last_child ${core}/pipelines/resume.cc
  "wait.left() == 0 &&"
  "wait.left() <= 1 &&")
plant(failed_after_ignored ${core}/pipelines/resume.cc
  "wait.number() > 0 || wait.record().even_if_failed()"
  "true")
plant(child_spawned_twice ${core}/pipelines/children.cc
  "status.ok() ? Link("
  "if (status.ok()) intake.Take(child, earlier, answer).IgnoreError(); status.ok() ? Link(")
plant(cycle_not_noticed ${core}/tables/cycles.cc
  "IsWaitedFor(*own)"
  "false")
plant(wait_forgotten_on_restart ${core}/operating/start.cc
  "c.waits.Load();"
  "")
plant(tick_doubled ${core}/tables/schedules.cc
  "schedule.record_.set_done_until(tick.time_since_epoch().count());\n  Save(schedule);"
  "schedule.record_.set_done_until(tick.time_since_epoch().count());")
plant(tick_lost ${core}/submitting/schedule.cc
  "all ? kMaxMissedTicks : 1"
  "1")

plant(successor_starts_too_soon ${core}/pipelines/resume.cc
  "return c.grants.IsStopping(id);"
  "return false;")
plant(job_joins_itself ${core}/submitting/dedup.cc
  "&& IsSender(*unfinished_);"
  "&& false;")

# Only the guilty job pays, and computed claims hold.
plant(neighbour_charged ${core}/running/end_attempt.cc
  "= ExcuseFor(c, grant, job, ack);"
  "= nullptr;")
plant(alone_on_a_busy_worker ${core}/sched/slots.cc
  "offer != nullptr && owner_.BusyOf(*offer) == 0"
  "offer != nullptr")
plant(added_claims_not_held ${core}/running/add_claims.cc
  "UpdateLane(c, job, /*needs_changed=*/true);"
  "")

# Teams.
plant(tenants_share_a_budget ${core}/state/lanes.cc
  "pool.spec().per_tenant ? needs.tenant() : key"
  "key")
plant(keys_shared_between_tenants ${core}/state/prepare.cc
  "DedupsByTenant(type) ? spec.tenant() : std::string()"
  "std::string()")
plant(others_job_cancelled ${core}/jobs/view.cc
  "return Owns(key, *job);"
  "return true;")
plant(child_leaves_its_tenant ${core}/pipelines/children.cc
  "Confine(parent.confinement(),"
  "Confine(v1::Confinement(),")
plant(failure_reports_loop ${core}/jobs/failure.cc
  "if (failed.failure_of() != 0) return;"
  "")
plant(change_not_told ${core}/operating/watch.cc
  "finished_at < watcher_.cursor.since"
  "finished_at <= c_.now()")
plant(request_forgotten_on_restart ${core}/operating/start.cc
  "c.requests.Load();"
  "")

# Batches.
set(flags --batches)
plant(batch_too_large ${core}/sched/batch_group.cc
  "places.size() + 1 >= rules.max_jobs"
  "places.size() >= rules.max_jobs")
plant(batch_too_heavy ${core}/sched/batch_group.cc
  "bound.taken + weight <= bound.whole"
  "weight <= bound.whole")
plant(batch_takes_its_first_weight ${core}/sched/permits.cc
  "std::max(largest, weights[i])"
  "claim.weight")
plant(batch_pays_for_one ${core}/sched/permits.cc
  "bucket.Spend(sum)"
  "bucket.Spend(largest)")
plant(batch_pays_for_its_first_twice ${core}/sched/permits.cc
  "bucket.Spend(sum)"
  "bucket.Spend(sum + (jobs > 1 ? claim.weight : 0))")
plant(mixed_batch_shows_its_error ${core}/running/end_attempt.cc
  "grant.terms().mixed && ack.ending() != Attempt::CANCELLED"
  "false")
plant(mixed_batch_shows_its_log ${core}/running/release.cc
  "ack.has_log() && !grant.terms().mixed"
  "ack.has_log()")

# Resources.
set(flags --resources)
plant(capacity_overrun ${core}/sched/cache.cc
  "size <= capacity_ && in_use_ + needed.size() - shared <= kMaxLoaded"
  "true")
plant(cold_job_starves ${core}/sched/swaps.cc
  "IsDue(lane, worker)"
  "false")
plant(lower_priority_starves ${core}/sched/swaps.cc
  "workers == 0 && ShouldYield(lane, worker)"
  "false")
plant(swapped_too_soon ${core}/sched/swaps.cc
  "IsDue(lane, worker)"
  "true")
plant(higher_priority_waits_for_swap_after ${core}/sched/swaps.cc
  "rival && !yields && priority <= rival->priority"
  "rival && !yields")
plant(idle_worker_not_woken ${core}/sched/swaps.cc
  "caches_.WakeAt(until)"
  "void()")
plant(failed_load_charged ${core}/running/end_attempt.cc
  "Caches::MayYetBeLoaded(*lane.resources(), lane.waits())"
  "false")
plant(timeout_runs_during_load ${core}/running/loading.cc
  "terms.timeout_at = LoadEndsBy(c, job)"
  "terms.timeout_at")

# Revisions, retried children, deletion and blobs.
set(flags --deploys)
plant(lanes_keep_old_revision ${core}/running/worker.cc
  "if (lanes_change) RenewLanes(c);"
  "if (lanes_change && hello == nullptr) RenewLanes(c);")
plant(retried_child_left_out ${core}/submitting/submit.cc
  "c.waits.OnRetry(id, answer.id());"
  "")
plant(deleted_before_work_ends ${core}/operating/delete.cc
  "c.grants.IsStopping(id) ||"
  "")
plant(outcome_blob_not_held ${core}/tables/waits.cc
  "if (outcome.has_result_blob())"
  "if (false)")

# Signals.
set(flags --signals)
plant(signal_sent_twice ${core}/pipelines/signals.cc
  "c.requests.Add(id, std::move(sent));"
  "")
plant(signals_forgotten_on_restart ${core}/tables/signals.cc
  "mailboxes_[NumberOf(row.substr(1))] ="
  "Size() =")
plant(callback_works_twice ${core}/tables/signals.cc
  "return mailboxes_.contains(job_id) &&"
  "return false &&")

# Output.
set(flags --output)
plant(reader_not_restarted ${core}/tables/outputs.cc
  "bool found = false;"
  "bool found = true;")
plant(saved_output_dropped ${core}/tables/outputs.cc
  "if (cursor.count == 0) return"
  "return")
plant(chunks_not_sent_again worker/pending_output.cc
  "queue.sent = 0;"
  "for (; queue.sent > 0; --queue.sent, ++queue.stored) queue.chunks.pop_front();")

# Sequences.
set(flags --sequences)
plant(turn_passed_before_work_ends ${core}/jobs/turns.cc
  "c.jobs.sequences.AwaitStop(job.id());"
  "")
plant(failure_forgotten ${core}/tables/sequences.cc
  "if (may_have_failures_) ReadFailure(*sequence, 0);"
  "")
plant(failure_not_skipped ${core}/jobs/turns.cc
  "if (first.progress().skip_failed) return c"
  "if (false) return c")
plant(cycle_through_sequence_not_noticed ${core}/tables/cycles.cc
  "if (child.progress().in_sequence)"
  "if (false)")

# Early grants.
set(flags --quick)
plant(candidates_not_withheld ${core}/operating/start.cc
  "WithholdCandidates(c, candidates);"
  "")
plant(early_grant_not_covered ${core}/tables/candidates.cc
  "covers(stored_) && covers(storing_)"
  "true")
plant(tokens_not_reserved ${core}/tables/candidates.cc
  "meta_.ReserveTokens(4 * kMaxCandidates)"
  "UINT64_MAX")
plant(commit_in_flight_forgotten ${core}/tables/candidates.cc
  "allows(*storing_)"
  "storing_->streams.contains(stream)")
plant(changed_candidate_leaves_early ${core}/jobs/place.cc
  "c.candidates.Void(job.id());"
  "")
plant(candidates_freed_by_first_taker ${core}/running/early.cc
  "c.candidates.HasUnheard() ||"
  "")
plant(candidate_not_claimed ${core}/running/early.cc
  "Transfer(c, *grant, worker, token);"
  "")
plant(lost_candidate_not_charged ${core}/running/early.cc
  "lost || c.candidates.lost()"
  "false")
plant(last_attempt_leaves_early ${core}/running/early.cc
  "&& !IsOnLastAttempt(c, job)"
  "")

# A cluster's journal.
set(flags --cluster)
set(cluster coordinator/cluster)
plant(deposed_leader_renews ${cluster}/leader.cc
  "std::string_view rest = commit;"
  "if (commit.empty()) return ending_; std::string_view rest = commit;")
plant(reply_before_append ${cluster}/leader.cc
  "if (!appended.ok()) return ending_ = appended.status();"
  "if (!appended.ok()) return absl::OkStatus();")
plant(half_a_commit_applied ${cluster}/standby.cc
  "if (next.unfinished()) {"
  "if (false) {")
plant(unfinished_commit_kept ${cluster}/standby.cc
  "if (next.term() != seen_.term()) tail_.clear();"
  "")
plant(trimmed_too_far ${cluster}/trimming.cc
  "copies[std::min<size_t>(copies.size(), 2) - 1]"
  "copies[0]")

# A cluster's clock, its leases without etcd, and an etcd from a snapshot.
plant(clock_stops_while_all_are_down ${cluster}/standby.cc
  "const bool is_live ="
  "if (!ahead_ && seen_.time() != 0) ahead_ = TimeFromMicros(seen_.time()) - polled_at_; const bool is_live =")
plant(skewed_host_moves_clock ${cluster}/leader.cc
  "ahead_(from.ahead())"
  "ahead_()")
plant(one_answer_renews ${cluster}/tenure.cc
  "!std::ranges::includes(confirming, rivals)"
  "confirming.empty()")
plant(own_claim_not_reported ${cluster}/election.cc
  "claimed_after_ = after;"
  "")
plant(claim_off_the_roster ${cluster}/election.cc
  "if (IsListed(head, address) ||"
  "if (true ||")
plant(no_renewal_without_etcd ${cluster}/tenure.cc
  "confirmed_at_ = std::max(confirmed_at_, asked_at);"
  "")
plant(old_etcd_believed ${cluster}/election.cc
  "for (const store::Presence& replica : replicas) {"
  "return {}; for (const store::Presence& replica : replicas) {")
