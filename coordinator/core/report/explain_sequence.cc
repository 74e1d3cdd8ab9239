#include "coordinator/core/report/explain_sequence.h"

#include "common/text.h"
#include "coordinator/core/jobs/view.h"

namespace weir::core {
namespace {

std::string WaysPast(uint64_t id) {
  return fmt::format("`weir retry {0}` runs it again, and `weir cancel {0}` goes on without it",
                     id);
}

}  // namespace

std::string NameOfSequence(const v1::JobSpec& spec) { return "sequence " + Quote(spec.sequence()); }

std::string ExplainTurn(const Context& c, const v1::Confinement& key, const Job& job) {
  const Sequence& sequence = c.jobs.sequences.Of(job.id());
  std::string waiting =
      "waiting for its turn in " + NameOfSequence(c.jobs.specs.Fields(job.id()).value());
  const uint64_t ahead = sequence.HeldBy();
  if (ahead == job.id() && ahead == sequence.stopping())
    return waiting + ", until its own earlier work has stopped";
  if (ahead == job.id()) return waiting;
  if (!Owns(c, key, ahead)) return waiting + ", behind a job that this API key can't see";
  waiting += fmt::format(", behind job {}", ahead);
  if (ahead == sequence.Blocker()) return waiting + ", which has failed; " + WaysPast(ahead);
  return ahead == sequence.stopping() ? waiting + ", whose work has not stopped yet" : waiting;
}

std::string ExplainBlocker(const v1::Job& job) {
  return fmt::format("it holds up the later jobs of {}; {}", NameOfSequence(job.spec()),
                     WaysPast(job.id()));
}

}  // namespace weir::core
