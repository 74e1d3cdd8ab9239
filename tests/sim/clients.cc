#include "tests/sim/clients.h"

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "common/limits.h"

namespace weir::sim {

void Clients::Submit() {
  std::vector<v1::JobSpec> jobs(1 + world_.Below(3));
  for (uint32_t i = 0; i < jobs.size(); ++i) {
    jobs[i] = menu_.NewJob();
    if (!menu_.pipelines() || !world_.OneIn(3)) continue;
    i > 0 ? jobs[i].add_after_positions(world_.Below(i)) : jobs[i].add_after(bed_.RecentJob());
    if (world_.OneIn(3)) jobs[i].add_after(bed_.RecentJob());
    jobs[i].set_even_if_failed(world_.OneIn(2));
  }
  if (menu_.teams() && world_.OneIn(3)) {
    const auto send = [this, jobs, from = menu_.NewCaller(), id = world_.Below(UINT64_MAX)] {
      if (!bed_.shutting_down) host_.Submit(jobs, 0, from, core::Digest{id, id});
    };
    send();
    return world_.After(world_.Between(1ms, 5s), send);
  }
  host_.Submit(std::move(jobs), world_.OneIn(20) ? 2 * kMaxUncommittedBytes : 0, menu_.NewCaller());
}

void Clients::SubmitAlike() {
  const std::array kinds = {menu_.NewJob(), menu_.NewJob()};
  std::vector<v1::JobSpec> jobs(3 + world_.Below(8));
  for (v1::JobSpec& job : jobs) {
    job = world_.Pick(kinds);
    job.set_key(fmt::format("alike-{}", ++alike_));
    job.set_tenant(world_.OneIn(3) ? kTenants[1] : "");
    for (std::string& claim : *job.mutable_pools()) {
      if (claim.starts_with("own")) claim = world_.OneIn(2) ? "own" : "own=2";
    }
  }
  host_.Submit(std::move(jobs), 0, {});
}

void Clients::ScatterCalls() {
  bed_.Scatter(world_.Below(15), [this] {
    v1::WaitRequest request;
    request.set_id(bed_.RecentJob());
    host_.Call(request, world_.Between(0s, 20s), menu_.NewCaller());
  });
  for (const bool force : {false, true}) {
    bed_.Sometimes(force ? "forced cancels" : "cancels", force ? 4 : 15, [this, force] {
      v1::CancelRequest request;
      request.set_id(bed_.RecentJob());
      request.set_force(force);
      host_.Call(request, {}, force ? core::Caller() : menu_.NewCaller());
    });
  }
  bed_.Sometimes("retries", 25, [this] {
    v1::RetryRequest request;
    request.set_id(bed_.RecentJob());
    request.set_from_start(menu_.deploys() && world_.OneIn(3));
    host_.Call(request, {}, menu_.NewCaller());
  });
}

void Clients::ScatterAbandoned() {
  bed_.Scatter(world_.Below(8),
               [this] { host_.CallAndGiveUp(menu_.NewJob(), world_.Between(0s, 5s)); });
}

void Clients::ScatterTeams() {
  bed_.Scatter(world_.Below(15), [this] {
    v1::GetRequest request;
    request.set_id(bed_.RecentJob());
    host_.Call(request, {}, menu_.NewCaller());
  });
  bed_.Scatter(world_.Below(5), [this] { host_.Call(v1::ListRequest(), {}, menu_.NewCaller()); });
  bed_.Sometimes("bulk cancels", 2, [this] {
    v1::CancelRequest request;
    request.mutable_filter()->set_min_id(bed_.RecentJob());
    host_.Call(request, {}, menu_.NewCaller());
  });
  bed_.Sometimes("bulk retries", 2, [this] {
    v1::RetryRequest request;
    request.mutable_filter()->set_min_id(bed_.RecentJob());
    host_.Call(request, {}, menu_.NewCaller());
  });
}

void Clients::ScatterDeploys() {
  host_.StartSweeping();
  bed_.Scatter(world_.Below(8), [this] {
    if (Worker& worker = *world_.Pick(bed_.fleet); !worker.gone()) worker.Drain(3s);
  });
  bed_.Scatter(world_.Below(10), [this] {
    const v1::Blob blob = BlobNamed(fmt::format("upload-{}", ++uploads_));
    host_.Upload(blob, [this, blob] {
      for (uint32_t jobs = world_.Below(4); jobs > 0; --jobs)
        world_.After(world_.Between(0s, 3s), [this, blob] { SubmitBlob(blob); });
    });
  });
  // One job again and again, for the cache.
  bed_.Scatter(world_.Below(20), [this, job = menu_.NewJob()]() mutable {
    job.set_type("join");
    job.clear_version();
    job.set_revision(world_.Pick(kRevisions));
    job.set_fresh(world_.OneIn(6));
    host_.Submit({job}, 0, {});
  });
  // Often enough to catch children whose parents still wait.
  bed_.Sometimes("retries of a whole type", 40, [this] {
    v1::RetryRequest request;
    request.mutable_filter()->set_type("allow");
    host_.Call(request);
  });
  // Only jobs that the checker has seen, or it could not tell what became of them.
  bed_.Sometimes("deletions", 20, [this] {
    v1::DeleteRequest request;
    request.set_id(bed_.RecentJob());
    if (world_.OneIn(8)) {
      request.mutable_filter()->set_min_id(bed_.RecentJob());
      request.mutable_filter()->set_max_id(host_.last_id());
    }
    if (host_.last_id() > 0) host_.Call(request, {}, menu_.NewCaller());
  });
}

void Clients::ScatterSignals() {
  bed_.Scatter(world_.Below(30), [this] {
    const uint64_t id = bed_.RecentJob();
    bed_.senders.Send(id, world_.Pick(kSignalNames));
  });
}

void Clients::Unblock() {
  v1::ListRequest request;
  request.mutable_filter()->set_state(v1::Job::WAITING);
  if (menu_.signals()) Unblock(request);
  request.mutable_filter()->set_state(v1::Job::FAILED);
  if (menu_.sequences()) Unblock(request);
}

void Clients::Unblock(v1::ListRequest request) {
  host_.Ask(request, [this, request](const Said& said) mutable {
    const auto* page = As<v1::ListResponse>(said);
    if (page == nullptr) return;
    for (const v1::Job& job : page->jobs()) {
      if (!job.awaited_signal().empty()) bed_.senders.Send(job.id(), job.awaited_signal());
      if (!job.blocks_sequence()) continue;
      host_.Call(world_.healed || world_.OneIn(3) ? About<v1::CancelRequest>(job.id())
                                                  : About<v1::RetryRequest>(job.id()));
    }
    request.set_page_token(page->next_page_token());
    if (!request.page_token().empty()) Unblock(request);
  });
}

void Clients::SubmitBlob(const v1::Blob& blob) {
  v1::JobSpec job = menu_.NewJob();
  *job.mutable_blob() = blob;
  if (!world_.healed) host_.Submit({job}, 0, world_.OneIn(4) ? menu_.NewCaller() : core::Caller());
}

}  // namespace weir::sim
