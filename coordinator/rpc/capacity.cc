#include "coordinator/rpc/capacity.h"

#include <algorithm>
#include <chrono>
#include <climits>
#include <stop_token>

#include "common/host_memory.h"
#include "common/limits.h"
#include "common/pause.h"
#include "common/status.h"

namespace weir::rpc {
namespace {

constexpr std::chrono::milliseconds kResizeQuotaEvery{100};

uint64_t MostOpenCalls() { return HostMemory() / 8 / kOpenCallBytes; }

}  // namespace

Capacity::Capacity() {
  quota_.SetMaxThreads(kMaxBlockingCalls + 2 * (kMaxTransfers + kMaxWaitingTransfers));
  ResizeQuota();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (PauseThread(stop, kResizeQuotaEvery)) ResizeQuota();
  });
}

void Capacity::Configure(grpc::ServerBuilder& builder) {
  // gRPC opens calls faster than they can be refused, and only this makes a client hold them back.
  // It is above the places, so that calls that wait never keep out the others of their connection.
  const uint64_t streams = std::min<uint64_t>(MostOpenCalls() * 3 / 2, INT_MAX);
  // With gRPC's header it must fit the allocator's size class, or a quarter of that is wasted.
  const int read = kMaxSocketReadBytes - 128;
  builder.SetResourceQuota(quota_)
      .AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, static_cast<int>(streams))
      .AddChannelArgument(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, read);
}

absl::StatusOr<Capacity::Place> Capacity::TakePlace() const {
  if (open_calls() < MostOpenCalls()) return places_;
  return Error(Code::kResourceExhausted,
               "the coordinator's host has memory for {} waiting calls and streams, and that many "
               "are open; retry later",
               MostOpenCalls());
}

void Capacity::ResizeQuota() {
  // What gRPC holds is among what is allocated, so it can take about half of what is spare.
  const uint64_t ceiling = HostMemory() / 4 * 3;
  const uint64_t spare = ceiling - std::min(ceiling, AllocatedBytes());
  const uint64_t least = ScaledToHost(kMaxTransportBytes, kLeastTransportBytes);
  quota_.Resize(std::clamp<uint64_t>(spare, least, kMaxTransportBytes) +
                open_calls() * kOpenCallBytes);
}

}  // namespace weir::rpc
