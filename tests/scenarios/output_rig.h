// The real loop, streams and readers, on a disk in memory and a fake clock. Transcripts have only
// the core, and live chunks pass beside that.
#pragma once

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/log.h"
#include "coordinator/loop/conversation.h"
#include "coordinator/loop/loop.h"
#include "coordinator/loop/output_reader.h"
#include "tests/scenarios/rig.h"

namespace weir::testing {

// A worker's end of its stream.
struct Emitter final : loop::Recipient {
  void Send(core::Outgoing&& response) override {
    const auto work = core::Parse<v1::WorkResponse>(response.bytes());
    for (const v1::Grant& each : work.grants()) held[each.token()] = grant = each;
    for (const auto& [token, count] : work.stored()) stored[token] = count;
    for (const uint64_t token : work.confirmed()) held.erase(token);
  }
  void Allow(core::AllowLease allowed) override { stream->Allow(allowed); }
  void End(const absl::Status& status) override { stream->End(status); }
  void Dismiss() override {}

  std::optional<loop::Conversation> stream;
  std::map<uint64_t, v1::Grant> held;
  v1::Grant grant;  // The last.
  std::map<uint64_t, uint32_t> stored;
};

struct Follower {
  std::shared_ptr<loop::OutputReader> reader;
  std::string cursor;
  bool ready = true;
  bool ended = false;
};

class OutputRig : public ::testing::Test, loop::Machine {
 protected:
  void SetUp() override {
    ConfigureLog(Level::kError, /*json=*/false);
    PowerCut();
  }

  void PowerCut() {
    if (term_) term_->outbox.DismissAll();
    in_flight_ = nullptr;
    term_ = std::make_unique<Term>(static_cast<loop::Machine&>(*this), disk);
    const ConfigPtr config = ConfigFrom(R"(
        lease: 1h
        types:
          job: {backoff: {initial: 1s, max: 1s}, retention: 1m}
          doc: {on_duplicate: replace, dedup_by_tenant: false}
          many: {batch: {max: 2}})")
                                 .value();
    ASSERT_TRUE(term_->loop.Open({.config = config}).ok());
    budget_.emplace(term_->loop.core(), disk, kVisitsInShare, /*item=*/kVisitsInShare);
    Settle();
  }

  void Settle() { term_->loop.Run(/*look=*/true); }
  void Advance(Duration duration) {
    now_.steady += duration;
    now_.wall += duration;
    Settle();
  }
  // From now on commits hang, or go on again.
  void StallDisk(bool stalled) {
    stalled_ = stalled;
    stalled ? Settle() : CommitOnce();
  }
  void CommitOnce() {
    if (in_flight_ != nullptr) Commit(*std::exchange(in_flight_, nullptr));
    Settle();
  }

  template <typename Response>
  absl::StatusOr<Response> Ask(Request request) {
    const auto answer = std::make_shared<Answer>();
    WEIR_CHECK(
        term_->inbox.Offer({term_->outbox.Add(answer), std::move(request.body), caller}, 0).ok());
    for (Settle(); answer->status.ok() && !answer->response;)
      Advance(std::chrono::milliseconds(10));
    WEIR_RETURN_IF_ERROR(answer->status);
    return dynamic_cast<Response&>(*answer->response);
  }

  // Each has another payload, and unless it is given one, another key.
  uint64_t Submit(const std::string& type = "job", const std::string& key = "",
                  const std::string& tenant = "") {
    v1::JobSpec job;
    job.set_type(type);
    job.set_key(key);
    job.set_tenant(tenant);
    job.set_json(std::to_string(++submitted_));
    core::Submit submit{.config = term_->inbox.config()};
    submit.jobs.push_back(core::Prepare(job, *submit.config));
    return Ask<v1::SubmitResponse>(std::move(submit))->answers(0).id();
  }

  // Opens its next stream.
  Emitter& Connect(const std::string& name = "w1") {
    std::shared_ptr<Emitter>& worker = workers_[name];
    const std::shared_ptr<Emitter> old = std::exchange(worker, std::make_shared<Emitter>());
    if (old) worker->held = old->held;
    if (old) worker->grant = old->grant;
    v1::WorkRequest request;
    v1::Hello& hello = *request.mutable_hello();
    hello.set_instance(name);
    hello.set_stream_number(++streams_);
    hello.set_slots(100);
    for (const char* type : {"job", "doc", "many"}) hello.add_types(type);
    hello.add_waiting_types("job");
    hello.add_batch_types("many");
    for (const auto& [token, grant] : worker->held) hello.add_held(token);
    worker->stream.emplace(term_->inbox, term_->outbox.Add(worker), /*holder=*/false);
    Send(*worker, request);
    request.Clear();
    request.mutable_heartbeat()->set_heard(1);
    Send(*worker, request);
    return *worker;
  }

