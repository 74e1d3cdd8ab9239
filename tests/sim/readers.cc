#include "tests/sim/readers.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/spec.h"
#include "tests/sim/trace.h"

namespace weir::sim {

void Readers::Attract(uint64_t job_id) {
  for (uint32_t readers = 1 + world_.Below(2); readers > 0; --readers) {
    Reader& reader =
        readers_.emplace_back(Reader{.job_id = job_id,
                                     .pace = world_.Between(100us, world_.OneIn(3) ? 2s : 20ms),
                                     .follows = !world_.OneIn(6)});
    world_.After(world_.Between(0s, world_.OneIn(3) ? 5s : 50ms),
                 [this, &reader] { Connect(reader); });
  }
}

void Readers::Connect(Reader& reader) {
  reader.process = host_.Answering();
  if (reader.process == nullptr) return world_.After(500ms, [this, &reader] { Connect(reader); });
  v1::ReadOutputRequest request;
  request.set_id(reader.job_id);
  request.set_follow(reader.follows);
  if (!reader.had.empty()) {
    request.set_cursor(fmt::format("{}-{}", reader.had.back().first, reader.had.back().second));
    world_.Count("readers resumed");
  }
  // Readers are told in no fixed order, so nothing is left to chance until each one's own time.
  reader.stream = reader.process->OpenReader(
      request, [this, &reader] { world_.After(reader.pace, [this, &reader] { Read(reader); }); });
  WatchConnection(reader, reader.stream);
  Read(reader);
}

// It does not read, as that would hide a coordinator that forgets to wake its readers.
void Readers::WatchConnection(Reader& reader, const std::shared_ptr<loop::OutputReader>& stream) {
  world_.After(world_.Between(10ms, 2s), [this, &reader, stream] {
    if (reader.stream != stream) return;
    const bool lost = !reader.process->alive() || (!world_.healed && world_.OneIn(4));
    lost ? HangUp(reader, /*for_good=*/false) : WatchConnection(reader, stream);
  });
}

void Readers::Read(Reader& reader) {
  if (reader.stream == nullptr || !reader.process->alive()) return;
  const auto next = reader.stream->Next();
  reader.process->Wake();
  if (!next) return;
  if (!next->ok()) {
    world_.Trace("a reader of job {} gets {}", reader.job_id, next->status().ToString());
    return HangUp(reader, /*for_good=*/!absl::IsUnavailable(next->status()));
  }
  const v1::ReadOutputResponse& response = next->value();
  checker_.Read(response, reader.had);
  const v1::Job::State state = response.state();
  if (world_.tracing()) TraceReader(world_, reader.job_id, response);
  if (state == v1::Job::STATE_UNSPECIFIED)
    return world_.After(reader.pace, [this, &reader] { Read(reader); });
  Require(IsFinished(state) || !reader.follows, Rule::kOutputWhole,
          "the output of job {} ends before the job does", reader.job_id);
  HangUp(reader, /*for_good=*/IsFinished(state));
  if (reader.done) CheckEnd(reader, reader.job_id, state);
}

void Readers::HangUp(Reader& reader, bool for_good) {
  std::exchange(reader.stream, nullptr)->Close();
  reader.process->Wake();
  reader.done = for_good;
  if (for_good) return;
  world_.After(world_.Between(0s, reader.follows && world_.OneIn(2) ? 100ms : 4s),
               [this, &reader] { Connect(reader); });
}

void Readers::CheckEnd(const Reader& reader, uint64_t job_id, v1::Job::State told) {
  v1::GetRequest request;
  request.set_id(job_id);
  request.set_reads_blobs(true);
  host_.Ask(request, [this, &reader, told](const Said& said) {
    const auto* response = As<v1::GetResponse>(said);
    if (response == nullptr) return;
    const v1::Job& job = response->job();
    // A job that is retried and then replaced in its place shows no retries.
    const bool may_be_retried = job.retries() > 0 || job.spec().type() == "replace";
    if (told != v1::Job::SUCCEEDED && may_be_retried) return;
    if (job.superseded_by() != 0) return CheckEnd(reader, job.superseded_by(), told);
    // One that holds up a sequence may have been cancelled since.
    Require(job.state() == told || (told == v1::Job::FAILED && job.state() == v1::Job::CANCELLED),
            Rule::kOutputWhole, "a reader is told that job {} is {}", job.id(),
            v1::Job::State_Name(told));
    checker_.CheckEnd(job, reader.had);
  });
}

void Readers::AwaitEnds() {
  world_.Run(world_.now() + 5min, [this] { return std::ranges::all_of(readers_, &Reader::done); });
  for (const Reader& reader : readers_) {
    Require(reader.done, Rule::kOutputWhole, "a reader of job {} never comes to the end",
            reader.job_id);
  }
}

}  // namespace weir::sim
