// What a job's own code does on a Worker: it emits, saves, uploads, submits and plans its wait.
#include <algorithm>
#include <string>
#include <utility>

#include "tests/sim/batches.h"
#include "tests/sim/sequence_checker.h"
#include "tests/sim/worker.h"

namespace weir::sim {

void Worker::StartOutput(const v1::Grant& grant, Work& work) {
  readers_.checker().Started(grant);
  if (world_.healed) return;
  if (world_.OneIn(menu_.quick() ? 20 : 4)) readers_.Attract(JobsIn(grant)[0]->job_id());
  if (work.jobs > 0 || world_.OneIn(3)) return;
  work.chunks_left = 1 + world_.Below(8);
  Emit(grant.token(), work);
}

// In bursts, and the rest just before the Ack.
void Worker::Emit(uint64_t token, Work& work) {
  const uint32_t burst = work.ended ? work.chunks_left : world_.Below(4);
  for (uint32_t left = std::min(burst, work.chunks_left); left > 0; --left, --work.chunks_left)
    session_.Emit(token, readers_.checker().NextChunk(token));
  work.emit_at =
      work.chunks_left == 0 ? kNever : world_.now() + world_.Between(1us, work.takes / 2);
}

void Worker::StartPipeline(const v1::Grant& grant, Work& work) {
  const uint64_t token = grant.token();
  if (work.jobs == 0 && !world_.healed && world_.OneIn(12)) SubmitOwnKey(grant);
  if (!waits_ || work.jobs > 0 || world_.healed) return Upload(token, 0);
  const bool for_signal =
      menu_.signals() && !world_.OneIn(grant.outcomes().signal().empty() ? 2 : 4);
  // Fewer than one child for each job, so that pipelines end.
  if (!for_signal && !world_.OneIn(3 + 2 * grant.job().depth())) return Upload(token, 0);
  v1::Children& wait = work.wait.emplace();
  v1::SaveRequest& save = work.save.emplace();
  if (for_signal) {
    wait.set_signal(kSignalNames[world_.OneIn(4) ? 1 : 0]);
    senders_.Expect(grant, wait.signal());
  } else {
    PlanChildren(token, wait, save);
  }
  if (world_.OneIn(3)) *wait.mutable_timeout() = ToProto(world_.Between(0s, 5s));
  if (world_.OneIn(2) || menu_.output()) wait.set_checkpoint(WaitedIn(token));
  if (world_.OneIn(2)) save.set_checkpoint(SavedIn(token));
  if (save.has_checkpoint() && menu_.output()) {
    save.set_keep_output(session_.FlushOutput(token));
    readers_.checker().Saving(token, save.keep_output());
  }
  save.set_instance(name());
  save.set_token(token);
  save.set_number(1);
}

void Worker::PlanChildren(uint64_t token, v1::Children& wait, v1::SaveRequest& save) {
  const uint32_t children = world_.Below(5);
  const uint32_t to_stage = world_.OneIn(2) ? world_.Below(children + 1) : 0;
  for (uint32_t i = 0; i < children; ++i) {
    *(i < to_stage ? save.add_children() : wait.add_jobs()) =
        menu_.NewChild(token, static_cast<int>(i));
  }
  wait.set_staged(to_stage);
  if (children > 0) Upload(token, children - 1);
}

void Worker::SaveIfStored(Work& work) {
  if (!work.save || !session_.IsOutputStored(work.save->token(), work.save->keep_output())) return;
  const v1::SaveRequest save = *std::exchange(work.save, std::nullopt);
  // Twice, as after a lost answer.
  for (uint32_t times = 1 + world_.Below(2); times > 0; --times) {
    world_.At(std::max(world_.now(), mute_until_) + Latency(world_), [this, save] {
      host_.Ask(save,
                [this, token = save.token(), staged = save.children_size()](const Said& said) {
                  if (!IsRefusal(said) && work_.contains(token)) work_.at(token).staged = staged;
                });
    });
  }
}

// It becomes the result, or else the payload of the child at that position, whose tag is its id,
// and a part of the checkpoint.
void Worker::Upload(uint64_t token, uint32_t position) {
  if (!menu_.deploys() || !world_.OneIn(3)) return;
  const v1::Blob blob = BlobNamed(fmt::format("{}.{}", token, position));
  host_.Upload(blob, [this, token, blob] {
    if (work_.contains(token)) work_.at(token).blob = blob;
  });
}

void Worker::SubmitOwnKey(const v1::Grant& grant) {
  v1::JobSpec job = menu_.NewJob();
  job.set_type(grant.job().type());
  job.set_key(grant.job().key());
  job.set_tenant(grant.job().tenant());
  job.set_sequence(grant.job().sequence());
  job.set_skip_failed(grant.job().skip_failed());
  *job.mutable_delay() = ToProto(world_.Between(1ms, 1s));
  if (job.type() == "allow" || job.type() == kReportType || IsKeyless(grant.job())) return;
  world_.After(Latency(world_),
               [this, job, token = grant.token()] { host_.Submit({job}, 0, {}, {}, {token}); });
}

}  // namespace weir::sim
