#include "coordinator/core/remedies.h"

#include <algorithm>

#include "common/fetch_jobs.h"
#include "common/text.h"

namespace weir::core {
namespace {

// What `weir pool set` must name to change the bucket. A key that has been set keeps what it has
// when its pool changes.
std::string NameToSet(const Bucket& bucket) {
  const Pool& pool = bucket.pool();
  return pool.FindSetKey(bucket.key()) == nullptr ? pool.name() : bucket.Name();
}

std::string RaiseLimit(const Claim& claim) {
  const Pool& pool = claim.bucket->pool();
  const uint32_t limit = claim.bucket->settings().limit;
  const bool is_set = pool.FindSetKey(claim.bucket->key()) != nullptr;
  if (limit != pool.spec().limit && !is_set) return "its limit under `overrides` in the config";
  return fmt::format("{}: `weir pool set {} --limit {}`",
                     pool.spec().per_key && !is_set ? "every key's limit" : "its limit",
                     NameToSet(*claim.bucket),
                     std::max<uint64_t>(claim.weight, limit + (limit + 2) / 3));
}

}  // namespace

std::string RemedyFor(const Finding& finding) {
  using v1::Suggestion;
  const std::string type = finding.type == nullptr ? "" : finding.type->name();
  const Bucket* bucket = finding.claim == nullptr ? nullptr : finding.claim->bucket.get();
  switch (finding.cause) {
    case Suggestion::LOW_DISK:
      return "Free some space, or shorten retention; grants then resume by themselves.";
    case Suggestion::MEMORY_FULL:
      return finding.type == nullptr
                 ? "Raise `memory`, if the host has room."
                 : "Add workers or cancel jobs, or raise `memory` if the host has room.";
    case Suggestion::STUCK_GRANT:
      return fmt::format(
          "Kill that worker, or if the work has ended, run `weir release {} --force`.",
          finding.grant->token());
    case Suggestion::SEQUENCE_BLOCKED:
      return fmt::format(
          "See why with `weir get {0}`. Then `weir retry {0}`, or to go on without it, `weir "
          "cancel {0}`.",
          finding.job_id);
    case Suggestion::SEQUENCE_BUSY:
      return fmt::format(
          "More workers would not help; `weir explain {}` says what it is doing. Keep in one "
          "sequence only the jobs that must be in order.",
          finding.job_id);
    case Suggestion::STALE_WORK:
      return "If it has hung, restart that worker.";
    case Suggestion::NO_WORKER:
      return fmt::format("Start one{}: `weir worker --type {}{}`.",
                         finding.slots->key().tenant.empty() ? "" : " with that tenant's API key",
                         type, HasBuiltInHandler(type) ? "" : " -- CMD");
    case Suggestion::NO_ROOM:
      return fmt::format("Start one with `--capacity {}`, or cancel those jobs.",
                         finding.largest->resources()->size());
    case Suggestion::LOAD_FAILING:
      return "Mend the loader or the worker, or raise load_timeout if it just takes longer.";
    case Suggestion::SWAPPING:
      return fmt::format("To end the swapping, add {}, or give one a `--capacity` of {}.",
                         Count(finding.fleet->needed - finding.fleet->workers, "worker"),
                         finding.fleet->size);
    case Suggestion::WORKER_FAILING:
      return "Its errors are in the coordinator's log and in `weir get ID`. Mend it, or stop it.";
    case Suggestion::SLOW_UPSTREAM:
      return fmt::format(
          "{} Look at the upstream, or raise the timeout if the work just takes longer.",
          bucket != nullptr && (bucket->tripped() || bucket->IsLowered())
              ? "Weir is already backing off."
              : "More permits or workers would add to its load; fewer may help.");
    case Suggestion::POOL_FULL:
      return fmt::format("If what it protects can take more, raise {}.{}",
                         RaiseLimit(*finding.claim),
                         finding.slots_are_busy ? " Every slot is busy too, so add workers." : "");
    case Suggestion::WORKERS_BUSY:
      if (finding.warming_up) return "Look again once they have run for a while.";
      return fmt::format("Add worker pods or raise --slots; it could use {} more.",
                         Count(finding.startable, "slot"));
    case Suggestion::RATE_LIMITED:
      return fmt::format(
          "If the upstream allows more, raise `rate` in the config, or with `weir pool set {} "
          "--rate`.",
          NameToSet(*bucket));
    default:
      if (finding.restore_wait) {
        return fmt::format("Grants resume by themselves in {}.",
                           FormatDuration(*finding.restore_wait));
      }
      return fmt::format("To go on: `weir resume --{} {}`.", type.empty() ? "pool" : "type",
                         type.empty() ? bucket->pool().name() : type);
  }
}

}  // namespace weir::core