  void Send(Emitter& worker, v1::WorkRequest request) {
    worker.stream->Receive(std::move(request));
    Settle();
  }
  static v1::WorkRequest Chunks(uint64_t token, uint32_t first,
                                const std::vector<std::string>& chunks) {
    v1::WorkRequest request;
    v1::Emitted& emitted = *request.add_output();
    emitted.set_token(token);
    emitted.set_first(first);
    for (const std::string& data : chunks) emitted.add_chunks()->set_data(data);
    return request;
  }
  // These are for its last grant.
  void Emit(Emitter& worker, uint32_t first, const std::vector<std::string>& chunks) {
    Send(worker, Chunks(worker.grant.token(), first, chunks));
  }
  void Ack(Emitter& worker, v1::Attempt::Ending ending) {
    v1::WorkRequest request;
    v1::Ack& ack = *request.add_acks();
    ack.set_token(worker.grant.token());
    ack.set_ending(ending);
    if (ending == v1::Attempt::WAITING) ack.mutable_wait()->mutable_timeout()->set_seconds(1);
    Send(worker, request);
  }
  void Flush(Emitter& worker) {
    v1::WorkRequest request;
    request.set_flush_output(true);
    Send(worker, request);
  }

  Follower& Open(uint64_t id, const std::string& cursor = "", bool follow = true) {
    v1::ReadOutputRequest request;
    request.set_id(id);
    request.set_cursor(cursor);
    request.set_follow(follow);
    return Open(request);
  }
  Follower& Open(const v1::ReadOutputRequest& request) {
    Follower& follower = followers_.emplace_back();
    follower.cursor = request.cursor();
    follower.reader = loop::OutputReader::Open(term_->inbox, term_->outbox, request, caller,
                                               [&follower] { follower.ready = true; });
    return follower;
  }
  // All that it can have now, such as "restarted a b SUCCEEDED". A large chunk is its first letter.
  std::string Read(Follower& follower) {
    std::vector<std::string> words;
    for (Settle(); follower.ready && !follower.ended; Settle()) {
      const auto next = follower.reader->Next();
      follower.ready = next.has_value();
      if (!next) continue;
      follower.ended = !next->ok() || (*next)->state() != v1::Job::STATE_UNSPECIFIED;
      if (!next->ok()) {
        words.push_back(absl::StatusCodeToString(next->status().code()));
        break;
      }
      EXPECT_LE((*next)->ByteSizeLong(), kOutputResponseBytes + kMaxChunkBytes);
      if ((*next)->restarted()) words.emplace_back("restarted");
      for (const v1::Emitted& emitted : (*next)->output()) {
        for (const v1::Chunk& chunk : emitted.chunks())
          words.push_back(chunk.data().substr(0, chunk.data().size() > 100 ? 1 : 100));
        follower.cursor = core::OutputCursor::After(emitted).Text();
      }
      if (follower.ended) words.push_back(v1::Job::State_Name((*next)->state()));
    }
    return fmt::format("{}", fmt::join(words, " "));
  }
  std::string Stored(uint64_t id) { return Read(Open(id, "", /*follow=*/false)); }

  MemoryDisk disk;
  core::Caller caller;
  uint64_t free_bytes = UINT64_MAX;
  size_t commits = 0;  // That changed any output.

 private:
  struct Answer final : loop::Recipient {
    void Respond(core::Response&& its) override { response = std::move(its); }
    void End(const absl::Status& its) override { status = its; }
    void Dismiss() override {}

    absl::Status status;
    core::Response response;
  };

  struct Term {
    Term(loop::Machine& machine, core::Disk& disk) : loop(machine, disk, inbox, outbox) {}

    loop::Inbox inbox;
    loop::Outbox outbox;
    loop::Loop loop;
  };

  core::Now Clocks() override { return now_; }
  void OnStep(core::Core& core, core::Now /*now*/) override {
    core.SetFreeBytes(free_bytes);
    budget_->AllowAdvance();
  }
  void OnCommand(const core::Command& command) override { budget_->AllowCommand(command); }
  void StartCommit(core::Effects& effects) override {
    EXPECT_EQ(budget_->EndRound(effects.changes), "");
    budget_->Excuse([&] { EXPECT_EQ(term_->loop.core().CheckInvariants(), absl::OkStatus()); });
    stalled_ ? void(in_flight_ = &effects) : Commit(effects);
  }
  void Commit(const core::Effects& effects) {
    commits += effects.changes[static_cast<size_t>(core::Table::kOutput)].empty() ? 0 : 1;
    disk.Commit(effects.changes);
    term_->loop.OnCommitted(true);
  }

  core::Now now_{Time(std::chrono::hours(1)), kFirstWallTime};
  std::list<Follower> followers_;
  std::unique_ptr<Term> term_;
  std::optional<BudgetCheck> budget_;
  std::map<std::string, std::shared_ptr<Emitter>> workers_;
  bool stalled_ = false;
  core::Effects* in_flight_ = nullptr;
  uint64_t submitted_ = 0;
  uint64_t streams_ = 0;
};

}  // namespace weir::testing
