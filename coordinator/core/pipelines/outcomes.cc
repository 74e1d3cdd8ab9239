#include "coordinator/core/pipelines/outcomes.h"

namespace weir::core {

v1::Outcomes HeadOf(uint32_t number, const store::WaitRecord& wait) {
  v1::Outcomes outcomes;
  outcomes.set_wait(number);
  outcomes.set_size(wait.size());
  outcomes.set_timed_out(wait.timed_out());
  if (!wait.signal().empty()) outcomes.set_signal(wait.signal());
  return outcomes;
}

v1::Outcome OutcomeAt(const Context& c, const store::WaitRecord& wait, bool open, uint32_t position,
                      bool with_result) {
  store::Link link = c.waits.ReadLink(wait, position);
  v1::Outcome outcome;
  outcome.set_position(position);
  if (wait.signal().empty()) outcome.set_job_id(link.job_id());
  if (IsFinished(link.state())) {
    outcome.set_state(link.state());
    outcome.set_resend(link.state() == v1::Job::CANCELLED && link.job_id() == 0);
    if (with_result) outcome.set_result(c.jobs.results.Of(link.job_id(), link));
    if (link.has_result_blob()) *outcome.mutable_result_blob() = link.result_blob();
    if (!link.revision().empty()) outcome.set_revision(link.revision());
    if (!link.error().empty()) outcome.set_error(std::move(*link.mutable_error()));
  } else if (open) {
    const Job* child = c.jobs.Find(link.job_id());
    outcome.set_state(child == nullptr ? v1::Job::QUEUED : child->State());
  } else {
    outcome.set_state(v1::Job::CANCELLED);
    outcome.set_error(wait.signal().empty() ? "it had not finished when the wait ended"
                                            : "no signal had come when the wait ended");
  }
  return outcome;
}

v1::Outcomes FirstOutcomes(const Context& c, WaitId id) {
  const store::WaitRecord wait = c.waits.Read(id).value_or(store::WaitRecord());
  v1::Outcomes outcomes = HeadOf(id.second, wait);
  size_t bytes = 0;
  for (uint32_t position = 0; position < std::min(wait.size(), kMaxGrantOutcomes); ++position) {
    v1::Outcome outcome = OutcomeAt(c, wait, /*open=*/false, position, /*with_result=*/true);
    bytes += outcome.ByteSizeLong();
    if (bytes > kGrantOutcomesBytes) break;
    *outcomes.add_page() = std::move(outcome);
  }
  outcomes.set_next_position(outcomes.page_size());
  return outcomes;
}

}  // namespace weir::core
