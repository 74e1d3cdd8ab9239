#include <grpcpp/grpcpp.h>

#include <latch>
#include <string>
#include <thread>
#include <utility>

#include "common/limits.h"
#include "tests/e2e/e2e.h"
#include "weir/v1/jobs.grpc.pb.h"
#include "weir/worker.h"

namespace weir::test {
namespace {

class Streaming : public EndToEnd {
 protected:
  std::jthread Serve(const JobHandler& handler) {
    return std::jthread([worker = Worker({.endpoint = fleet.address()}).HandleJobs("t", handler)](
                            const std::stop_token& stop) { EXPECT_TRUE(worker.Run(stop).ok()); });
  }

  static v1::ReadOutputRequest Following(uint64_t id) {
    v1::ReadOutputRequest request;
    request.set_id(id);
    request.set_follow(true);
    return request;
  }
};

TEST_F(Streaming, EachChunkComesOnceThoughTheCoordinatorIsKilled) {
  constexpr int kChunks = 300;
  fleet.StartCoordinator();
  std::latch killed(1);
  const std::jthread worker = Serve([&](RunningJob& job) {
    for (int i = 0; i < kChunks; ++i) {
      if (i == 100) {
        EXPECT_TRUE(job.Checkpoint("so that some are stored").ok());
      }
      if (i == 200) killed.wait();
      EXPECT_TRUE(job.Emit("c" + std::to_string(i)).ok());
    }
    return Succeed();
  });
  Words chunks;
  const auto read = [&](const v1::ReadOutputResponse& response) {
    EXPECT_FALSE(response.restarted());
    for (const v1::Emitted& emitted : response.output()) {
      for (const v1::Chunk& chunk : emitted.chunks()) chunks.push_back(chunk.data());
    }
    if (chunks.size() == 200 && !killed.try_wait()) {
      fleet.coordinator().Signal(SIGKILL);
      fleet.coordinator().Wait();
      killed.count_down();
      fleet.StartCoordinator();
    }
    return true;
  };
  const uint64_t id = fleet.Submit("t", "k");
  for (const char* reader : {"one that was there", "a later one"}) {
    EXPECT_EQ(fleet.client().ReadOutput(Following(id), read), absl::OkStatus());
    EXPECT_EQ(std::exchange(chunks, {}), Names("c", kChunks)) << reader;
  }
}

TEST_F(Streaming, AFrozenReaderHoldsNothingUp) {
  constexpr int kChunks = 48;
  fleet.StartCoordinator();
  const uint64_t id = fleet.Submit("t", "k");
  grpc::ClientContext context;
  grpc::ChannelArguments fixed_window;
  fixed_window.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  const auto stub = v1::Jobs::NewStub(
      grpc::CreateCustomChannel(fleet.address(), grpc::InsecureChannelCredentials(), fixed_window));
  const auto frozen = stub->ReadOutput(&context, Following(id));
  v1::ReadOutputResponse response;
  ASSERT_TRUE(frozen->Read(&response));

  const std::jthread worker = Serve([&](RunningJob& job) {
    for (int i = 0; i < kChunks; ++i)
      EXPECT_TRUE(job.Emit(std::string(kMaxChunkBytes, static_cast<char>('A' + i))).ok());
    return Succeed();
  });
  EXPECT_EQ(fleet.Finished(id).state(), v1::Job::SUCCEEDED);
  // So the coordinator has kept no backlog of responses for it.
  EXPECT_EQ(Must(fleet.client().Stats()).output_readers(), 1);

  int count = 0;
  for (bool ended = false; !ended; ended = response.state() == v1::Job::SUCCEEDED) {
    ASSERT_TRUE(frozen->Read(&response));
    for (const v1::Emitted& emitted : response.output()) {
      for (const v1::Chunk& chunk : emitted.chunks()) EXPECT_EQ(chunk.data().back(), 'A' + count++);
    }
  }
  EXPECT_EQ(count, kChunks);
  EXPECT_TRUE(frozen->Finish().ok());
}

TEST_F(Streaming, AReaderThatLeavesIsForgotten) {
  fleet.StartCoordinator();
  const auto readers = [&] { return Must(fleet.client().Stats()).output_readers(); };
  const auto leave = [&](const v1::ReadOutputResponse& /*first*/) {
    EXPECT_EQ(readers(), 1);
    return false;
  };
  EXPECT_TRUE(fleet.client().ReadOutput(Following(fleet.Submit("t", "k")), leave).ok());
  Eventually("it has gone", [&] { return readers() == 0; });
}

}  // namespace
}  // namespace weir::test
