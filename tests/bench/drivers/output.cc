// `emit ADDRESS JOBS CHUNKS` runs that many jobs at once, each of which emits 50 chunks a second.
// `read ADDRESS JOBS CHUNKS` submits them, reads them all, and says how late their chunks were.
#include <fmt/format.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <latch>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/client/channel.h"
#include "common/log.h"
#include "common/status.h"
#include "tests/bench/load.h"
#include "weir/client.h"
#include "weir/v1/jobs.grpc.pb.h"
#include "weir/worker.h"

namespace weir::bench {
namespace {

void SayNow(const std::string& line) {
  fmt::print("{}\n", line);
  WEIR_CHECK(std::fflush(stdout) == 0);
}

// One thread emits for all, as an event loop would. Every millisecond it is a twentieth's turn.
void EmitAll(const std::string& address, int jobs, int chunks) {
  constexpr int kTurns = 20;
  std::mutex mutex;
  std::vector<RunningJob*> running;
  std::latch started(jobs);
  std::latch done(1);
  const std::jthread emitter([&] {
    started.wait();
    SayNow("emitting");
    const Time start = SteadyNow();
    for (int tick = 0; tick < kTurns * chunks; ++tick) {
      std::this_thread::sleep_until(start + std::chrono::milliseconds(tick));
      const std::string text = fmt::format("{} {:.6f}", tick / kTurns, Now());
      for (int i = tick % kTurns; i < jobs; i += kTurns) WEIR_CHECK(running[i]->Emit(text).ok());
    }
    done.count_down();
  });
  Worker worker({.endpoint = address, .slots = static_cast<uint32_t>(jobs)});
  worker.HandleJobs("talk", [&](RunningJob& job) {
    std::unique_lock lock(mutex);
    running.push_back(&job);
    lock.unlock();
    started.count_down();
    done.wait();
    return Succeed();
  });
  WEIR_CHECK(worker.Run().ok());
}

struct Reading {
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReader<v1::ReadOutputResponse>> stream;
  v1::ReadOutputResponse response;
  int chunks = 0;
  int responses = -1;  // The first event is the stream's start.
};

void ReadAll(const std::string& address, int jobs, int chunks) {
  std::vector<v1::JobSpec> specs(jobs);
  for (int i = 0; i < jobs; ++i) specs[i] = RawJob("talk", fmt::format("{} {}", i, Now()));
  const v1::SubmitResponse submitted = Client(address).Submit(std::move(specs)).value();

  v1::Jobs::Stub stub(NewChannel(address));
  grpc::CompletionQueue events;
  std::vector<Reading> readings(jobs);
  for (int i = 0; i < jobs; ++i) {
    v1::ReadOutputRequest request;
    request.set_id(submitted.answers(i).id());
    request.set_follow(true);
    readings[i].stream = stub.AsyncReadOutput(&readings[i].context, request, &events, &readings[i]);
  }
  std::vector<double> delays;
  for (int greeted = 0, ended = 0; ended < jobs;) {
    void* tag = nullptr;
    bool ok = false;
    WEIR_CHECK(events.Next(&tag, &ok) && ok);
    Reading& reading = *static_cast<Reading*>(tag);
    if (++reading.responses == 1 && ++greeted == jobs) SayNow("reading");
    for (const v1::Emitted& emitted : reading.response.output()) {
      for (const v1::Chunk& chunk : emitted.chunks()) {
        WEIR_CHECK(std::stoi(chunk.data()) == reading.chunks++);
        delays.push_back(Now() - std::stod(chunk.data().substr(chunk.data().find(' '))));
      }
    }
    if (reading.response.state() == v1::Job::STATE_UNSPECIFIED) {
      reading.stream->Read(&reading.response, &reading);
    } else {
      WEIR_CHECK(reading.response.state() == v1::Job::SUCCEEDED && reading.chunks == chunks);
      ++ended;
    }
  }
  std::ranges::sort(delays);
  SayNow(fmt::format("median delay {}", delays[delays.size() / 2]));
}

}  // namespace
}  // namespace weir::bench

int main(int argc, char** argv) {
  WEIR_CHECK(argc == 5);
  weir::ConfigureLog(weir::Level::kWarn, /*json=*/false);
  const auto run = std::string(argv[1]) == "emit" ? weir::bench::EmitAll : weir::bench::ReadAll;
  run(argv[2], std::stoi(argv[3]), std::stoi(argv[4]));
}
